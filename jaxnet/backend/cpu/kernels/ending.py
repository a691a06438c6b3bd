"""The bias and the relu that end a layer, and their gradients."""

import math
from typing import NamedTuple

from jaxnet.backend.cpu.codegen import Kernel, Span, Value, Variable, View, total

BLOCK = 2**13
"""The floats in an item of a pass that does little arithmetic."""


class Ending(NamedTuple):
    bias: View | None = None
    relu: bool = False

    def __call__(self, z: Value, channels: Span) -> Value:
        z = z if self.bias is None else z + self.bias[channels].load()
        return z.compare(">", 0, if_nan=True).select(z, 0) if self.relu else z

    def passed(self, y: View, dy: View) -> Value:
        """The part of the gradient `dy` that gets back through the relu."""
        return (y.load() > 0).select(dy.load(), 0) if self.relu else dy.load()

    def undo(self, k: Kernel, y: View, dy: View, dz: View | None, db: View | None) -> None:
        """Writes the gradient before the bias, and its sum for each channel."""
        y, dy, dz = y.rows, dy.rows, dz and dz.rows
        for spans in k.strips(y.shape[1]):
            sums = [Variable(k.zeros(span)) for span in spans]
            for row in k.range(len(y)):
                for span, so_far in zip(spans, sums, strict=True):
                    so_far.value += (gradient := self.passed(y[row, span], dy[row, span]))
                    if dz is not None:
                        dz[row, span].store(gradient)
            for span, so_far in zip(spans, sums, strict=True):
                if db is not None:
                    db[span].store(so_far.value)

    def undo_all(self, k: Kernel, y: View, dy: View, db: View | None) -> View:
        """`undo` as a stage of its own, for any shape. It gives the gradient before the bias."""
        if not self.relu and db is None:
            return dy
        dz, depth = k.shared(*y.shape) if self.relu else dy, y.shape[-1]
        y, dy, flat = y.rows, dy.rows, dz.rows
        size = max(16, BLOCK // depth)
        count = math.ceil(len(y) / size)
        parts = db and parts_of(k, db, count)
        for (i,) in k.parallel(count):
            for rows in k.block(i, len(y), size):
                own = flat[rows] if self.relu else None
                self.undo(k, y[rows], dy[rows], own, parts and parts[i])
        add_parts(k, parts, db)
        return dz


def parts_of(k: Kernel, whole: View, count: int) -> View:
    """Room for `count` terms of a sum, which `add_parts` then puts in the `whole`."""
    return k.shared(count, *whole.shape) if count > 1 else whole.reshape(1, *whole.shape)


def add_parts(k: Kernel, parts: View | None, whole: View | None) -> None:
    if parts is not None and whole is not None and len(parts) > 1:
        parts, whole = parts.reshape(len(parts), -1), whole.reshape(-1)
        for span in k.parallel_blocks(len(whole), 1024):
            total(k, whole[span], parts[:, span])
