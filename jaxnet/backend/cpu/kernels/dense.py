"""Products of matrices. Where it can, each thread keeps to its own rows of the batch."""

import math

from jaxnet.backend.cpu.codegen import Kernel, Span, View, contract, copy, fill
from jaxnet.backend.cpu.kernels.bands import divisor, round_up
from jaxnet.backend.cpu.kernels.ending import Ending, add_parts, parts_of

ITEMS, SMALLEST_ITEM = 8, 2**17
"""How many pieces a product is cut into, if each still has so many multiplications."""

MOST_ROWS, MOST_DEPTH = 264, 320
"""The part of `a` that is worked on at a time, which should stay in the cache."""


def product(k: Kernel, a: View, b: View, out: View, ending: Ending = Ending()) -> None:  # noqa: B008
    """``out = ending(a @ b)``. The larger of `a` and `b` is cut, and the other read whole."""
    height, width = out.shape
    items = max(1, min(ITEMS, len(b) * out.layout.size // SMALLEST_ITEM))
    is_tall = height >= width or width <= 4 * k.lanes
    columns = width if is_tall else round_up(math.ceil(width / items), 2 * k.lanes)
    down = max(items if is_tall else 1, math.ceil(height / MOST_ROWS))
    rows = round_up(math.ceil(height / down), 6 if height > 6 * down else 1)
    if rows < height and b.strides[1] > 1:
        b, turned = k.shared(*b.shape), b
        for span in k.parallel_blocks(len(b), 32):
            copy(k, b[span], turned[span])
    for j, i in k.parallel(math.ceil(width / columns), math.ceil(height / rows)):
        for some in k.block(i, height, rows):
            for span in k.block(j, width, columns):
                _multiply(k, a[some], b[:, span], part := out[some, span])
                own = ending._replace(bias=ending.bias and ending.bias[span])
                for place in k.vectors(*part.shape) if any(own) else ():
                    part[place].store(own(part[place].load(), place[-1]))


def weight_gradient(k: Kernel, x: View, dy: View, dw: View) -> None:
    count = divisor(len(x), min(ITEMS, len(x) // 64))
    if count < 2 or len(x) < 2 * max(dw.shape):
        product(k, x.transpose(), dy, dw)
        return
    parts, size = parts_of(k, dw, count), len(x) // count
    for (i,) in k.parallel(count):
        rows = Span(i * size, size)
        _multiply(k, x[rows].transpose(), dy[rows], parts[i])
    add_parts(k, parts, dw)


def _multiply(k: Kernel, a: View, b: View, out: View) -> None:
    step = math.ceil(len(b) / math.ceil(len(b) / MOST_DEPTH))
    if step < len(b):
        fill(k, out)
    for span in k.blocks(len(b), step):
        contract(k, "mk,kn->mn", a[:, span], b[span], out, add=step < len(b))
