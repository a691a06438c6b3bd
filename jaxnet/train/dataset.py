"""The rows to train on and to validate with, and the batches gathered from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxnet.blocks import float_type, take
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Targets
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing
from jaxnet.targets import as_sample_weights, as_targets, has_labels

CHUNK_BYTES = 2**23
CHUNK_STEPS = 1024


class Batches(NamedTuple):
    """Arrays of shape ``(steps, batch, ...)``. Padding rows have weight 0."""

    x: Any
    y: Targets
    weights: Any


@dataclass(frozen=True)
class Dataset:
    """Some `rows` of the user's arrays, which are checked but neither copied nor changed.

    With a `seed`, each epoch takes them in a new order.
    """

    x: np.ndarray
    y: Targets
    weights: np.ndarray
    rows: np.ndarray
    seed: int | None = None

    @classmethod
    def check(
        cls, net: Net, steps: Preprocessing, own_loss: bool, x: Any, y: Any, weights: Any = None
    ) -> Self:
        x = steps.check_whole(x, net.in_shape)
        y = as_targets(net.loss_layer, y, len(x), steps.classes, any_width=own_loss)
        return cls(x, y, as_sample_weights(weights, len(x)), np.arange(len(x)))

    @property
    def sample(self) -> "Dataset":
        return self

    def reader(self, epoch: int = 1, done: int = 0) -> Callable[[int], "Dataset"]:
        """A function that gives up to so many more of an epoch's rows, after the first `done`."""
        order = self.rows
        if self.seed is not None:
            order = np.random.default_rng([self.seed, epoch]).permutation(order)

        def read(count: int) -> Dataset:
            nonlocal done
            done += count
            return replace(self, rows=order[done - count : done])

        return read

    def weighted(self, by_class: np.ndarray | None) -> Self:
        """Applies class weights, drops rows of weight 0, and scales the rest to a mean of 1."""
        weights = self.weights if by_class is None else self.weights * by_class[self.y]
        rows = self.rows[weights[self.rows] > 0]
        if not len(rows):
            raise DataError("every row has a weight of zero.")
        return replace(self, weights=weights / weights[rows].mean(), rows=rows)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """Holds out a random `fraction`, the same of each class. No class is held out whole."""
        rows = np.random.default_rng([seed, 0]).permutation(self.rows[self.weights[self.rows] > 0])
        labels = self.y[rows] if has_labels(self.y) else np.zeros(len(rows), int)
        counts = np.bincount(labels)
        order = np.argsort(labels, kind="stable")
        rank = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        size = counts[labels[order]]
        # Each row's place within its class, from 0 to 1. The earliest of all are held out.
        place = np.where(rank < size - 1, (rank + 0.5) / size, np.inf)
        held = min(max(1, round(fraction * len(rows))), int(np.isfinite(place).sum()))
        if not held:
            raise DefError(f"{len(rows)} rows are too few to hold any out for validation.")
        rows = rows[order][np.argsort(place, kind="stable")]
        return replace(self, rows=np.sort(rows[held:])), replace(self, rows=np.sort(rows[:held]))

    def capacity(self, batch_size: int) -> int:
        """The most steps in a chunk. It ignores the number of rows, so they share compilations."""
        row_size = sum(array[0].size for array in jax.tree.leaves((self.x, self.y)))
        return min(CHUNK_STEPS, max(1, CHUNK_BYTES // (4 * row_size * batch_size)))

    def gather(self, steps: Preprocessing, batch_size: int, width: int) -> Batches:
        """The rows as batches, each padded to `width`, in new arrays of full `capacity`.

        Steps past the rows are unset. uint8 inputs are left for the step to scale.
        """
        count = -(-len(self.rows) // batch_size)
        slots, shares = np.full((count, width), self.rows[-1]), np.zeros((count, width))
        slots[:, :batch_size].flat[: len(self.rows)] = self.rows
        shares[:, :batch_size].flat[: len(self.rows)] = self.weights[self.rows]
        padded, weights = slots.ravel(), shares.ravel().astype(float_type())
        # `take` is the faster, but would first copy all of an array that has gaps.
        x = self.x.take(padded, axis=0) if self.x.flags.c_contiguous else self.x[padded]
        y = steps.targets(take(self.y, padded))

        def stack(array: np.ndarray) -> np.ndarray:
            stacked = _aligned((self.capacity(batch_size), width, *array.shape[1:]), array.dtype)
            stacked.reshape(-1, *array.shape[1:])[: len(array)] = array
            return stacked

        batches = Batches(x if x.dtype == np.uint8 else steps.inputs(x), y, weights)
        stacked: Batches = jax.tree.map(stack, batches)
        return stacked


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    """An unset array on a 64-byte boundary, which XLA's CPU backend takes without copying."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
