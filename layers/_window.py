"""The geometry of a window that slides over an image, for convolution and pooling."""

from dataclasses import dataclass
from typing import NamedTuple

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

    @property
    def spacing(self) -> int:
        """The step between the places that one window sees."""
        return 1

    def slides(self, in_shape: Shape) -> Slides:
        """The window's movement down the rows and across the columns."""

        def slide(axis: int, window: int) -> Slide:
            bare = Slide(volume(in_shape)[axis], window, self.stride, dilation=self.spacing)
            if isinstance(self.pad, tuple):
                before, after = self.pad[2 * axis : 2 * axis + 2]
            elif isinstance(self.pad, int):
                before = after = self.pad
            else:
                total = bare.least_after((bare.length - 1) // self.stride + 1)
                before, after = total // 2, total - total // 2
            return bare._replace(before=before, after=after)

        return slide(0, self.sy or self.sx), slide(1, self.sx)

    def out_shape(self, in_shape: Shape) -> Shape:
        down, across = self.slides(in_shape)
        if min(down.stops, across.stops) < 1:
            raise DefError(
                f"the window (sx={across.reach()}, sy={down.reach()}) is larger than its input, "
                f"which is {across.padded} wide and {down.padded} high with padding."
            )
        check_size("a padded input", (down.padded, across.padded, in_shape[-1]))
        return shape_of(down.stops, across.stops, in_shape[-1])


def as_images(x: Array) -> Array:
    """A batch as ``(batch, sy, sx, depth)``."""
    return x.reshape(len(x), *volume(x.shape[1:]))


def from_images(x: Array) -> Array:
    """The inverse of `as_images`."""
    return x.reshape(len(x), *shape_of(*x.shape[1:]))
