"""What `fit` and `Trainer` are given, checked: the settings, and the state to start from."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnet.backend import Compiled, check_process
from jaxnet.data.augment import Augment
from jaxnet.errors import DefError, check_choice, check_number, check_seed
from jaxnet.layers import BatchNorm
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.optim import METHODS, Method, Rprop
from jaxnet.train.pure import LossFunction, Settings, TrainState, init, trainable, update

RANGES = {
    "learning_rate": (0.0, float("inf")),
    "momentum": (0.0, 1.0),
    "ro": (0.0, 1.0),
    "beta1": (0.0, 1.0),
    "beta2": (0.0, 1.0),
    "eps": (1e-18, float("inf")),  # Adadelta squares it, and float32 ends near 1e-38.
    "l1_decay": (0.0, float("inf")),
    "l2_decay": (0.0, float("inf")),
    "weight_decay": (0.0, float("inf")),
    "clip_norm": (1e-18, float("inf")),
    "average": (0.0, 1.0),
}
"""Each option is at least the first number, and below the second."""

DECAYS = ("l1_decay", "l2_decay")
OPTIONAL = ("clip_norm", "average")


@functools.cache
def _lbfgs() -> Any:
    """One object, so that fits share a compilation."""
    import optax

    return optax.lbfgs()


def is_full_batch(method: Any) -> bool:
    """Whether a method compares one step's loss with the next, and so needs all rows in each."""
    return isinstance(method, Rprop) or (isinstance(method, str) and method in ("rprop", "lbfgs"))


def make_settings(
    method: Any,
    options: Mapping[str, Any],
    batch_size: int,
    loss: LossFunction | None = None,
    augment: Any = None,
    precision: str | None = None,
) -> Settings:
    """Raises `DefError` for a bad option. As in ConvNetJS, a method ignores those of others."""
    options = {name: _checked(name, value) for name, value in options.items()}
    decays = [options.pop(name, 0.0) for name in DECAYS]
    clip_norm, average = (options.pop(name, None) for name in OPTIONAL)
    if clip_norm and is_full_batch(method):
        raise DefError("this method finds its own step length, so it takes no clip_norm.")
    if "weight_decay" in options and isinstance(method, str) and method != "adamw":
        raise DefError(
            "weight_decay needs method='adamw'. l2_decay is not that: it joins the gradient, over "
            "the batch size."
        )
    if loss is not None and not callable(loss):
        raise DefError(f"loss must be a function of logits and targets, got {loss!r}.")
    if isinstance(augment, Mapping):
        for name in augment:
            check_choice("augment key", name, ["crop", "flip", "shift"])
        augment = Augment(**augment)
    if augment is not None and not callable(augment):
        raise DefError(f"augment must be a dict such as {{'flip': True}}, got {augment!r}.")
    if precision is not None:
        check_choice("precision", precision, ["bfloat16"])
    if isinstance(method, str):
        method = _by_name(method, options | {"batch_size": float(batch_size)})
    elif isinstance(method, type) or not (hasattr(method, "init") and hasattr(method, "update")):
        raise DefError(
            f"method must be a name or an optimizer such as optax.adam(0.001), got {method!r}."
        )
    elif options:
        raise DefError(f"{next(iter(options))} would be ignored. Set it on the optimizer itself.")
    return Settings(method, decays[0], decays[1], loss, augment, precision, clip_norm, average)


def _checked(name: str, value: Any) -> Any:
    check_choice("option", name, RANGES)
    if (name == "learning_rate" and callable(value)) or (name in OPTIONAL and value is None):
        return value
    value = value.item() if getattr(value, "shape", None) == () else value
    check_number(name, value, *RANGES[name])
    return float(value)


def _by_name(name: str, options: Mapping[str, Any]) -> Any:
    check_choice("method", name, [*METHODS, "lbfgs"])
    if callable(options.get("learning_rate")) and name in ("adadelta", "rprop", "lbfgs"):
        raise DefError(f"{name} sets its own rate, so it cannot follow a schedule.")
    if name == "lbfgs":
        return _lbfgs()
    fields = [field.name for field in dataclasses.fields(METHODS[name])]
    return METHODS[name](**{field: options[field] for field in fields if field in options})


def named_metrics(given: Any) -> dict[str, LossFunction]:
    """A user's functions by name, from a dict or a list of them."""
    if isinstance(given, list | tuple):
        names = [getattr(function, "__name__", "") for function in given]
        if len(set(names)) == len(names) and all(map(str.isidentifier, names)):
            given = dict(zip(names, given, strict=True))
    if not isinstance(given, Mapping) or not all(map(callable, given.values())):
        raise DefError(
            f"metrics must be a dict of names and functions of (outputs, y), got {given!r:.60}."
        )
    for name in given:
        if (
            not isinstance(name, str)
            or name in ("loss", "weight")
            or name.startswith("val_")
            or "/" in name
        ):
            raise DefError(f"a metric cannot be named {name!r}.")
    return dict(given)


def net_of(start: Net | Model) -> Net:
    if not isinstance(start, Net | Model):
        hint = " Use jaxnet.Net(defs)." if isinstance(start, list | tuple) else ""
        raise DefError(f"expected a Net or a Model to train, got {type(start).__name__}.{hint}")
    net = start.net if isinstance(start, Model) else start
    if not trainable(net, net.param_shapes):
        raise DefError("there is nothing to train: the net has no params, or all are frozen.")
    if not net.codes and any(getattr(layer, "levels", None) for layer in net.layers):
        raise DefError(
            "a columns layer with levels must take the input itself, or its codes change."
        )
    return net


def check_batch_size(net: Net, batch_size: int) -> None:
    """Refuses single examples where batchnorm would have no statistics to take."""
    for node in net.nodes:
        is_flat = isinstance(node.layer, BatchNorm) and len(node.in_shape) == 1
        if is_flat and batch_size == 1 and not node.frozen:
            raise DefError(
                f"{node.name!r} cannot standardize one example at a time. Use fit with larger "
                "batches, or use layernorm."
            )


def first_state(start: Net | Model, settings: Settings, seed: int) -> TrainState:
    """Leaves a given model as it is, and takes its arrays in JAX's present float type."""
    check_seed(seed)
    check_process()
    arrays: tuple[Any, ...] = ()
    if isinstance(start, Model):
        copy = Model(start.net, start.params, start.state)
        arrays = (copy.params, copy.state)
    check_optimizer(net_of(start), settings)
    current: TrainState = _start(net_of(start), settings, np.uint32(seed), *arrays)
    return current


def _init(net: Net, settings: Settings, seed: Any, *arrays: Any) -> TrainState:
    # As plain numbers, the key can be saved and shared like any other array.
    return init(net, settings, jax.random.key_data(jax.random.key(seed)), *arrays)


_start = Compiled(_init, "once", static=2)


@contextmanager
def traced_errors() -> Iterator[None]:
    """Explains the commonest mistake in users' functions."""
    try:
        yield
    except jax.errors.JAXTypeError as error:
        raise DefError(
            "a loss, a metric, a schedule, a layer or an augmenting function is compiled, so it "
            "must use jax.numpy in place of NumPy, and jnp.where in place of if."
        ) from error


def check_optimizer(net: Net, settings: Settings) -> None:
    """Refuses one of Optax's that needs more than params, gradients and the loss."""

    def first_update(params: Any) -> Any:
        start = init(net, settings, jax.random.key(0), params)
        extras: Any = {"value": np.float32(1), "value_fn": lambda params: np.float32(1)}
        return update(net, settings, start, trainable(net, params), jnp.ones(()), **extras)[1]

    if isinstance(settings.optimizer, Method):
        return
    name = settings.optimizer.init.__qualname__.partition(".")[0]
    try:
        state = jax.eval_shape(first_update, jax.eval_shape(net.init, jax.random.key(0)))
    except jax.errors.JAXTypeError:
        raise
    except Exception as error:
        raise DefError(f"Optax's {name} needs a loop of your own: {error}") from error
    if "ScheduleFreeState" in str(jax.tree.structure(state)):
        raise DefError(
            "Optax's schedule_free predicts with other params than it trains. Use your own loop."
        )
