"""A convolution as it is defined: each output is the product of a window and a filter."""

import math
from dataclasses import dataclass
from typing import ClassVar

from jaxnet.backend.cpu.codegen import Kernel, View, contract, fill
from jaxnet.layers import Slides

CACHED = 2**15
"""The floats that one item should work on: a part of a core's second-level cache."""


def windows(images: View, slides: Slides) -> View:
    """``(n, y, i, x, j, depth)``: what each place in the window sees at each stop."""
    for axis, slide in (2, slides[1]), (1, slides[0]):
        images = images.windows(axis, slide.window, slide.stride, slide.dilation)
    return images


@dataclass(frozen=True)
class Direct:
    """Filters are ``(i, j, c, g, f)``. Its images come padded."""

    slides: Slides
    shape: tuple[int, ...]

    tile: ClassVar[int] = 1
    """It computes outputs in squares with this side."""

    @property
    def positions(self) -> range:
        """How many outputs to compute at a time."""
        *_, depth, groups, filters = self.shape
        return range(48, CACHED // (groups * (depth * self.slides[0].stride ** 2 + filters)))

    def cost(self, batch: int) -> float:
        """In multiplications."""
        return batch * math.prod(slide.stops for slide in self.slides) * math.prod(self.shape)

    def prepare(self, k: Kernel, w: View) -> View:
        """The filters as `convolve` takes them."""
        return w

    def convolve(self, k: Kernel, x: View, w: View, y: View) -> None:
        contract(k, "nyixjgc,ijcgf->nyxgf", self._patches(x), w, self._grouped(y))

    def start_gradient(self, k: Kernel, dw: View) -> View:
        """Zeros, to which `add_gradient` adds, and which `end_gradient` turns into `dw`."""
        fill(k, dw)
        return dw

    def add_gradient(self, k: Kernel, x: View, dy: View, sums: View) -> None:
        contract(k, "nyixjgc,nyxgf->ijcgf", self._patches(x), self._grouped(dy), sums, add=True)

    def end_gradient(self, k: Kernel, sums: View, dw: View) -> None:
        pass

    def scatter(self, k: Kernel, dy: View, w: View, dx: View) -> None:
        """Adds each output's gradient to its window in `dx`. Here `w` is ``(i, j, f, g, c)``."""
        taps = self._patches(dx).transpose(2, 4, 0, 1, 3, 5, 6)
        contract(k, "nyxgf,ijfgc->ijnyxgc", self._grouped(dy), w, taps, add=True)

    def _grouped(self, images: View) -> View:
        return images.reshape(*images.shape[:-1], self.shape[3], -1)

    def _patches(self, x: View) -> View:
        return self._grouped(windows(x, self.slides))
