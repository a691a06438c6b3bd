"""Small operations that are arranged, with their derivatives, to suit XLA's CPU kernels."""

import functools
import itertools
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")

MAX_CANDIDATES = 36
"""The most values that `first_max` compares; it unrolls one comparison for each."""


def apart(arrays: T) -> T:
    """`arrays`, kept in memory, as is their gradient.

    Otherwise XLA fuses what makes them into what uses them, where it may run many times over,
    or in a loop too short to vectorize.
    """
    kept: T = lax.optimization_barrier(arrays)
    return kept


@jax.custom_jvp
def product(a: Array, b: Array) -> Array:
    """``a @ b``, for operands with the same leading axes."""
    return a @ b


@product.defjvp
def _product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Transposes `a` in memory, as XLA's fast kernels may not take a transposed left operand."""
    (a, b), (da, db) = primals, tangents
    a_transposed = apart(a.mT)
    return a @ b, da @ b + jnp.einsum("...ki,...kj->...ij", a_transposed, db)


def for_each(count: int, w: Array) -> Array:
    """`count` copies of `w`, so that the long sum in its gradient is cut into as many pieces.

    XLA shares a product among cores by its output alone, and that of a filter is small.
    """
    return apart(jnp.broadcast_to(apart(w), (count, *w.shape)))


def _contest(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The maximum over `axes`, and its first position when they are counted last axis fastest."""
    candidates = []
    for position in itertools.product(*(range(x.shape[axis]) for axis in axes)):
        at = dict(zip(axes, position, strict=True))
        candidates.append(x[tuple(at.get(axis, slice(None)) for axis in range(x.ndim))])
    best, winner = candidates[0], jnp.zeros(candidates[0].shape, jnp.int8)
    for i, candidate in enumerate(candidates[1:], start=1):
        winner = jnp.where(candidate > best, jnp.int8(i), winner)
        best = jnp.maximum(best, candidate)
    return best, winner


def first_max(x: Array, axes: tuple[int, ...]) -> Array:
    """The maximum over `axes`. A tie goes to the lowest index on ``axes[0]``, then ``axes[1]``."""
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    # XLA vectorizes only the last axis, so it is made as long as it can be.
    best: Array = _first_max(x.reshape(*x.shape[: max(axes) + 1], -1), axes)
    return best.reshape(shape)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _first_max(x: Array, axes: tuple[int, ...]) -> Array:
    return apart(_contest(x, axes)[0])


@_first_max.defjvp
def _first_max_jvp(
    axes: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    """Keeps one byte per output for the backward pass, in place of every candidate."""
    (x,), (dx,) = primals, tangents
    best, winner = apart(_contest(x, axes))
    position = jnp.int8(0)
    for axis in axes:
        position = position * x.shape[axis] + lax.broadcasted_iota(jnp.int8, x.shape, axis)
    return best, jnp.where(position == jnp.expand_dims(winner, axes), dx, 0).sum(axes)
