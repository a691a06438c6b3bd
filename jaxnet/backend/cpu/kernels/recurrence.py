"""A recurrence. Each thread takes a few rows of the batch through all their steps.

What a step "kept" is what `Recurrence.step` gives besides the output.
"""

import math
from collections.abc import Iterator

from jaxnet.backend.cpu.codegen import Kernel, Span, Value, View, contract, copy, fill
from jaxnet.backend.cpu.codegen.functions import sigmoid, tanh
from jaxnet.backend.cpu.kernels import dense
from jaxnet.backend.cpu.kernels.ending import Ending

ROWS = 8
"""So many share each load of a weight."""

Values = list[Value]


class Gru:
    """Besides the output, nothing passes from step to step."""

    @staticmethod
    def forward(x: Values, z: Values, h: Value, carried: Value) -> Values:
        """From what the input and the last output `h` add to each gate, to the step's results."""
        reset, keep = sigmoid(x[0] + z[0]), sigmoid(x[1] + z[1])
        new = tanh(x[2] + reset * z[2])
        return [new + keep * (h - new), reset, keep, new, z[2]]

    @staticmethod
    def backward(
        kept: Values, before: Value, dh: Value, carried: Value
    ) -> tuple[Values, Values, Value]:
        """The gradients of `x` and of `z`, and what the step before gets by another way."""
        (reset, keep, new, recalled), dh = kept, dh + carried
        d_new = dh * (1 - keep) * (1 - new * new)
        gates = [d_new * recalled * reset * (1 - reset), dh * (before - new) * keep * (1 - keep)]
        return [*gates, d_new], [*gates, d_new * reset], dh * keep


class Lstm:
    """The cell passes from step to step."""

    @staticmethod
    def forward(x: Values, z: Values, h: Value, carried: Value) -> Values:
        enter, keep, leave = (sigmoid(x[i] + z[i]) for i in (0, 1, 3))
        new = tanh(x[2] + z[2])
        cell = keep * carried + enter * new
        return [leave * tanh(cell), cell, enter, keep, new, leave]

    @staticmethod
    def backward(
        kept: Values, before: Value, dh: Value, carried: Value
    ) -> tuple[Values, Values, Value]:
        cell, enter, keep, new, leave = kept
        shown = tanh(cell)
        d_cell = carried + dh * leave * (1 - shown * shown)
        gates = [
            d_cell * new * enter * (1 - enter),
            d_cell * before * keep * (1 - keep),
            d_cell * enter * (1 - new * new),
            dh * shown * leave * (1 - leave),
        ]
        return gates, gates, d_cell * keep


Cell = type[Gru] | type[Lstm]


def recur(k: Kernel, cell: Cell, arrays: dict[str, View]) -> None:
    y, kept, bias = arrays["y"], arrays.get("kept"), arrays.get("c")
    batch, steps, size = y.shape
    x, u = arrays["x"].reshape(batch, steps, -1, size), _panels(k, arrays["u"])
    for rows in _rows(k, batch):
        z = k.scratch(rows.size, *x.shape[2:])
        fill(k, state := k.scratch(2, rows.size, size))
        for t in k.range(steps):
            _multiply(k, state[0], u, z.reshape(rows.size, -1))
            for i, span in k.vectors(rows.size, size):
                here = rows.start + i, t
                recalled = _loaded(z[i, :, span])
                if bias:
                    recalled[2] += bias[span].load()
                results = cell.forward(
                    _loaded(x[*here, :, span]), recalled, *_loaded(state[:, i, span])
                )
                y[*here, span].store(results[0])
                _store(state[:, i, span], results[:2])
                if kept:
                    _store(kept[*here, :, span], results[1:])


def gradients(
    k: Kernel, cell: Cell, saved: dict[str, View], dy: View, grads: dict[str, View]
) -> None:
    y, kept, (batch, steps, size) = saved["y"], saved["kept"], dy.shape
    dx = (grads.get("x") or k.shared(*saved["x"].shape)).reshape(batch, steps, -1, size)
    dz = k.shared(*dx.shape) if cell is Gru else dx
    u, earlier = _panels(k, saved["u"].transpose()), k.shared(*y.shape)
    for rows in _rows(k, batch):
        fill(k, earlier[rows, 0])
        copy(k, earlier[rows, 1:], y[rows, :-1])
        fill(k, state := k.scratch(2, rows.size, size))
        for turn in k.range(steps):
            t = k.index(steps - 1) - turn
            for i, span in k.vectors(rows.size, size):
                here, (dh, carried) = (rows.start + i, t), _loaded(state[:, i, span])
                if cell is Gru:
                    before = earlier[*here, span].load()
                else:
                    before = (t > 0).select(
                        kept[here[0], (t > 0).select(t - 1, 0), 0, span].load(), 0
                    )
                dh += dy[*here, span].load()
                *gates, carried = cell.backward(_loaded(kept[*here, :, span]), before, dh, carried)
                for to, values in dict(zip((dx, dz), gates, strict=True)).items():
                    _store(to[*here, :, span], values)
                state[1, i, span].store(carried)
            _multiply(k, dz[rows, t].reshape(rows.size, -1), u, state[0])
    if "u" in grads:
        dense.weight_gradient(k, earlier.rows, dz.reshape(batch * steps, -1), grads["u"])
    if "c" in grads:
        Ending().undo_all(k, dz[:, :, 2], dz[:, :, 2], grads["c"])


def _rows(k: Kernel, batch: int) -> Iterator[Span]:
    return k.parallel_blocks(batch, min(ROWS, math.ceil(batch / 2)))


def _panels(k: Kernel, u: View) -> View:
    """``(panel, rows, width)``: a copy of `u`, cut so that each step reads it in order."""
    width = 2 * k.lanes if u.shape[1] % (2 * k.lanes) == 0 else u.shape[1]
    source = u.reshape(len(u), -1, width).transpose(1, 0, 2)
    panels = k.shared(*source.shape)
    for (i,) in k.parallel(len(panels)):
        copy(k, panels[i], source[i])
    return panels


def _multiply(k: Kernel, a: View, panels: View, out: View) -> None:
    contract(k, "mk,pkn->pmn", a, panels, out.reshape(len(a), len(panels), -1).transpose(1, 0, 2))


def _loaded(rows: View) -> Values:
    return [rows[i].load() for i in range(len(rows))]


def _store(rows: View, values: Values) -> None:
    for i, value in enumerate(values):
        rows[i].store(value)
