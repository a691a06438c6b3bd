"""Convolution, and its transpose."""

import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Arrays, Composite, Run, Shape, register, shape_of, volume
from jaxnet.layers._weighted import Weighted
from jaxnet.layers._window import Window, as_images, from_images


@register("conv")
@dataclass(frozen=True, kw_only=True)
class Conv(Window, Weighted):
    """Cross-correlates the zero-padded input with each filter, and adds its bias.

    ``w`` is ``(sy, sx, in_depth / groups, filters)``, where `sy` is 1 for a sequence.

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
        return (self.height(in_shape), self.sx, in_shape[-1] // self.groups, self.filters)

    def apply(self, params: Arrays, x: Array) -> Array:
        down, across = self.slides(x.shape[1:])
        # Padding inside the convolution can abort XLA when it compiles the input's gradient.
        padded = across.pad(down.pad(as_images(x), 1), 2)
        padded, w = (a.astype(jnp.result_type(x, params["w"])) for a in (padded, params["w"]))
        y = lax.conv_general_dilated(
            padded,
            w,
            (self.stride,) * 2,
            "VALID",
            rhs_dilation=(self.dilation,) * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=self.groups,
        )
        return from_images(self.add_bias(params, y), x)


@register("deconv")
@dataclass(frozen=True, kw_only=True)
class Deconv(Composite, Window, Weighted):
    """The transpose of a convolution: each input adds a window of ``w`` to the output.

    The windows lie `stride` apart, and `pad` is cut off the result. With "same" or "causal", the
    output is `stride` times as large as the input. ``w`` is ``(sy, sx, in_depth, filters)``.
    """

    filters: int

    def __post_init__(self) -> None:
        Window.__post_init__(self)
        Weighted.__post_init__(self)
        check_int("filters", self.filters, high=2**62)

    def kept(self, in_shape: Shape) -> list[range]:
        """The rows and the columns that remain of the whole result."""

        def span(axis: int, length: int, window: int) -> range:
            before, after = self.margins(axis, window - self.stride)
            before, after = (0, before + after) if self.pad == "causal" else (before, after)
            return range(before, (length - 1) * self.stride + window - after)

        if len(in_shape) == 2:
            return [range(1), span(0, in_shape[0], self.sx)]
        sy, sx, _ = volume(in_shape)
        return [span(0, sy, self.height(in_shape)), span(1, sx, self.sx)]

    def out_shape(self, in_shape: Shape) -> Shape:
        self.check_axes(in_shape)
        sy, sx = map(len, self.kept((1, 1) if len(in_shape) == 2 else in_shape))
        if not sy * sx:
            raise DefError(f"pad={self.pad} could cut off all of the output.")
        sy, sx = map(len, self.kept(in_shape))
        return (sx, self.filters) if len(in_shape) == 2 else shape_of(sy, sx, self.filters)

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        return (lengths - 1) * self.stride + len(self.kept((1, 1))[1])

    def weight_shape(self, in_shape: Shape) -> Shape:
        return (self.height(in_shape), self.sx, in_shape[-1], self.filters)

    def compose(self, run: Run, params: Arrays, x: Array, lengths: Array | None) -> Array:
        """One convolution gives each input's ``stride x stride`` outputs as its channels."""
        w, (rows, columns) = params["w"], self.kept(x.shape[1:])
        down, across = 1 if x.ndim == 3 else self.stride, self.stride
        sy, sx = math.ceil(len(w) / down), math.ceil(self.sx / across)
        w = jnp.pad(w, [(0, sy * down - len(w)), (0, sx * across - self.sx), (0, 0), (0, 0)])
        w = w.reshape(sy, down, sx, across, -1, self.filters)[::-1, :, ::-1]
        w = w.transpose(0, 2, 4, 1, 3, 5).reshape(sy, sx, x.shape[-1], -1)
        margins = sy - 1, sy - 1, sx - 1, sx - 1
        conv = Conv(sx=sx, sy=sy, pad=margins, filters=w.shape[-1], bias=False)
        y = as_images(run(conv, {"w": w}, as_images(x)))
        batch, height, width, _ = y.shape
        y = y.reshape(batch, height, width, down, across, -1).swapaxes(2, 3)
        y = y.reshape(batch, height * down, width * across, -1)
        y = y[:, rows.start : rows.stop, columns.start : columns.stop]
        return from_images(self.add_bias(params, y), x)
