"""Rows that arrive in batches from a user's source, and are never all in memory."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnet import sources
from jaxnet.blocks import take
from jaxnet.errors import DataError, located
from jaxnet.train.dataset import Dataset

SAMPLE_ROWS, SAMPLE_VALUES = 4096, 2**24


@dataclass(frozen=True)
class Stream:
    """A `source` with the methods of a `Dataset`. `check` turns a batch's parts into one."""

    source: Any
    check: Callable[..., Dataset]

    @functools.cached_property
    def first_batch(self) -> Dataset:
        return self.check(*first_batch(self.source))

    @functools.cached_property
    def sample(self) -> Dataset:
        """The first rows, to measure."""
        return self.reader()(min(SAMPLE_ROWS, 1 + SAMPLE_VALUES // self.first_batch.x[0].size))

    def reader(self, epoch: int = 1, done: int = 0) -> Callable[[int], Dataset]:
        """As `Dataset.reader`. Rows keep the source's order, but not its division into batches."""
        arriving = self._arrays(epoch, done)
        held: list[tuple[Any, ...]] = []

        def read(count: int) -> Dataset:
            rows = sum(len(part[0]) for part in held)
            while rows < count and (part := next(arriving, None)):
                held.append(part)
                rows += len(part[0])
            joined = (
                held[0] if len(held) == 1 else jax.tree.map(lambda *a: np.concatenate(a), *held)
            )
            held[:] = [take(joined, slice(count, None))]
            return Dataset(joined[0], joined[1], joined[2], np.arange(min(rows, count)))

        return read

    def _arrays(self, epoch: int, skip: int) -> Iterator[tuple[Any, ...]]:
        """Copies, as a loader may reuse its memory."""
        first = self.first_batch.x
        for number, batch in enumerate(sources.batches(self.source, epoch)):
            with located(f"batch {number}"):
                part = self.check(*sources.unpack(batch))
                if (part.x.dtype.kind, part.x.shape[1:]) != (first.dtype.kind, first.shape[1:]):
                    raise DataError(
                        f"x is {part.x.dtype} {part.x.shape}, but was {first.dtype} {first.shape}."
                    )
            rows = np.flatnonzero(part.weights)
            yield take((part.x, part.y, part.weights), rows[skip:])
            skip = max(0, skip - len(rows))


def first_batch(source: Any) -> tuple[Any, Any, Any]:
    if isinstance(source, Iterator):
        raise DataError(
            "an iterator can be read only once, and training reads its data again and again. "
            "Pass the generator function itself, or the loader."
        )
    return sources.unpack(next(sources.batches(source)))
