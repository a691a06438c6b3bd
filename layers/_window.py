"""The geometry of a window that slides over an image, for convolution and pooling."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Layer, Shape, check_size, shape_of, volume


class Slide(NamedTuple):
    """How a window moves along one axis of `length` positions, padded `before` and `after`."""

    length: int
    window: int
    stride: int
    before: int
    after: int

    @property
    def padded(self) -> int:
        return self.before + self.length + self.after

    @property
    def stops(self) -> int:
        """The number of places where the window fits: the output's length."""
        return (self.padded - self.window) // self.stride + 1

    def least_after(self, stops: int) -> int:
        """The narrowest margin `after` that leaves room for so many `stops`."""
        return max(0, (stops - 1) * self.stride + self.window - self.length - self.before)

    def with_stops(self, stops: int) -> "Slide":
        """The first `stops` alone. The margin `after` is negative if they leave inputs unseen."""
        return self._replace(after=self.after - (self.stops - stops) * self.stride)

    def pad(self, x: Array, axis: int, fill: float = 0) -> Array:
        margin = self.before, max(0, self.after)
        margins = [margin if a == axis else (0, 0) for a in range(x.ndim)]
        return jnp.pad(x, margins, constant_values=fill)

    def taps(self, padded: Array, axis: int) -> list[Array]:
        """For each position in the window, what it sees at every stop."""
        span = (self.stops - 1) * self.stride + 1
        return [
            lax.slice_in_dim(padded, i, i + span, self.stride, axis) for i in range(self.window)
        ]


Slides = tuple[Slide, Slide]
"""Down the rows, and across the columns."""


@dataclass(frozen=True)
class Window(Layer):
    """A layer that looks at `sy` rows and `sx` columns at a time.

    Attributes:
        sx: The window's width.
        sy: Its height; `sx` unless given.
        stride: The step between windows, along both axes.
        pad: The margin on every side, or ``(top, bottom, left, right)``, or "same" for
            ``ceil(size / stride)`` outputs, with any odd row or column at the end.
    """

    sx: int
    sy: int | None = None
    stride: int = 1
    pad: int | tuple[int, int, int, int] | str = 0

    def __post_init__(self) -> None:
        if self.sy is None:
            object.__setattr__(self, "sy", self.sx)
        for name in ("sx", "sy", "stride"):
            check_int(name, getattr(self, name))
        if isinstance(self.pad, tuple) and len(self.pad) == 4:
            for side in self.pad:
                check_int("pad", side, 0)
        elif isinstance(self.pad, int):
            check_int("pad", self.pad, 0)
        elif self.pad != "same":
            raise DefError(
                f"pad must be a whole number, 'same' or [top, bottom, left, right], "
                f"got {self.pad!r}."
            )

    def slides(self, in_shape: Shape) -> Slides:
        """The window's movement down the rows and across the columns."""

        def slide(axis: int, window: int) -> Slide:
            length = volume(in_shape)[axis]
            if isinstance(self.pad, tuple):
                return Slide(length, window, self.stride, *self.pad[2 * axis : 2 * axis + 2])
            if isinstance(self.pad, int):
                return Slide(length, window, self.stride, self.pad, self.pad)
            total = max(0, (length - 1) // self.stride * self.stride + window - length)
            return Slide(length, window, self.stride, total // 2, total - total // 2)

        return slide(0, self.sy or self.sx), slide(1, self.sx)

    def out_shape(self, in_shape: Shape) -> Shape:
        down, across = self.slides(in_shape)
        if min(down.stops, across.stops) < 1:
            raise DefError(
                f"the window (sx={self.sx}, sy={self.sy}) is larger than its input, which is "
                f"{across.padded} wide and {down.padded} high with padding."
            )
        check_size("a padded input", (down.padded, across.padded, in_shape[-1]))
        return shape_of(down.stops, across.stops, in_shape[-1])


def as_images(x: Array) -> Array:
    """A batch as ``(batch, sy, sx, depth)``."""
    return x.reshape(len(x), *volume(x.shape[1:]))


def from_images(x: Array) -> Array:
    """The inverse of `as_images`."""
    return x.reshape(len(x), *shape_of(*x.shape[1:]))
