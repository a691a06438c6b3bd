"""Dropout."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import check_number
from jaxnet.layers._base import Arrays, Context, Layer, register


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

    def __post_init__(self) -> None:
        check_number("drop_prob", self.drop_prob, 0, below=1)
        check_number("scale", self.scale, 0)

    def apply(self, params: Arrays, x: Array) -> Array:
        return x * self.scale

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        keep_prob = 1 - self.drop_prob
        kept = jax.random.bernoulli(ctx.key, jnp.float32(keep_prob), x.shape)
        return jnp.where(kept, x * (self.scale / keep_prob), 0), {}
