"""Filling, copying, transposing and adding up whole views."""

from collections.abc import Iterator
from typing import Any

from jaxnet.backend.cpu.codegen.axes import simplified
from jaxnet.backend.cpu.codegen.builder import Value, Variable
from jaxnet.backend.cpu.codegen.kernel import Kernel
from jaxnet.backend.cpu.codegen.view import View


def fill(k: Kernel, view: View, number: float = 0) -> None:
    if view.layout.size:
        (view,) = simplified(view)
        for place in _runs(k, view.shape):
            view[place].store(number)


def copy(k: Kernel, to: View, source: View) -> None:
    if not to.layout.size:
        return
    to, source = simplified(to, source)
    *outer, last = range(len(to.shape))
    runs = [axis for axis in outer if source.strides[axis] == 1]
    if not runs:
        for place in _runs(k, to.shape):
            to[place].store(source[place].load())
        return
    order = *(axis for axis in outer if axis != runs[0]), runs[0], last
    to, source, side = to.transpose(*order), source.transpose(*order), min(8, k.lanes)
    for place in k.each(*to.shape[:-2]):
        for columns in k.blocks(to.shape[-1], side):
            for rows in k.blocks(to.shape[-2], side):
                block = source[*place, rows, columns]
                turned = _transposed([block[:, i].load() for i in range(columns.size)], side)
                for i, row in enumerate(turned):
                    to[*place, rows, columns][i].store(row)


def _runs(k: Kernel, shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    for place in k.each(*shape[:-1]):
        for spans in k.strips(shape[-1]):
            yield from ((*place, span) for span in spans)


def _transposed(rows: list[Value], side: int) -> list[Value]:
    """Swaps the corners of ever larger blocks, in a square with a `side` that is a power of 2."""
    height, width = len(rows), rows[0].width
    square = [rows[i % height].shuffled([j % width for j in range(side)]) for i in range(side)]
    for step in (1 << power for power in range(side.bit_length() - 1)):
        for i in (i for i in range(side) if not i & step):
            upper, lower = square[i], square[i + step]
            firsts = [side + j - step if j & step else j for j in range(side)]
            square[i] = upper.shuffled(firsts, lower)
            square[i + step] = upper.shuffled([j + step for j in firsts], lower)
    return [row.shuffled(list(range(height))) for row in square[:width]]


def total(k: Kernel, to: View, parts: View) -> None:
    """Sets `to` to the sum of `parts` over their first axis, in order."""
    for place in k.vectors(*to.shape):
        so_far = Variable(parts[0][place].load())
        for i in k.range(len(parts) - 1):
            so_far.value += parts[i + 1][place].load()
        to[place].store(so_far.value)
