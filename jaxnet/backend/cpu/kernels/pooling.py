"""Max pooling. A "winner" counts down each column of the window in turn, as ties are settled."""

import itertools
import math
from collections.abc import Iterable, Iterator

from jaxnet.backend.cpu.codegen import FLOAT, INT, Index, Kernel, Span, Value, Variable, View, fill
from jaxnet.backend.cpu.kernels.ending import Ending, add_parts, parts_of
from jaxnet.layers import Slide, Slides


def unpooled(height: int, width: int) -> Slides:
    """The pool that changes nothing."""
    return Slide(height, 1), Slide(width, 1)


def pool_rows(
    k: Kernel,
    image: View,
    top: Index,
    rows: Iterable[Index],
    slides: Slides,
    ending: Ending,
    y: View,
    winners: View | None,
) -> None:
    """Some `rows` of one pooled image, `y`. The `image` that they come from starts at row `top`."""
    for row in rows:
        for column, span in k.vectors(*y.shape[1:]):
            best = Variable(k.constant(-math.inf, FLOAT, span.size))
            winner = Variable(k.constant(0, INT, span.size))
            for number, down, across in _window(k, slides, row, column):
                value = image[down - top, across, span].load()
                if isinstance(number, int) and not number:
                    best.value = value
                    continue
                is_number = best.value.compare("==", best.value)  # The first NaN wins.
                wins = value.compare(">", best.value, if_nan=True) & is_number
                best.value = wins.select(value, best.value)
                winner.value = wins.select(_lanes(k, number, span), winner.value)
            y[row, column, span].store(ending(best.value, span))
            if winners is not None:
                winners[row, column, span].store(winner.value)


def spread(k: Kernel, dy: View, winners: View, slides: Slides, dx: View) -> None:
    """Gives the gradient of one pooled image to the winners in `dx`, and 0 to the rest."""
    is_tiled = all(s.stride == s.window and s.reach(s.stops) >= s.before + s.length for s in slides)
    if not is_tiled:
        fill(k, dx)
    for row, column, span in k.vectors(*dy.shape):
        gradient, winner = dy[row, column, span].load(), winners[row, column, span].load()
        for number, down, across in _window(k, slides, row, column):
            share = winner.compare("==", _lanes(k, number, span)).select(gradient, 0)
            to = dx[down, across, span]
            (to.store if is_tiled else to.add)(share)


def unpool(
    k: Kernel, y: View, dy: View, winners: View, slides: Slides, ending: Ending, db: View | None
) -> View:
    """The gradient of a batch before its pool, bias and relu. The bias's goes in `db`."""
    dz = k.shared(len(y), *(slide.length for slide in slides), y.shape[-1])
    parts = db and parts_of(k, db, len(y))
    for (n,) in k.parallel(len(y)):
        passed = k.scratch(*y.shape[1:])
        ending.undo(k, y[n], dy[n], passed, parts and parts[n])
        spread(k, passed, winners[n], slides, dz[n])
    add_parts(k, parts, db)
    return dz


def _window(k: Kernel, slides: Slides, row: Index, column: Index) -> Iterator[tuple[Index, ...]]:
    """The number, row and column of each place in one window, except in the padding."""
    down, across = slides
    shape = across.window, down.window
    for j, i in itertools.product(*map(range, shape)) if math.prod(shape) <= 9 else k.each(*shape):
        y, x = row * down.stride - down.before + i, column * across.stride - across.before + j
        with k.when(_is_inside(k, down, y)), k.when(_is_inside(k, across, x)):
            yield j * down.window + i, y, x


def _is_inside(k: Kernel, slide: Slide, place: Index) -> Value | bool:
    return k.within(k.index(place), slide.length) if slide.before or slide.after else True


def _lanes(k: Kernel, number: Index, span: Span) -> Value:
    return k.index(number).narrowed().spread(span.size)
