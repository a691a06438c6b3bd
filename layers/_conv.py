"""The convolutional layer."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from jaxnet.errors import check_int
from jaxnet.layers._base import Arrays, Shape, register
from jaxnet.layers._weighted import Weighted
from jaxnet.layers._window import Window, as_images, from_images


@register("conv")
@dataclass(frozen=True, kw_only=True)
class Conv(Window, Weighted):
    """Cross-correlates the zero-padded input with each filter, and adds its bias.

    ``w`` is ``(sy, sx, in_depth, filters)``.
    """

    filters: int

    def __post_init__(self) -> None:
        Window.__post_init__(self)
        Weighted.__post_init__(self)
        check_int("filters", self.filters, high=2**62)

    def out_shape(self, in_shape: Shape) -> Shape:
        return (*super().out_shape(in_shape)[:-1], self.filters)

    def weight_shape(self, in_shape: Shape) -> Shape:
        return (self.sy or self.sx, self.sx, in_shape[-1], self.filters)

    def apply(self, params: Arrays, x: Array) -> Array:
        down, across = self.slides(x.shape[1:])
        # Padding inside the convolution can abort XLA when it compiles the input's gradient.
        x = across.pad(down.pad(as_images(x), 1), 2)
        axes = ("NHWC", "HWIO", "NHWC")
        x, w = (a.astype(jnp.result_type(x, params["w"])) for a in (x, params["w"]))
        y = lax.conv_general_dilated(x, w, (self.stride,) * 2, "VALID", dimension_numbers=axes)
        return from_images(self.add_bias(params, y))
