"""Sequences of unequal lengths in a graph, whose number of steps is known only when it runs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnet.formats.onnx.graph import Value, onnx

ALL_STEPS = -1


def lengths_input(x: Value, most: int) -> tuple[Value, Value]:
    """The input "lengths", which may be left out; and from it, each row's checked length."""
    g, whole = x.graph, whole_lengths(x)
    given = Value(g, "lengths", np.dtype(np.int64), ("rows",))
    g.constants.append(onnx.numpy_helper.from_array(np.array([ALL_STEPS], np.int64), given.name))
    lengths = g("Where", g("Equal", given, ALL_STEPS), whole, given)
    limit = g("Squeeze", steps_of(x).clip(None, most))
    rule = f"each length must be from 1 to the steps of x, and at most {most}"
    return given, g.checked(lengths - 1, limit, rule) + 1


def steps_of(x: Value) -> Value:
    """``(1,)``: the size of the second axis."""
    return x.graph("Shape", x, start=1, end=2, dtype=np.int64)


def whole_lengths(x: Value) -> Value:
    return x.graph("Expand", steps_of(x), x.graph("Shape", x, end=1, dtype=np.int64))


def step_numbers(x: Value) -> Value:
    return x.graph("Range", 0, x.graph("Squeeze", steps_of(x)), 1)


def real_steps(x: Value, lengths: Value) -> Value:
    """``(batch, steps)``: whether each step lies before its sequence's end."""
    return lengths.reshape(1) > step_numbers(x)


def filled(x: Value, lengths: Value | None, blank: Any = 0, rank: int = 3) -> Value:
    """`x`, with `blank` past the end of each sequence. Token ids have `rank` 2."""
    if lengths is None:
        return x
    real = real_steps(x, lengths).reshape(0, *[1] * (rank - 2))
    return x.graph("Where", real, x, blank if isinstance(blank, Value) else x.dtype.type(blank))


def padded(x: Value, before: int, after: Value, blank: float = 0, rank: int = 3) -> Value:
    """`x`, with so many more steps at each end; or fewer, if the number is negative."""
    starts, ends = np.eye(2 * rank, dtype=int)[[1, rank + 1]]
    return x.graph("Pad", x, after * ends + before * starts, x.dtype.type(blank))


def resized(x: Value, steps: Value | int, rank: int = 3) -> Value:
    """`x`, cut or filled up with zeros to so many `steps`."""
    return padded(x, 0, steps - steps_of(x), rank=rank)


def mean_of_real(mean: Callable[[Value], Value], x: Value, lengths: Value | None) -> Value:
    """A `mean` over steps that are 0 past the ends, divided by the share of them that is real."""
    if lengths is None:
        return mean(x)
    share = mean(real_steps(x, lengths).astype(x.dtype).reshape(0, 1))
    return mean(x) / x.graph("Where", share > 0, share, 1.0)
