"""ConvNetJS's training options, checked, and the settings that they stand for."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import optax

from jaxnet.augment import Augment
from jaxnet.errors import DefError, check_choice, check_number
from jaxnet.optim import METHODS, Rprop
from jaxnet.train.pure import LossFunction, Settings

RANGES = {
    "learning_rate": (0.0, float("inf")),
    "momentum": (0.0, 1.0),
    "ro": (0.0, 1.0),
    "beta1": (0.0, 1.0),
    "beta2": (0.0, 1.0),
    "eps": (1e-18, float("inf")),  # Adadelta squares it, and float32 ends near 1e-38.
    "l1_decay": (0.0, float("inf")),
    "l2_decay": (0.0, float("inf")),
}
"""Each option is at least the first number, and below the second."""

DECAYS = ("l1_decay", "l2_decay")

_lbfgs = functools.cache(optax.lbfgs)  # One object, so that fits share a compilation.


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
    return Settings(method, decays[0], decays[1], loss, augment, precision)


def _checked(name: str, value: Any) -> Any:
    check_choice("option", name, RANGES)
    if name == "learning_rate" and callable(value):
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
