"""The pure training step: one batch in, one update out."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnet.backend import cpu
from jaxnet.errors import DefError
from jaxnet.layers import Targets
from jaxnet.net.forward import Params, State, layer_key
from jaxnet.net.net import Net, row_weights
from jaxnet.optim import Adam, Method, Scalar, add_decay, decay_losses
from jaxnet.train import parts

LossFunction = Callable[[Array, Targets], Array]
"""From ``(batch, n)`` logits and the batch's targets to one loss for each example."""


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class Settings:
    """How to train. Its numbers are pytree leaves, so they can be traced and swept with `vmap`.

    Attributes:
        optimizer: One of `jaxnet.optim`, or any of Optax's.
        l1_decay: The strength of L1 decay. As in ConvNetJS, it is divided by the batch size.
        l2_decay: The strength of L2 decay, likewise.
        loss: Replaces the loss of the net's last layer.
        augment: A function of a key and a batch, which changes the inputs of each step.
        precision: The float type that layers compute in, if not the params' own.
    """

    optimizer: Any = dataclasses.field(default_factory=Adam)
    l1_decay: Scalar = 0.0
    l2_decay: Scalar = 0.0
    loss: LossFunction | None = None
    augment: Callable[[Array, Array], Array] | None = None
    precision: str | None = None

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        ours = isinstance(self.optimizer, Method)  # Optax's optimizers are functions, so static.
        traced, static = (self.optimizer, None) if ours else (None, self.optimizer)
        return (traced, self.l1_decay, self.l2_decay), (
            static,
            self.loss,
            self.augment,
            self.precision,
        )

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], traced: tuple[Any, ...]) -> "Settings":
        return cls(static[0] or traced[0], traced[1], traced[2], *static[1:])


class TrainState(NamedTuple):
    """All that changes as a net trains. Each step's key comes from `key` and the `step` count."""

    params: Params
    state: State
    opt_state: Any
    step: Array
    key: Array


class Info(NamedTuple):
    """What a step saw before its update: the mean loss without decay, and the logits."""

    loss: Array
    logits: Array


def init(
    net: Net,
    settings: Settings,
    key: Array,
    params: Params | None = None,
    state: State | None = None,
) -> TrainState:
    """The state before the first step. The params are ``net.init(key)`` unless given."""
    params = net.init(key) if params is None else params
    state = net.init_state() if state is None else state
    opt_state = settings.optimizer.init(trainable(net, params))
    return TrainState(params, state, opt_state, jnp.zeros((), jnp.int32), key)


def step(
    net: Net,
    settings: Settings,
    current: TrainState,
    x: ArrayLike,
    y: Targets,
    weights: ArrayLike | None = None,
) -> tuple[TrainState, Info]:
    """One update from one batch.

    Each row's loss is multiplied by its weight, and the sum is divided by the number of real
    rows, those whose weight is above 0. Dividing by the weights' sum would cancel them in small
    batches.
    """
    weights = row_weights(weights, x)
    rows = jnp.maximum((weights > 0).sum(), 1).astype(weights.dtype)
    key = jax.random.fold_in(current.key, current.step)
    if settings.augment:
        x = settings.augment(layer_key(key, "/augment"), jnp.asarray(x))

    def part_loss(params: Params, part: tuple[Any, ...]) -> tuple[Array, tuple[Array, State]]:
        x, y, weights, key = part
        params = current.params | params
        if settings.precision:
            params = jax.tree.map(lambda a: a.astype(settings.precision), params)
            x = x if net.codes else x.astype(settings.precision)
        logits, state = net.train_logits(params, current.state, x, key, weights > 0)
        logits = logits.astype(jnp.result_type(logits, weights))
        return (example_losses(net, settings, logits, y) * (weights / rows)).sum(), (logits, state)

    def objective(params: Params) -> Array:
        loss = parts.total(lambda part: part_loss(params, part)[0], batch, size)
        return loss + sum(penalties(net, settings, params)) / rows

    params, batch = trainable(net, current.params), (x, y, weights, key)
    # A user's loss may compare rows with each other.
    size = len(weights) if settings.loss else parts.size(net, len(weights))
    loss, logits, state, grads = parts.gradient(part_loss, params, batch, size)
    value = loss + sum(penalties(net, settings, params)) / rows
    extras = {"value": value, "value_fn": objective}
    params, opt_state = update(net, settings, current, grads, rows, len(weights) > 1, **extras)
    return TrainState(params, state, opt_state, current.step + 1, current.key), Info(loss, logits)


def update(
    net: Net,
    settings: Settings,
    current: TrainState,
    grads: Params,
    rows: Array,
    in_one_pass: bool = False,
    **extras: Any,
) -> tuple[Params, Any]:
    """New params and optimizer state, from the mean gradient of `rows` examples.

    `extras` go to the optimizers that ask for more, such as line searches. `in_one_pass` asks
    for a kernel, which pays unless XLA could fuse the gradient of a single row into the update.
    """
    l1, l2 = settings.l1_decay / rows, settings.l2_decay / rows
    optimizer, multipliers = with_extras(settings.optimizer), trainable(net, net.decay_multipliers)

    def descend(old: tuple[Params, Any], grads: Params) -> tuple[Params, Any]:
        params, opt_state = old
        grads = add_decay(grads, params, multipliers, l1, l2)
        steps, opt_state = optimizer.update(grads, opt_state, params, grad=grads, **extras)
        return jax.tree.map(lambda p, step: (p + step).astype(p.dtype), params, steps), opt_state

    old = trainable(net, current.params), current.opt_state
    if in_one_pass and isinstance(optimizer, Method):
        moved, opt_state = cpu.in_one_pass(descend, old, grads)
    else:
        moved, opt_state = descend(old, grads)
    return current.params | moved, opt_state


def with_extras(optimizer: Any) -> Any:
    """An optimizer whose `update` takes, and may ignore, the loss and the like."""
    if isinstance(optimizer, Method):
        return optimizer
    import optax

    return optax.with_extra_args_support(optimizer)


def example_losses(net: Net, settings: Settings, logits: Array, y: Targets) -> Array:
    """``(batch,)``: the user's loss if there is one, or else the net's."""
    return checked_losses(settings.loss or net.loss_layer.losses, logits, y)


def checked_losses(function: LossFunction, logits: Array, y: Targets) -> Array:
    losses = function(logits, y)
    if jnp.shape(losses) not in ((len(logits),), (len(logits), 1)):
        raise DefError(
            f"loss must return one value for each example, shape ({len(logits)},), but returned "
            f"{jnp.shape(losses)} for logits {logits.shape} and y {jax.tree.map(jnp.shape, y)}."
        )
    return losses.reshape(-1)


def penalties(net: Net, settings: Settings, params: Params) -> tuple[Array, Array]:
    """The L1 and L2 decay losses of the layers that train."""
    multipliers = trainable(net, net.decay_multipliers)
    return decay_losses(trainable(net, params), multipliers, settings.l1_decay, settings.l2_decay)


def trainable(net: Net, tree: dict[str, Any]) -> dict[str, Any]:
    """`tree` without its frozen layers, which the optimizer never sees."""
    frozen = {node.name for node in net.nodes if node.frozen}
    return {name: own for name, own in tree.items() if name not in frozen}


def all_finite(*trees: Any) -> Array:
    return jnp.array([jnp.isfinite(array).all() for array in jax.tree.leaves(trees)]).all()
