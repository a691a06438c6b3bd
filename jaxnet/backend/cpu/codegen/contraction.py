"""The one loop nest that multiplies: a dense layer, a convolution and all their gradients."""

import functools
import itertools
import math

from jaxnet.backend.cpu.codegen.axes import Axis, along, at_least, merged, named
from jaxnet.backend.cpu.codegen.builder import Span, Variable
from jaxnet.backend.cpu.codegen.copying import copy
from jaxnet.backend.cpu.codegen.kernel import Kernel
from jaxnet.backend.cpu.codegen.view import View

WIDE, REUSED = 64, 16
"""Rows of `b` that are longer than this crowd the cache, so are copied if used so many times."""


def contract(k: Kernel, spec: str, a: View, b: View, out: View, add: bool = False) -> None:
    """Sets `out` to ``einsum(spec, a, b)``, or adds that to it.

    Vectors lie along the last axis of `out`. An axis of `b` and `out` is looped over first, so
    with `add` the views of `out` along it may overlap.
    """
    *inputs, result = names = spec.replace("->", ",").split(",")
    axes = named(names, a, b, out)
    kept = merged([axes[name] for name in result])
    columns = kept.pop() if kept and kept[-1].strides[2] == 1 else Axis(1, (0, 0, 0))
    outer = [axis for axis in kept if axis.strides[1]]
    rows = at_least(2, [axis for axis in kept if not axis.strides[1]], 3)
    sums = at_least(1, merged([axes[name] for name in inputs[0] if name not in result]), 3)
    a, b, out = along([*outer, *rows, *sums, columns], a, b, out)
    b, out = b[*[slice(None)] * len(outer), *[0] * len(rows)], out[..., *[0] * len(sums), :]

    each_lane = bool(columns.strides[0])
    vectors = math.ceil(columns.size / k.lanes)
    tile = _best_tile(rows[-2].size, rows[-1].size, vectors, k.machine.registers - each_lane)
    is_reused = math.prod(axis.size for axis in rows) >= REUSED
    packs = columns.strides[1] > 1 or (columns.strides[1] and is_reused and columns.size > WIDE)
    for place in k.each(*(axis.size for axis in outer)):
        for span in k.blocks(columns.size, tile[2] * k.lanes):
            left, right, to = (view[*place, ..., span] for view in (a, b, out))
            if packs:
                copy(k, panel := k.scratch(*right.shape), right)
                right = panel
            for row in k.each(*(axis.size for axis in rows[:-2])):
                for down in k.blocks(rows[-2].size, tile[0]):
                    for across in k.blocks(rows[-1].size, tile[1]):
                        _tile(k, left[*row, down, across], right, to[*row, down, across], add)


def _tile(k: Kernel, a: View, b: View, out: View, add: bool) -> None:
    """A part of `out` that stays in registers while the sums run."""
    (height, length, width), (*outer, inner, _) = out.shape, b.shape
    spans = Span(0, width).cut(k.lanes)
    cells = list(itertools.product(range(height), range(length)))
    totals = {(*cell, span): Variable(k.zeros(span)) for cell in cells for span in spans}
    unrolled = inner if inner <= 5 else 1 + (inner % 2 == 0)
    for place in k.each(*outer):
        for steps in k.blocks(inner, unrolled):
            left, right = a[:, :, *place, steps], b[*place, steps]
            for step in range(steps.size):
                vectors = [right[step, span].load() for span in spans]
                for y, x in cells:
                    shared = None if a.strides[-1] else left[y, x, step, 0].load()
                    for span, vector in zip(spans, vectors, strict=True):
                        factor = shared or left[y, x, step, span].load()
                        totals[y, x, span].value += factor * vector
                k.ir.fence("acq_rel", "singlethread")  # Or LLVM keeps shared loads, and spills.
    for where, total in totals.items():
        (out[where].add if add else out[where].store)(total.value)


@functools.cache
def _best_tile(height: int, length: int, vectors: int, registers: int) -> tuple[int, int, int]:
    """The one with the fewest cycles, if each starts two products and two loads."""

    def cycles(tile: tuple[int, int, int]) -> float:
        pieces = (
            [(block, size // block), (size % block, size % block > 0)]
            for size, block in zip((height, length, vectors), tile, strict=True)
        )
        return sum(
            # A product takes four cycles, and a load that could wait for the cache a little.
            p * q * r * (max(y * x * v / 2, (y * x + v) / 2, 4) + 0.15 * (y * x + v))
            for (y, p), (x, q), (v, r) in itertools.product(*pieces)
        )

    tiles = (
        (y, x, v)
        for v in range(1, min(vectors, registers) + 1)
        for y in range(1, min(height, registers // v) + 1)
        for x in range(1, min(length, registers // (v * y)) + 1)
        if y * x * v + v < registers
    )
    return min(tiles, key=cycles)
