"""Layers that divide values by the size of their neighbours."""

from dataclasses import dataclass

from jax import Array

from jaxnet.errors import check_int, check_number, check_positive
from jaxnet.layers._base import Arrays, Layer, register
from jaxnet.layers._window import Slide


@register("lrn")
@dataclass(frozen=True)
class LocalResponseNorm(Layer):
    """``x_i / (k + alpha / n * sum(x_j ** 2)) ** beta``, over channels with ``|i - j| <= n // 2``.

    As in ConvNetJS, an even `n` spans ``n + 1`` channels.
    """

    k: float
    n: int
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_positive("k", self.k)
        check_int("n", self.n)
        check_number("alpha", self.alpha, 0)
        check_number("beta", self.beta)

    def apply(self, params: Arrays, x: Array) -> Array:
        depth, axis = x.shape[-1], x.ndim - 1
        reach = min(self.n // 2, depth - 1)
        channels = Slide(depth, 2 * reach + 1, 1, reach, reach)
        energy = sum(channels.taps(channels.pad(x * x, axis), axis))
        scale: Array = (self.k + self.alpha / self.n * energy) ** -float(self.beta)
        return x * scale
