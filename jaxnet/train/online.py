"""The compiled passes of a `Trainer`. Its `step` counts examples, and each has a key of its own."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.backend import Compiled
from jaxnet.layers import Shape, Targets
from jaxnet.net import Net
from jaxnet.net.forward import Params, State
from jaxnet.train.pure import TrainState, all_finite, penalties, trainable, update

_brief = functools.partial(Compiled, use="brief", static=2)


SMALL = 2**14
"""Copying a larger array in and out would cost more than passing it by itself."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A pytree whose small float arrays are joined in `flat`. The `others` have no shape listed.

    A compiled call costs microseconds for each array that it takes.
    """

    flat: Array
    others: list[Array]
    structure: Any = field(metadata={"static": True})
    shapes: tuple[Shape | None, ...] = field(metadata={"static": True})

    @staticmethod
    def of(tree: Any) -> Packed:
        leaves, structure = jax.tree.flatten(tree)
        dtype = jnp.result_type(float)
        shapes = tuple(a.shape if a.dtype == dtype and a.size < SMALL else None for a in leaves)
        small = [a.ravel() for a, shape in zip(leaves, shapes, strict=True) if shape is not None]
        others = [a for a, shape in zip(leaves, shapes, strict=True) if shape is None]
        return Packed(jnp.concatenate([jnp.zeros(0), *small]), others, structure, shapes)

    def unpack(self) -> Any:
        others, leaves, start = iter(self.others), [], 0
        for shape in self.shapes:
            if shape is None:
                leaves.append(next(others))
            else:
                leaves.append(self.flat[start : (start := start + math.prod(shape))].reshape(shape))
        return jax.tree.unflatten(self.structure, leaves)


pack, unpack = jax.jit(Packed.of), jax.jit(Packed.unpack)


def _loss(own: Params, net: Net, current: TrainState, x: Array, y: Targets) -> tuple[Array, State]:
    key = jax.random.fold_in(current.key, current.step)
    return net.train_loss(current.params | own, current.state, x, y, key)


def _gather(
    net: Net, packed: Packed, pending: Packed | None, x: Array, y: Targets
) -> tuple[TrainState, Array, Params, Array]:
    """The state after the example, its loss, the summed gradient, and the examples in that sum."""
    current = packed.unpack()
    gradient = jax.value_and_grad(_loss, has_aux=True)
    (loss, state), grads = gradient(trainable(net, current.params), net, current, x, y)
    total = grads, jnp.ones(())
    grads, rows = total if pending is None else jax.tree.map(jnp.add, pending.unpack(), total)
    return current._replace(state=state, step=current.step + 1), loss, grads, rows


@_brief
def forward(net: Net, packed: Packed, x: Array, y: Targets) -> Array:
    """The example's loss. It is run only to be timed."""
    return _loss({}, net, packed.unpack(), x, y)[0]


@_brief
def accumulate(
    net: Net, settings: Packed, packed: Packed, pending: Packed | None, x: Array, y: Targets
) -> tuple[Packed, Packed | None, Array]:
    """The new state and pending gradient; then the loss, two decay losses, and 1 if finite."""
    current, loss, grads, rows = _gather(net, packed, pending, x, y)
    report = jnp.array([loss, 0, 0, all_finite(current.state)], float)
    return Packed.of(current), Packed.of((grads, rows)), report


@_brief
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
    return after, None, jnp.array([loss, *decay_losses, finite], float)
