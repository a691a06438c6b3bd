"""Cuts a batch of images into pieces that fit the cache."""

import math
from typing import NamedTuple, Self

from jaxnet.backend.cpu.codegen import Index, Kernel, Span, View, copy, fill
from jaxnet.layers import Slide, Slides

ITEMS = 16
"""How many pieces small jobs are cut into, where they can be, for threads to share."""


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def divisor(size: int, most: int) -> int:
    """The largest divisor of `size` that is no more than `most`, or else 1."""
    return max(d for d in range(1, max(1, min(size, most)) + 1) if size % d == 0)


class Bands(NamedTuple):
    """Each band is the same `rows` of some `images`, after any `pool`. The last may run over.

    Attributes:
        shape: How many sets of images there are, and how many bands in each.
        height: The rows of a convolution's output that a band needs, in whole tiles.
        width: Its columns, likewise.
    """

    shape: tuple[int, int]
    images: int
    rows: int
    height: int
    width: int
    pool: Slide

    @classmethod
    def of(cls, batch: int, pool: Slides, tile: int, positions: range) -> Self:
        """Bands with a number of `positions` in that range, and few that are computed in vain."""
        down, across = pool
        width = round_up(min(across.length, across.reach(across.stops) - across.before), tile)
        wanted = max(positions.start, min(positions.stop, batch * down.length * width // ITEMS))

        def height(rows: int) -> int:
            return round_up(down.reach(rows), tile)

        def cost(rows: int) -> float:
            misfit = abs(math.log(height(rows) * width / wanted))
            return math.ceil(down.stops / rows) * height(rows) * (1 + misfit / 16)

        rows = min(range(1, min(down.stops, 4 + 2 * wanted // width) + 1), key=cost)
        images = divisor(batch, wanted // (height(rows) * width))
        shape = batch // images, math.ceil(down.stops / rows)
        return cls(shape, images, rows, height(rows), width, down)

    def top(self, band: Index) -> Index:
        """Its first row, before the pool."""
        return band * (self.rows * self.pool.stride) - self.pool.before

    def read(self, k: Kernel, x: View, images: Index, band: Index, slides: Slides) -> View:
        """The part of `x` that a convolution needs for one band, with its padding."""
        (down, across), x = slides, x[Span(images * self.images, self.images)]
        first, start, last = (
            self.top(i) * down.stride - down.before for i in (0, band, self.shape[1] - 1)
        )
        rows, width = Span(start, down.reach(self.height)), across.reach(self.width)
        is_inside = first == 0 and isinstance(last, int) and last + rows.size <= down.length
        if is_inside and across.before == 0 and width <= across.length:
            return x[:, rows, :width]
        return padded(k, x, rows, Span(-across.before, width))


def padded(k: Kernel, x: View, rows: Span, columns: Span) -> View:
    """A copy of ``x[:, rows, columns]``, with zeros where that lies outside the images."""
    to, start = k.scratch(len(x), rows.size, columns.size, x.shape[-1]), columns.start
    assert isinstance(start, int)
    left = min(columns.size, max(0, -start))
    right = max(left, min(columns.size, x.shape[2] - start))
    for n, y in k.each(len(x), rows.size):
        row, source = to[n, y], k.index(rows.start + y)
        with k.when(k.within(source, x.shape[1])):
            fill(k, row[:left])
            copy(k, row[left:right], x[n, source, Span(max(0, start), right - left)])
            fill(k, row[right:])
        with k.when(~k.within(source, x.shape[1])):
            fill(k, row)
    return to


def inside(images: View, slides: Slides) -> View:
    """Padded `images`, without their margins."""
    return images[:, *(Span(slide.before, slide.length) for slide in slides)]
