"""Soft nearest neighbours, among learned points."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import DefError, check_int, check_number
from jaxnet.layers._base import Arrays, Context, Layer, Shape, check_size, register
from jaxnet.layers._dropout import survivors


@register("prototypes")
@dataclass(frozen=True)
class Prototypes(Layer):
    """How near the input is to each of some learned points: ``3 * softmax(-4 * distance)``.

    An fc layer after it lets the nearest points vote. That suits classes that lie in patches.

    Attributes:
        num_neurons: How many points.
        drop_prob: The share of them that each row passes over while training.
    """

    num_neurons: int
    drop_prob: float = 0.0

    sharpness: ClassVar[float] = 4.0
    total: ClassVar[float] = 3.0
    blur: ClassVar[float] = 1e-3
    """Added to each squared distance, as a root has no gradient at 0."""

    def __post_init__(self) -> None:
        check_int("num_neurons", self.num_neurons, high=2**62)
        check_number("drop_prob", self.drop_prob, 0, below=1)

    def out_shape(self, in_shape: Shape) -> Shape:
        if len(in_shape) > 1:
            raise DefError(f"it needs a flat input, got {in_shape}. Put an fc before it.")
        return (self.num_neurons,)

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        check_size("centres", shape := (*in_shape, self.num_neurons))
        return {"centres": jax.random.normal(key, shape) / 2}

    def apply(self, params: Arrays, x: Array) -> Array:
        return self._among(True, params, x)

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return self.dropping(self.drop_prob, params, x, ctx.key), {}

    def dropping(self, drop_prob: float | Array, params: Arrays, x: Array, key: Array) -> Array:
        return self._among(survivors(key, drop_prob, (len(x), self.num_neurons)), params, x)

    def _among(self, kept: Array | bool, params: Arrays, x: Array) -> Array:
        centres = params["centres"]
        squares = (x * x).sum(axis=1, keepdims=True) + (centres * centres).sum(axis=0)
        distances = jnp.sqrt(jax.nn.relu(squares + x @ (-2 * centres)) + self.blur)
        return self.total * jax.nn.softmax(jnp.where(kept, -self.sharpness * distances, -1e4))
