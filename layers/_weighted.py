"""What dense and convolutional layers share: weights, biases and their decay."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array
from jax.nn import initializers

from jaxnet.errors import check_choice, check_flag, check_number
from jaxnet.layers._base import Arrays, Decay, Layer, Shape, check_size

_scaled = initializers.variance_scaling
INITIALIZERS = {
    "lecun_normal": _scaled(1, "fan_in", "normal"),
    "lecun_uniform": _scaled(1, "fan_in", "uniform"),
    "he_normal": _scaled(2, "fan_in", "normal"),
    "he_uniform": _scaled(2, "fan_in", "uniform"),
    "glorot_normal": _scaled(1, "fan_avg", "normal"),
    "glorot_uniform": _scaled(1, "fan_avg", "uniform"),
    "orthogonal": initializers.orthogonal(),
    "zeros": initializers.zeros,
}
TRAINING_FIELDS = ("bias_pref", "initializer", "l1_decay_mul", "l2_decay_mul")
"""They say how weights start and decay, and change nothing that the layer computes."""


@dataclass(frozen=True, kw_only=True)
class Weighted(Layer):
    """A layer with weights ``w``, whose last axis is the output's, and biases ``b``.

    Attributes:
        bias: Whether there are biases.
        bias_pref: Their starting value.
        initializer: How the weights are drawn. The default has variance ``1 / fan_in``.
        l1_decay_mul: Multiplies `l1_decay` for the weights. Biases never decay.
        l2_decay_mul: Multiplies `l2_decay` likewise.
    """

    bias: bool = True
    bias_pref: float = 0.0
    initializer: str = "lecun_normal"
    l1_decay_mul: float = 1.0
    l2_decay_mul: float = 1.0

    def __post_init__(self) -> None:
        check_flag("bias", self.bias)
        check_number("bias_pref", self.bias_pref)
        check_choice("initializer", self.initializer, INITIALIZERS)
        check_number("l1_decay_mul", self.l1_decay_mul, 0)
        check_number("l2_decay_mul", self.l2_decay_mul, 0)

    def weight_shape(self, in_shape: Shape) -> Shape:
        raise NotImplementedError

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        shape = self.weight_shape(in_shape)
        check_size("weights", shape)
        draw, dtype = INITIALIZERS[self.initializer], jnp.result_type(float)
        if self.initializer.startswith("glorot"):  # Its fan-out counts the window's positions.
            w = draw(key, shape, dtype)
        else:  # XLA compiles the draw of a matrix several times faster than that of a 4-D array.
            w = draw(key, (math.prod(shape[:-1]), shape[-1]), dtype).reshape(shape)
        return (
            {"w": w, "b": jnp.full(shape[-1], self.bias_pref, w.dtype)} if self.bias else {"w": w}
        )

    def add_bias(self, params: Arrays, y: Array) -> Array:
        return y + params["b"] if self.bias else y

    def decay(self, name: str) -> Decay:
        return Decay(self.l1_decay_mul, self.l2_decay_mul) if name == "w" else Decay(0.0, 0.0)
