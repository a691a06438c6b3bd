"""The convolutional layer."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Arrays, Shape, register
from jaxnet.layers._weighted import Weighted
from jaxnet.layers._window import Window, as_images, from_images


@register("conv")
@dataclass(frozen=True, kw_only=True)
class Conv(Window, Weighted):
    """Cross-correlates the zero-padded input with each filter, and adds its bias.

    ``w`` is ``(sy, sx, in_depth / groups, filters)``.

    Attributes:
        filters: The depth of the output.
        groups: The channels and the filters are cut into so many runs, and each run of filters
            sees only its own channels. With a group for each channel, it is depthwise.
        dilation: The step between the places that one window sees.
    """

    filters: int
    groups: int = 1
    dilation: int = 1

    def __post_init__(self) -> None:
        Window.__post_init__(self)
        Weighted.__post_init__(self)
        check_int("filters", self.filters, high=2**62)
        check_int("groups", self.groups)
        check_int("dilation", self.dilation)

    @property
    def spacing(self) -> int:
        return self.dilation

    def out_shape(self, in_shape: Shape) -> Shape:
        if in_shape[-1] % self.groups or self.filters % self.groups:
            raise DefError(
                f"groups is {self.groups}, which must divide both the input's depth, "
                f"{in_shape[-1]}, and the filters, {self.filters}."
            )
        return (*super().out_shape(in_shape)[:-1], self.filters)

    def weight_shape(self, in_shape: Shape) -> Shape:
        return (self.sy or self.sx, self.sx, in_shape[-1] // self.groups, self.filters)

    def apply(self, params: Arrays, x: Array) -> Array:
        down, across = self.slides(x.shape[1:])
        # Padding inside the convolution can abort XLA when it compiles the input's gradient.
        x = across.pad(down.pad(as_images(x), 1), 2)
        x, w = (a.astype(jnp.result_type(x, params["w"])) for a in (x, params["w"]))
        y = lax.conv_general_dilated(
            x,
            w,
            (self.stride,) * 2,
            "VALID",
            rhs_dilation=(self.dilation,) * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=self.groups,
        )
        return from_images(self.add_bias(params, y))
