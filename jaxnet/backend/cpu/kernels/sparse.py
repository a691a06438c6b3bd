"""The gradients of a convolution before a pool, which only the winners that passed a relu have.

That is a quarter of the outputs, or fewer. They are listed for each filter, and only they are
visited. Vectors lie along the rows of a window.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

from jaxnet.backend.cpu.codegen import INT, Kernel, Span, Value, Variable, View, copy, fill, total
from jaxnet.backend.cpu.kernels.bands import ITEMS, inside, padded, round_up
from jaxnet.backend.cpu.kernels.convolution import method_for
from jaxnet.backend.cpu.kernels.direct import CACHED
from jaxnet.backend.cpu.kernels.ending import Ending, add_parts, parts_of
from jaxnet.layers import Slides

LONGEST_WINDOW = 2048
"""Each vector of a window has its own code, so a longer one would be slow to compile."""


def pays(batch: int, slides: Slides, pool: Slides, shape: tuple[int, ...]) -> bool:
    """Whether it can take filters of that `shape`, within the cache, and is the cheapest way."""
    height, width, depth, groups, filters = shape
    floats = math.prod(slide.padded for slide in slides) * depth, math.prod(shape)
    is_plain = groups == slides[0].dilation == 1 and not any(p.before or p.after for p in pool)
    visits = batch * math.prod(slide.stops for slide in pool) * filters
    cost = 2.5 * visits * height * round_up(width * depth, 8)  # Each product needs a load.
    is_cheaper = cost < method_for(batch, slides, shape).cost(batch)
    is_small = max(floats) <= 2 * CACHED and height * width * depth <= LONGEST_WINDOW
    return is_plain and is_small and is_cheaper


class Frame(NamedTuple):
    """A padded image of some `width`, in which a window's row is a `run` of whole vectors.

    Reading those is quicker, and the excess is dropped.
    """

    slides: Slides
    depth: int
    width: int
    run: int

    @classmethod
    def of(cls, k: Kernel, slides: Slides, depth: int) -> Self:
        run = round_up(slides[1].window * depth, k.lanes)
        return cls(slides, depth, slides[1].padded + math.ceil(run / depth) - slides[1].window, run)

    @property
    def steps(self) -> tuple[int, int]:
        """How many floats a window moves for the next row, and for the next column."""
        return self.slides[0].stride * self.width * self.depth, self.slides[1].stride * self.depth

    def around(self, k: Kernel, x: View) -> View:
        down, across = self.slides
        return padded(k, x, Span(-down.before, down.padded), Span(-across.before, self.width))

    def windows(self, image: View) -> View:
        """``(place, i, run)``: the rows of a window that starts at any float."""
        runs = image.reshape(-1).windows(0, self.run)
        return runs.windows(0, self.slides[0].window, dilation=self.width * self.depth)


class Winners(NamedTuple):
    """One filter's gradients that are not 0, and where each one's window starts in an image."""

    gradients: View
    places: View
    size: Value

    def visit(self, k: Kernel, image: View) -> Iterator[tuple[Value, View]]:
        for i in k.range(len(self.places), until=self.size):
            yield self.gradients[i].load(), image[self.places[i].load()]


def gradients(
    k: Kernel,
    saved: dict[str, View],
    dy: View,
    slides: Slides,
    pool: Slides,
    ending: Ending,
    grads: dict[str, View],
) -> None:
    x, w, dx, db = saved["x"], saved["w"], grads.get("x"), grads.get("b")
    frame, filters = Frame.of(k, slides, x.shape[-1]), w.shape[-1]
    if dx:
        turned = k.shared(*_by_filter(w).shape)
        for _ in k.parallel(1):
            copy(k, turned, _by_filter(w))
    count = min(len(x), ITEMS)
    dw_parts, db_parts = k.shared(count, filters, len(w), frame.run), db and parts_of(k, db, len(x))
    for (part,) in k.parallel(count):
        fill(k, dw_parts[part])
        for n in k.share(part, count, len(x)):
            image, passed = frame.around(k, x[Span(n, 1)]), k.scratch(*dy.shape[1:])
            ending.undo(k, saved["y"][n], dy[n], passed, db_parts and db_parts[n])
            places = _places(k, saved["winners"][n], pool, frame.steps)
            if dx:
                fill(k, changes := k.scratch(*image.shape))
            for f in k.range(filters):
                winners = _listed(k, passed[..., f], places[..., f])
                _gather(k, winners, frame.windows(image), dw_parts[part, f])
                if dx:
                    _scatter(k, winners, turned[f], frame.windows(changes))
            if dx:
                copy(k, dx[Span(n, 1)], inside(changes, slides))
    add_parts(k, db_parts, db)
    for (i,) in k.parallel(len(w)):
        total(k, sums := k.scratch(filters, frame.run), dw_parts[:, :, i])
        to = grads["w"][i].rows
        copy(k, to, sums[:, : len(to)].transpose())


def _by_filter(w: View) -> View:
    return w.reshape(len(w), -1, w.shape[-1]).transpose(2, 0, 1)


def _places(k: Kernel, winners: View, pool: Slides, steps: tuple[int, int]) -> View:
    """Where each winner's window starts, if it moves by `steps` for an output's row and column."""
    (down, across), places = pool, k.scratch(*winners.shape, kind=INT)
    for y, x, span in k.vectors(*winners.shape):
        corner = k.index(y * (down.stride * steps[0]) + x * (across.stride * steps[1]))
        winner = winners[y, x, span].load()
        offset = winner % down.window * steps[0] + winner // down.window * steps[1]
        places[y, x, span].store(offset + corner.narrowed())
    return places


def _listed(k: Kernel, gradients: View, places: View) -> Winners:
    size, count = gradients.layout.size, Variable(k.index(0))
    kept = k.scratch(size), k.scratch(size, kind=INT)
    for x, y in k.each(*gradients.shape[::-1]):
        kept[0][count.value].store(gradient := gradients[y, x].load())
        kept[1][count.value].store(places[y, x].load())
        count.value += gradient.compare("!=", 0, if_nan=True).select(k.index(1), 0)
    return Winners(*kept, count.value)


def _handfuls(k: Kernel, height: int, length: int) -> list[list[tuple[int, Span]]]:
    """The vectors of a window, as many at a time as there are registers for."""
    vectors = [(i, span) for i in range(height) for span in Span(0, length).cut(k.lanes)]
    size = math.ceil(len(vectors) / math.ceil(len(vectors) / (k.machine.registers - 2)))
    return [vectors[i : i + size] for i in range(0, len(vectors), size)]


def _gather(k: Kernel, winners: Winners, image: View, dw: View) -> None:
    for vectors in _handfuls(k, *dw.shape):
        sums = [Variable(dw[where].load()) for where in vectors]
        for gradient, window in winners.visit(k, image):
            for where, so_far in zip(vectors, sums, strict=True):
                so_far.value += gradient * window[where].load()
        for where, so_far in zip(vectors, sums, strict=True):
            dw[where].store(so_far.value)


def _scatter(k: Kernel, winners: Winners, w: View, changes: View) -> None:
    for vectors in _handfuls(k, *w.shape):
        weights = [w[where].load() for where in vectors]
        for gradient, window in winners.visit(k, changes):
            for where, weight in zip(vectors, weights, strict=True):
                window[where].add(gradient * weight)
