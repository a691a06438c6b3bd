"""Dropout."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import check_number
from jaxnet.layers._base import Arrays, Context, Layer, Shape, register


def survivors(key: Array, drop_prob: float | Array, shape: Shape) -> Array:
    """A random mask that is false with the chance `drop_prob`.

    Each position is hashed with the key, by two rounds of MurmurHash3's finalizer. That fuses
    with its neighbours, where `jax.random.bernoulli` can cost as much as the layer before it.
    """
    bits = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    if len(shape) == 3:  # Steps are numbered first, so that more padding changes no draw.
        bits = bits.reshape(shape[1], shape[0], shape[2]).swapaxes(0, 1)
    for word in jax.random.key_data(key)[-2:]:
        bits += word
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return (bits >> 8).astype(jnp.int32) >= jnp.float32(drop_prob) * 2**24


def drop(key: Array, x: Array, drop_prob: float | Array) -> Array:
    """`x` with a random share of zeros, and the rest scaled up to keep the mean."""
    return jnp.where(survivors(key, drop_prob, x.shape), x * (1 / (1 - drop_prob)), 0)


@register("dropout")
@dataclass(frozen=True)
class Dropout(Layer):
    """Zeroes units at random while training; passes them through otherwise.

    Survivors are divided by ``1 - drop_prob``, so the mean is unchanged.

    Attributes:
        drop_prob: The chance that a unit is zeroed.
        scale: A constant factor in both modes. ConvNetJS predicts as if it were `drop_prob`;
            the dropout of the original paper, and Shark's, has ``1 - drop_prob``.
    """

    drop_prob: float = 0.5
    scale: float = 1.0

    sees = "step"

    def __post_init__(self) -> None:
        check_number("drop_prob", self.drop_prob, 0, below=1)
        check_number("scale", self.scale, 0)

    def apply(self, params: Arrays, x: Array) -> Array:
        return x * self.scale

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return drop(ctx.key, x * self.scale, self.drop_prob), {}
