"""Functions that act on each value alone."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import check_number
from jaxnet.layers._base import Arrays, Layer, register


@dataclass(frozen=True)
class Activation(Layer):
    """An elementwise function without params, which any def can name as its `activation`."""

    monotone: ClassVar[bool] = False
    """Whether the function never falls, so that max pooling may come before it."""

    sees = "step"


@register("linear")
@dataclass(frozen=True)
class Linear(Activation):
    """``x`` itself."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return x


@register("relu")
@dataclass(frozen=True)
class Relu(Activation):
    """``max(x, 0)``, with gradient 0 at 0."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.relu(x)


@register("sigmoid")
@dataclass(frozen=True)
class Sigmoid(Activation):
    """``1 / (1 + exp(-x))``."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.sigmoid(x)


@register("tanh")
@dataclass(frozen=True)
class Tanh(Activation):
    """The hyperbolic tangent."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return jnp.tanh(x)


@register("fast_sigmoid")
@dataclass(frozen=True)
class FastSigmoid(Activation):
    """``x / (1 + |x|)``, from -1 to 1."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.soft_sign(x)


@register("leaky_relu")
@dataclass(frozen=True)
class LeakyRelu(Activation):
    """``x`` above 0, and ``slope * x`` elsewhere."""

    slope: float = 0.01

    monotone = True

    def __post_init__(self) -> None:
        check_number("slope", self.slope, 0)

    def apply(self, params: Arrays, x: Array) -> Array:
        return jnp.where(x > 0, x, self.slope * x)


@register("gelu")
@dataclass(frozen=True)
class Gelu(Activation):
    """``x`` times the normal distribution's cumulative probability at ``x``."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.gelu(x, approximate=False)


@register("silu")
@dataclass(frozen=True)
class Silu(Activation):
    """``x * sigmoid(x)``."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.silu(x)


@register("hard_sigmoid")
@dataclass(frozen=True)
class HardSigmoid(Activation):
    """``x / 6 + 1 / 2``, kept between 0 and 1."""

    monotone = True

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.hard_sigmoid(x)


@register("hard_swish")
@dataclass(frozen=True)
class HardSwish(Activation):
    """``x * hard_sigmoid(x)``."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.hard_swish(x)


@register("exp")
@dataclass(frozen=True)
class Exp(Activation):
    """``exp(x)``, which stops growing where ``x`` is `highest`."""

    highest: float = 80.0

    def __post_init__(self) -> None:
        check_number("highest", self.highest)

    def apply(self, params: Arrays, x: Array) -> Array:
        return jnp.exp(jnp.minimum(x, self.highest))
