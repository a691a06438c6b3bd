"""The pure training step: one batch in, one update out."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnet.backend import cpu
from jaxnet.data.augment import augmented
from jaxnet.errors import DefError
from jaxnet.layers import Each, Targets, as_each, by_row, on_values, shares
from jaxnet.net.arguments import row_weights
from jaxnet.net.forward import Params, State, layer_key
from jaxnet.net.net import Net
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
        clip_norm: A gradient that is longer than this, over all params, is scaled down to it.
        average: The share that a moving average of the params and the state keeps at each step.
    """

    optimizer: Any = dataclasses.field(default_factory=Adam)
    l1_decay: Scalar = 0.0
    l2_decay: Scalar = 0.0
    loss: LossFunction | None = None
    augment: Callable[..., Any] | None = None
    precision: str | None = None
    clip_norm: Scalar | None = None
    average: Scalar | None = None

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        ours = isinstance(self.optimizer, Method)  # Optax's optimizers are functions, so static.
        traced, static = (self.optimizer, None) if ours else (None, self.optimizer)
        numbers = self.l1_decay, self.l2_decay, self.clip_norm, self.average
        return (traced, *numbers), (static, self.loss, self.augment, self.precision)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], traced: tuple[Any, ...]) -> Settings:
        return cls(static[0] or traced[0], *traced[1:3], *static[1:], *traced[3:])


class TrainState(NamedTuple):
    """All that changes as a net trains. Each step's key comes from `key` and the `step` count.

    If the settings ask for one, `average` is the moving average of the params and the state.
    """

    params: Params
    state: State
    opt_state: Any
    step: Array
    key: Array
    average: tuple[Params, State] | None = None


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
    average = None if settings.average is None else (params, state)
    return TrainState(params, state, opt_state, jnp.zeros((), jnp.int32), key, average)


def step(
    net: Net,
    settings: Settings,
    current: TrainState,
    x: Any,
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
    x, y = seen(net, settings, current, x, y)
    weights = shares(weights, y)

    def part_loss(params: Params, part: tuple[Any, ...]) -> tuple[Array, tuple[Array, State]]:
        x, y, weights, key = part
        params = current.params | params
        if settings.precision:
            params = jax.tree.map(lambda a: a.astype(settings.precision), params)
            has_codes = net.codes or net.input_layer.vocabulary
            x = x if has_codes else on_values(lambda a: a.astype(settings.precision), x)
        logits, state = net.train_logits(params, current.state, x, key, weights > 0)
        logits = logits.astype(jnp.result_type(logits, weights))
        return (example_losses(net, settings, logits, y) * (weights / rows)).sum(), (logits, state)

    def objective(params: Params) -> Array:
        loss = parts.total(lambda part: part_loss(params, part)[0], batch, size)
        return loss + sum(penalties(net, settings, params)) / rows

    params, batch = trainable(net, current.params), (x, y, weights, key)
    # A user's loss may compare rows with each other.
    size = len(weights) if settings.loss else parts.size(net, x)
    loss, logits, state, grads = parts.gradient(part_loss, params, batch, size)
    value = loss + sum(penalties(net, settings, params)) / rows
    extras = {"value": value, "value_fn": objective}
    params, opt_state = update(net, settings, current, grads, rows, len(weights) > 1, **extras)
    after = TrainState(params, state, opt_state, current.step + 1, current.key, current.average)
    return _averaged(settings, after), Info(loss, logits)


def seen(net: Net, settings: Settings, current: TrainState, x: Any, y: Targets) -> tuple[Any, Any]:
    """A batch as the next step takes it: augmented, and with the positions that count."""
    if settings.augment:
        is_bare_mask = len(net.out_shape) == 3 and not isinstance(y, Each)
        y = as_each(y, np.shape(y)[:3], None) if is_bare_mask else y
        key = layer_key(jax.random.fold_in(current.key, current.step), "/augment")
        x, y = augmented(settings.augment, key, x, y)
    return x, net.targets(x, y)


def _averaged(settings: Settings, current: TrainState) -> TrainState:
    """As in Adam, the average is corrected for its start, so the first weights leave no trace."""
    if settings.average is None:
        return current
    share = (1 - settings.average) / (1 - settings.average**current.step)

    def moved(old: Array, new: Array) -> Array:
        return (old + share * (new - old)).astype(new.dtype) if new.dtype.kind == "f" else new

    return current._replace(average=jax.tree.map(moved, current.average, current[:2]))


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
    extras |= {"multipliers": multipliers} if isinstance(optimizer, Method) else {}
    if settings.clip_norm is not None:
        length = jnp.sqrt(sum(jnp.square(g).sum() for g in jax.tree.leaves(grads)))
        factor = settings.clip_norm / jnp.maximum(length, settings.clip_norm)
        grads = jax.tree.map(lambda g: g * factor, grads)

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
    function = settings.loss or net.loss_layer.losses
    return by_row(lambda logits, y: checked("loss", function(logits, y), logits, y), logits, y)


def checked(name: str, values: Array, logits: Array, y: Targets) -> Array:
    """What a user's function gave, if it is a value for each example or for each position.

    Sequences need the latter, as only then can their padding be left out.
    """
    shapes = [logits.shape[:-1], logits.shape[:1]][: 1 if logits.ndim == 3 else 2]
    for shape in shapes:
        if jnp.shape(values) in (shape, (*shape, 1)):
            return values.reshape(shape)
    unit = {2: "example", 3: "step", 4: "pixel or example"}[logits.ndim]
    raise DefError(
        f"{name} must return one value for each {unit}, shape {shapes[0]}, but returned "
        f"{jnp.shape(values)} for logits {logits.shape} and y {jax.tree.map(jnp.shape, y)}."
    )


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
