"""Checked rows, in memory or from a source, and the one reader that makes batches of them."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxnet.backend import float_type, take
from jaxnet.data import sources
from jaxnet.data.checks import as_sample_weights
from jaxnet.data.inputs import Inputs
from jaxnet.data.task import Task
from jaxnet.errors import DataError, located
from jaxnet.layers import Each, Targets

CHUNK_BYTES, CHUNK_STEPS = 2**23, 1024
SAMPLE_ROWS, SAMPLE_VALUES = 4096, 2**24


class Batches(NamedTuple):
    """Arrays of shape ``(steps, batch, ...)``. Padding rows have weight 0."""

    x: Any
    y: Targets
    weights: Any


@dataclass(frozen=True)
class Dataset:
    """Some `rows` of the user's arrays, which are checked but neither copied nor changed.

    With a `seed`, each epoch takes them in a new order. If some of the user's rows were left out
    of `x`, the `numbers` say which remain.
    """

    x: Any
    y: Targets
    weights: np.ndarray
    rows: np.ndarray
    seed: int | None = None
    numbers: np.ndarray | None = None

    @classmethod
    def of(
        cls, inputs: Inputs, task: Task, x: Any, y: Any, weights: Any, any_width: bool = False
    ) -> Self:
        """Checks what a user gave."""
        x, y, weights, numbers = inputs.labelled(x, y, weights, task)
        y, weights = task.check_beside(x, y, any_width), as_sample_weights(weights, len(x))
        return cls(x, y, weights, np.arange(len(x)), numbers=numbers)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """A copy of the rows of `parts`."""
        arrays = [take((part.x, part.y, part.weights), part.rows) for part in parts]
        x, y, weights = jax.tree.map(lambda *a: np.concatenate(a) if a[1:] else a[0], *arrays)
        return cls(x, y, weights, np.arange(len(x)))

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def sample(self) -> Dataset:
        return self

    def only(self, rows: np.ndarray) -> Self:
        return replace(self, rows=rows)

    def parts(self, epoch: int) -> Iterator[Dataset]:
        if self.seed is None:
            yield self
        else:
            yield self.only(np.random.default_rng([self.seed, epoch]).permutation(self.rows))

    def weighted(self, by_class: np.ndarray | None) -> Self:
        """Applies class weights, drops rows of weight 0, and scales the rest to a mean of 1."""
        data = self.by_class(by_class)
        weights, rows = data.weights, self.rows[data.weights[self.rows] > 0]
        if not len(rows):
            raise DataError("every row has a weight of zero.")
        return replace(data, weights=weights / weights[rows].mean(), rows=rows)

    def by_class(self, factors: np.ndarray | None) -> Self:
        """With the weight of each row, or of each position, multiplied by its class's."""
        if factors is None:
            return self
        y, weights = self.y if isinstance(self.y, Each) else (self.y, self.weights)
        weights = weights * (y @ factors if y.ndim > weights.ndim else factors[y])
        is_each = isinstance(self.y, Each)
        return replace(self, y=Each(y, weights)) if is_each else replace(self, weights=weights)

    def alike(self, inputs: Inputs, task: Task) -> Self:
        """In a form that other batches of the same source have too."""
        return replace(self, x=inputs.alike(self.x), y=task.alike(self.y))

    def capacity(self, batch_size: int) -> int:
        """The most steps in a chunk. It ignores the number of rows, so they share compilations."""
        row_size = sum(array[0].size for array in jax.tree.leaves((self.x, self.y)))
        return min(CHUNK_STEPS, max(1, CHUNK_BYTES // (4 * row_size * batch_size)))

    def batches(self, inputs: Inputs, task: Task, size: int, shape: tuple[int, int]) -> Batches:
        """The rows, `size` to a step, in new ``(steps, batch)`` arrays of that `shape`.

        Steps past the rows are unset.
        """
        used = -(-self.count // size), shape[1]
        slots, shares = np.full(used, self.rows[-1]), np.zeros(used, float_type())
        slots[:, :size].flat[: self.count] = self.rows
        shares[:, :size].flat[: self.count] = self.weights[self.rows]
        padded = slots.ravel()

        def stack(array: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
            stacked = _aligned((*shape, *array.shape[1:]), array.dtype)
            filled = stacked.reshape(-1, *array.shape[1:])[: len(padded)]
            if rows is None:
                filled[:] = array
            else:
                array.take(rows, axis=0, out=filled, mode="clip")  # Other modes copy twice.
            return stacked

        # `take` would first copy all of an array that has gaps.
        is_whole = isinstance(self.x, np.ndarray) and self.x.flags.c_contiguous
        if is_whole and inputs.cast(first := self.x[:1]) is first:
            x = stack(self.x, padded)
        else:
            x = jax.tree.map(stack, inputs.cast(self.x[padded]))
        return Batches(x, *jax.tree.map(stack, (task.cast(take(self.y, padded)), shares.ravel())))


@dataclass(frozen=True)
class Stream:
    """Rows that arrive from a `source`, and are never all in memory. `check` takes each batch."""

    source: Any
    check: Callable[[Any, Any, Any], Dataset]
    by_class: np.ndarray | None = None

    count = None

    @functools.cached_property
    def first_batch(self) -> Dataset:
        return self.check(*sources.first_batch(self.source))

    @functools.cached_property
    def sample(self) -> Dataset:
        """The first rows, to measure."""
        size = min(SAMPLE_ROWS, 1 + SAMPLE_VALUES // self.first_batch.x[0].size)
        return next(read(self, lambda: size), self.first_batch)

    def weighted(self, by_class: np.ndarray | None) -> Self:
        return replace(self, by_class=by_class)

    def parts(self, epoch: int) -> Iterator[Dataset]:
        """Copies, as a loader may reuse its memory."""
        first = self.first_batch.x
        for number, batch in enumerate(sources.batches(self.source, epoch)):
            with located(f"batch {number}"):
                part = self.check(*sources.unpack(batch))
                if (part.x.dtype.kind, part.x.shape[1:]) != (first.dtype.kind, first.shape[1:]):
                    raise DataError(
                        f"x is {part.x.dtype} {part.x.shape}, but was {first.dtype} {first.shape}."
                    )
            part = part.by_class(self.by_class)
            yield Dataset.joined([part.only(np.flatnonzero(part.weights))])


Rows = Dataset | Stream


def read(data: Rows, size: Callable[[], int], epoch: int = 1, done: int = 0) -> Iterator[Dataset]:
    """An epoch's rows after the first `done`, ``size()`` at a time, however they arrive."""
    held: list[Dataset] = []
    room = size()
    for part in data.parts(epoch):
        rows, done = part.rows[done:], max(0, done - part.count)
        while len(rows):
            held.append(part.only(rows[:room]))
            rows, room = rows[room:], room - held[-1].count
            if not room:
                yield Dataset.joined(held) if held[1:] else held[0]
                held, room = [], size()
    if held:
        yield Dataset.joined(held) if held[1:] else held[0]


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    """An unset array on a 64-byte boundary, which XLA's CPU backend takes without copying."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
