"""A convolution with the activation and pool that follow it, and the rule that picks its form."""

import math
from dataclasses import dataclass
from typing import Literal

from jax import Array

from jaxnet.backend.cpu import patches, transformed
from jaxnet.backend.cpu.pool import max_of_windows, tiling
from jaxnet.layers import (
    Activation,
    Arrays,
    Conv,
    Layer,
    Linear,
    Pool,
    Slides,
    as_images,
    from_images,
)

Form = Literal["shallow patches", "deep patches", "fourier", "winograd"]

FORMS = {
    "shallow patches": (patches.batch_last, "yxdb"),
    "deep patches": (patches.channels_last, "yxbd"),
    "fourier": (transformed.fourier, "yxdb"),
    "winograd": (transformed.winograd, "yxbd"),
}
"""Each form, and the order of its axes: rows (y), columns (x), depth and batch."""


def choose(slides: Slides, batch: int, depth: int, filters: int, pooled: bool) -> Form:
    """The fastest form for these sizes."""
    if depth < 6:
        return "shallow patches" if pooled or filters < 16 else "deep patches"
    # The work for each pixel, roughly. A change of basis mixes whole rows and columns.
    transforms = sum(slide.length for slide in slides) * (depth + filters)
    direct = math.prod(slide.window for slide in slides) * depth * filters
    window = max(slide.window for slide in slides)
    if slides[0].stride > 1 or window == 1 or transforms > direct:
        return "deep patches"
    return "fourier" if window > 5 or (window > 3 and batch >= 16) else "winograd"


def arrange(x: Array, axes: str, wanted: str) -> Array:
    return x.transpose([axes.index(axis) for axis in wanted])


@dataclass(frozen=True)
class TunedConv(Layer):
    """``pool(activation(conv(x)))``. The pool goes first, so the rest sees fewer values.

    Each form works in its own layout. Between two layers that share one, XLA cancels the
    transposes.
    """

    conv: Conv
    activation: Activation = Linear()  # noqa: RUF009
    pool: Pool | None = None

    def apply(self, params: Arrays, x: Array) -> Array:
        x, w, pool = as_images(x), params["w"], self.pool
        slides = self.conv.slides(x.shape[1:])
        window = pool and tiling(pool, self.conv.out_shape(x.shape[1:]))
        if window:  # What no window of the pool covers is not computed.
            down, across = (
                s.with_stops(s.stops - s.stops % n) for s, n in zip(slides, window, strict=True)
            )
            slides = down, across
        form = choose(slides, len(x), w.shape[2], w.shape[3], pooled=bool(window))
        if form == "shallow patches" and (window or not pool):
            axes = "ydxb"
            y = patches.pooled(arrange(x, "byxd", axes), w, slides, window or (1, 1))
        else:
            convolve, axes = FORMS[form]
            y = convolve(arrange(x, "byxd", axes), w, slides)
            y = max_of_windows(pool, y) if pool else y
        y = self.activation.apply({}, self.conv.add_bias(params, y, axes.index("d")))
        return from_images(arrange(y, axes, "byxd"))
