"""L1 and L2 weight decay, with a multiplier for each array."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.optim._base import Scalar, Tree


def add_decay(grads: Tree, params: Tree, multipliers: Tree, l1: Scalar, l2: Scalar) -> Tree:
    """Adds ``l1 * sign(p) + l2 * p`` to each gradient.

    `multipliers` is a tree like `params` of pairs, which scale `l1` and `l2`.
    """

    def add(g: Array, p: Array, multiplier: tuple[float, float]) -> Array:
        if not any(multiplier):
            return g
        return g + l1 * multiplier[0] * jnp.sign(p) + l2 * multiplier[1] * p

    return jax.tree.map(add, grads, params, multipliers)


def decay_losses(params: Tree, multipliers: Tree, l1: Scalar, l2: Scalar) -> tuple[Array, Array]:
    """The sums of ``l1 * |p|`` and of ``l2 * p**2 / 2``, whose gradient `add_decay` adds."""
    pairs = jax.tree.leaves(jax.tree.map(lambda _, pair: np.array(pair), params, multipliers))
    l1_loss = l2_loss = jnp.zeros(())
    for p, pair in zip(jax.tree.leaves(params), pairs, strict=True):
        l1_mul, l2_mul = pair.tolist()
        l1_loss += (l1 * l1_mul * jnp.sign(p) * p).sum()  # abs would have gradient 1 at 0.
        l2_loss += (l2 * l2_mul * p * p).sum() / 2
    return l1_loss, l2_loss
