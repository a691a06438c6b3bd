"""The geometry of a window that slides over an image or along time, for convolution and pooling."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Layer, Shape, check_size, shape_of, volume


class Slide(NamedTuple):
    """How a window moves along one axis of `length` positions, padded `before` and `after`.

    The places that it sees lie `dilation` apart.
    """

    length: int
    window: int
    stride: int = 1
    before: int = 0
    after: int = 0
    dilation: int = 1

    def reach(self, stops: int = 1) -> int:
        """How many positions so many `stops` cover, from the first to the last."""
        return (stops - 1) * self.stride + (self.window - 1) * self.dilation + 1

    @property
    def padded(self) -> int:
        return self.before + self.length + self.after

    @property
    def stops(self) -> int:
        """The number of places where the window fits: the output's length."""
        return (self.padded - self.reach()) // self.stride + 1

    def least_after(self, stops: int) -> int:
        """The narrowest margin `after` that leaves room for so many `stops`."""
        return max(0, self.reach(stops) - self.length - self.before)

    def pad(self, x: Array, axis: int, fill: float = 0) -> Array:
        margin = self.before, self.after
        margins = [margin if a == axis else (0, 0) for a in range(x.ndim)]
        return jnp.pad(x, margins, constant_values=fill)

    def taps(self, padded: Array, axis: int) -> list[Array]:
        """For each position in the window, what it sees at every stop."""
        span = (self.stops - 1) * self.stride + 1
        starts = range(0, self.reach(), self.dilation)
        return [lax.slice_in_dim(padded, i, i + span, self.stride, axis) for i in starts]


Slides = tuple[Slide, Slide]
"""Down the rows, and across the columns."""


@dataclass(frozen=True)
class Window(Layer):
    """A layer that looks at `sy` rows and `sx` columns at a time, or at `sx` steps.

    Attributes:
        sx: The window's width.
        sy: Its height; `sx` unless given.
        stride: The step between windows, along both axes.
        pad: The margin on every side, or ``(top, bottom, left, right)``, or "same" for
            ``ceil(size / stride)`` outputs, with any odd row or column at the end. A sequence
            takes ``(before, after)``, and "causal" for a window that never looks ahead.
    """

    sx: int
    sy: int | None = None
    stride: int = 1
    pad: int | tuple[int, ...] | str = 0

    sees = "steps"

    def __post_init__(self) -> None:
        if self.sy is None:
            object.__setattr__(self, "sy", self.sx)
        for name in ("sx", "sy", "stride"):
            check_int(name, getattr(self, name))
        if isinstance(self.pad, tuple) and len(self.pad) in (2, 4):
            for side in self.pad:
                check_int("pad", side, 0)
        elif isinstance(self.pad, int):
            check_int("pad", self.pad, 0)
        elif self.pad not in ("same", "causal"):
            raise DefError(
                f"pad must be a whole number, 'same' or [top, bottom, left, right]; or for a "
                f"sequence 'causal' or [before, after]. Got {self.pad!r}."
            )

    @property
    def spacing(self) -> int:
        """The step between the places that one window sees."""
        return 1

    def height(self, in_shape: Shape) -> int:
        return 1 if len(in_shape) == 2 else self.sy or self.sx

    def slides(self, in_shape: Shape) -> Slides:
        """The window's movement down the rows and across the columns. A sequence is one row."""
        if len(in_shape) == 2:
            slide = self.in_time(in_shape[0])  # One that is too short still gives a step.
            return Slide(1, 1, self.stride), slide._replace(
                after=max(slide.after, slide.least_after(1))
            )

        def moving(axis: int, window: int) -> Slide:
            bare = Slide(volume(in_shape)[axis], window, self.stride, dilation=self.spacing)
            before, after = self.margins(
                axis, bare.least_after((bare.length - 1) // self.stride + 1)
            )
            return bare._replace(before=before, after=after)

        return moving(0, self.height(in_shape)), moving(1, self.sx)

    def in_time(self, length: int) -> Slide:
        """Its margins ignore the `length`, so that they suit every sequence of a batch."""
        bare = Slide(length, self.sx, self.stride, dilation=self.spacing)
        before, after = self.margins(0, bare.reach() - 1)
        return bare._replace(before=before, after=after)

    def margins(self, axis: int, needed: int) -> tuple[int, ...]:
        """Before and after, if "same" and "causal" share out as many as are `needed`."""
        if isinstance(self.pad, str):
            before = needed if self.pad == "causal" else max(0, needed) // 2
            return before, needed - before
        return self.pad[2 * axis : 2 * axis + 2] if isinstance(self.pad, tuple) else (self.pad,) * 2

    def on_images(self, in_shape: Shape) -> Self:
        """The layer that does the same to `as_images` of the input."""
        down, across = self.slides(in_shape)
        return replace(self, sy=down.window, pad=(*down[3:5], *across[3:5]))

    def check_axes(self, in_shape: Shape) -> None:
        """Raises `DefError` if an image's options are given for a sequence, or the reverse."""
        sides = len(self.pad) if isinstance(self.pad, tuple) else 2 * (self.pad == "causal")
        if len(in_shape) == 2 and (sides == 4 or self.sy not in (1, self.sx)):
            raise DefError("along a sequence it takes no sy, and pad has two sides, not four.")
        if len(in_shape) != 2 and sides == 2:
            raise DefError(f"pad={self.pad!r} is for sequences. Use [top, bottom, left, right].")

    def out_shape(self, in_shape: Shape) -> Shape:
        self.check_axes(in_shape)
        if len(in_shape) == 2 and (slide := self.in_time(in_shape[0])).stops < 1:
            raise DefError(
                f"the window spans {slide.reach()} steps, but its input has only {slide.padded} "
                "with padding."
            )
        down, across = self.slides(in_shape)
        if min(down.stops, across.stops) < 1:
            raise DefError(
                f"the window (sx={across.reach()}, sy={down.reach()}) is larger than its input, "
                f"which is {across.padded} wide and {down.padded} high with padding."
            )
        check_size("a padded input", (down.padded, across.padded, in_shape[-1]))
        return _shape_like(in_shape, down.stops, across.stops, in_shape[-1])

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        slide = self.in_time(0)
        return (lengths + (slide.padded - slide.reach())).clip(0) // self.stride + 1


def as_images(x: Array) -> Array:
    """A batch as ``(batch, sy, sx, depth)``."""
    return x.reshape(len(x), *volume(x.shape[1:]))


def from_images(y: Array, like: Array) -> Array:
    """The inverse of `as_images`, for what was made of the batch `like`."""
    return y.reshape(len(y), *_shape_like(like.shape[1:], *y.shape[1:]))


def _shape_like(other: Shape, sy: int, sx: int, depth: int) -> Shape:
    return (sx, depth) if len(other) == 2 else shape_of(sy, sx, depth)
