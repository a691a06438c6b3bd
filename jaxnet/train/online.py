"""The compiled passes of a `Trainer`. Its `step` counts examples, and each has a key of its own."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.blocks import compiled_in_order
from jaxnet.forward import Params, State
from jaxnet.layers import Targets
from jaxnet.net import Net
from jaxnet.train.packing import SMALL, Packed
from jaxnet.train.pure import TrainState, all_finite, penalties, trainable, update


def _loss(own: Params, net: Net, current: TrainState, x: Array, y: Targets) -> tuple[Array, State]:
    key = jax.random.fold_in(current.key, current.step)
    return net.train_loss(current.params | own, current.state, x, y, key)


def _gather(
    net: Net, packed: Packed, pending: Packed | None, x: Array, y: Targets
) -> tuple[TrainState, Array, Params, Array]:
    """The state after the example, its loss, the summed gradient, and the examples in that sum.

    It runs the forward pass again, which costs less than handing its results between calls.
    """
    current = packed.unpack()
    gradient = jax.value_and_grad(_loss, has_aux=True)
    (loss, state), grads = gradient(trainable(net, current.params), net, current, x, y)
    total = grads, jnp.ones(())
    grads, rows = total if pending is None else jax.tree.map(jnp.add, pending.unpack(), total)
    return current._replace(state=state, step=current.step + 1), loss, grads, rows


@compiled_in_order
def forward(net: Net, packed: Packed, x: Array, y: Targets) -> Array:
    """The example's loss."""
    return _loss({}, net, packed.unpack(), x, y)[0]


@compiled_in_order
def accumulate(
    net: Net, settings: Packed, packed: Packed, pending: Packed | None, x: Array, y: Targets
) -> tuple[Packed, Packed | None, Array]:
    """The new state and pending gradient; then the two decay losses, and 1 if all is finite."""
    current, _, grads, rows = _gather(net, packed, pending, x, y)
    report = jnp.array([0, 0, all_finite(current.state)], float)
    return Packed.of(current), Packed.of((grads, rows)), report


@compiled_in_order
def accumulate_and_update(
    net: Net, settings: Packed, packed: Packed, pending: Packed | None, x: Array, y: Targets
) -> tuple[Packed, Packed | None, Array]:
    """As `accumulate`, but it steps along the mean gradient and leaves none pending."""
    (current, loss, grads, rows), how = _gather(net, packed, pending, x, y), settings.unpack()
    mean = jax.tree.map(lambda g: g / rows, grads)
    params, opt_state = update(net, how, current, mean, rows, value=loss)
    after = Packed.of(current._replace(params=params, opt_state=opt_state))
    # A sum is finite only if its terms are, and is quicker than checking each.
    finite = all_finite(after.flat, [p.sum() for p in jax.tree.leaves(params) if p.size >= SMALL])
    decay_losses = jax.lax.cond(
        how.l1_decay + how.l2_decay > 0,
        lambda: jnp.stack(penalties(net, how, current.params)),
        lambda: jnp.zeros(2),
    )
    return after, None, jnp.append(decay_losses, finite)
