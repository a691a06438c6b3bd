"""A convolution with its pool, bias and relu, a band at a time; and its gradients."""

import math

from jaxnet.backend.cpu.codegen import Kernel, Span, View, copy, fill
from jaxnet.backend.cpu.kernels.bands import ITEMS, Bands, divisor, inside
from jaxnet.backend.cpu.kernels.direct import Direct
from jaxnet.backend.cpu.kernels.ending import Ending, add_parts, parts_of
from jaxnet.backend.cpu.kernels.pooling import pool_rows, unpooled
from jaxnet.backend.cpu.kernels.winograd import Winograd
from jaxnet.layers import Slide, Slides


def method_for(batch: int, slides: Slides, shape: tuple[int, ...]) -> Direct:
    """The cheaper, for filters of that `shape`: ``(i, j, c, g, f)``."""
    direct, winograd = Direct(slides, shape), Winograd(slides, shape)
    return winograd if winograd.applies and winograd.cost(batch) < direct.cost(batch) else direct


def convolve(
    k: Kernel,
    x: View,
    w: View,
    slides: Slides,
    pool: Slides,
    ending: Ending,
    y: View,
    winners: View | None,
) -> None:
    method = method_for(len(x), slides, w.shape)
    w, bands = method.prepare(k, w), Bands.of(len(x), pool, method.tile, method.positions)
    for images, band in k.parallel(*bands.shape):
        sums = k.scratch(bands.images, bands.height, bands.width, y.shape[-1])
        method.convolve(k, bands.read(k, x, images, band, slides), w, sums)
        for i in k.range(bands.images):
            n, first = images * bands.images + i, band * bands.rows
            rows = (first + row for row in k.range(bands.rows, until=y.shape[1] - first))
            pool_rows(k, sums[i], bands.top(band), rows, pool, ending, y[n], winners and winners[n])


def filter_gradient(k: Kernel, x: View, dy: View, slides: Slides, dw: View) -> None:
    """Threads take parts of the batch, or if there are too few of those, of the filters too."""
    method, whole = method_for(len(x), slides, dw.shape), unpooled(*dy.shape[1:3])
    bands = Bands.of(len(x), whole, method.tile, method.positions)
    items, tiles = math.prod(bands.shape), math.prod(dy.shape[:3]) // method.tile**2
    count = max(1, min(ITEMS, items, tiles // 128))
    *_, groups, filters = dw.shape
    block = divisor(filters, max(64, filters * count // ITEMS))
    block = block if groups == 1 and block % 16 == 0 else filters
    parts = parts_of(k, dw, count)
    for part, i in k.parallel(count, filters // block):
        own = parts[part, ..., Span(i * block, block)]
        some_dy = dy[..., Span(i * block, groups * block)]
        sums = method.start_gradient(k, own)
        for item in k.share(part, count, items):
            where = item // bands.shape[1], item % bands.shape[1]
            pieces = bands.read(k, x, *where, slides), bands.read(k, some_dy, *where, whole)
            method.add_gradient(k, *pieces, sums)
        method.end_gradient(k, sums, own)
    add_parts(k, parts, dw)


def input_gradient(k: Kernel, dy: View, w: View, slides: Slides, dx: View) -> None:
    """Without a stride, it is a convolution with the filters turned round."""
    turned = k.shared(*w.transpose(0, 1, 4, 3, 2).shape)
    for place in k.parallel(*w.shape[:2]):
        copy(k, turned[place], w[::-1, ::-1][place].transpose(2, 1, 0))
    down, across = slides
    if down.stride == across.stride == 1:
        back = _reversed(down), _reversed(across)
        convolve(k, dy, turned, back, unpooled(*dx.shape[1:3]), Ending(), dx, None)
        return
    images = divisor(len(dx), 48 // math.prod(dy.shape[1:3]))
    for (i,) in k.parallel(len(dx) // images):
        some = Span(i * images, images)
        fill(k, whole := k.scratch(images, down.padded, across.padded, dx.shape[-1]))
        Direct(slides, w.shape).scatter(k, dy[some], turned[::-1, ::-1], whole)
        copy(k, dx[some], inside(whole, slides))


def _reversed(slide: Slide) -> Slide:
    """From the output back to the input. A margin is negative if it saw only padding."""
    before, after = (slide.reach() - 1 - margin for margin in (slide.before, slide.after))
    return slide._replace(length=slide.stops, before=before, after=after)
