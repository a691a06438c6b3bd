"""Batches in which only some positions count: sequences of unequal lengths, and their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DataError


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Padded:
    """Sequences of unequal lengths. Nets and models take it wherever they take a batch.

    Attributes:
        values: ``(batch, steps, depth)``, or ``(batch, steps)`` ids. What lies past the end of a
            sequence is never used.
        lengths: ``(batch,)``: the real steps of each, at least 1.
    """

    values: Any
    lengths: Any

    @classmethod
    def of(cls, sequences: Sequence[Any]) -> Self:
        """The `sequences`, filled up with zeros to the length of the longest."""
        if any(hasattr(one, "columns") for one in sequences):
            raise DataError("Padded holds no column names. Pass the list of DataFrames itself.")
        lengths, steps = np.array([*map(len, sequences)], np.int32), np.concatenate(sequences)
        values = np.zeros((len(lengths), lengths.max(), *steps.shape[1:]), steps.dtype)
        values[real_steps(lengths, values.shape[1])] = steps
        return cls(values, lengths)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def size(self) -> int:
        return int(self.values.size)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.values[rows], self.lengths[rows])


def unpadded(x: Any) -> tuple[Any, Any]:
    """A batch's values; and its lengths, or None if every step is real."""
    return (x.values, x.lengths) if isinstance(x, Padded) else (x, None)


def on_values(function: Callable[[Any], Any], x: Any) -> Any:
    """``function(x)``, for a batch that may be padded."""
    return Padded(function(x.values), x.lengths) if isinstance(x, Padded) else function(x)


def real_steps(lengths: Any, steps: int) -> Any:
    """``(batch, steps)``: whether each step lies before its sequence's end."""
    return lengths[:, None] > np.arange(steps)


def filled(x: Array, lengths: Array | None, blank: float = 0) -> Array:
    """`x`, with `blank` past the end of each sequence."""
    if lengths is None:
        return x
    return jnp.where(_lined_up(real_steps(lengths, x.shape[1]), x), x, blank)


def resized(x: Any, steps: int) -> Any:
    """`x`, cut or filled up with zeros to so many `steps`."""
    if x.shape[1] >= steps:
        return x[:, :steps]
    margins = [(0, 0), (0, steps - x.shape[1]), *[(0, 0)] * (x.ndim - 2)]
    return (np if isinstance(x, np.ndarray) else jnp).pad(x, margins)


def widened(x: Any, steps: int) -> Padded:
    """A batch of sequences, with room for so many `steps`."""
    values, lengths = unpadded(x)
    whole = np.full(len(values), values.shape[1], np.int32)
    return Padded(resized(values, steps), whole if lengths is None else lengths)


def centre(x: Any, shape: tuple[int, ...]) -> Any:
    """The middle of each image, as a view of `shape`. Other examples pass as they are."""
    if x.shape[1:] == shape:
        return x
    top, left = np.subtract(x.shape[1:3], shape[:2]) // 2
    return x[:, top : top + shape[0], left : left + shape[1]]


class Each(NamedTuple):
    """Targets at each step or pixel.

    Attributes:
        values: ``(batch, *positions)``, or with one more axis.
        weights: ``(batch, *positions)``: how much each counts. It is 0 past a sequence's end.
    """

    values: Any
    weights: Any

    def like(self, outputs: Any) -> Each:
        """Those for the positions of `outputs`, which may have other padding or be cropped."""
        places = outputs.shape[1:-1]
        return Each(*(centre(a, places) if places[1:] else resized(a, *places) for a in self))

    @property
    def mass(self) -> Any:
        """``(batch,)``: the sum of each row's weights."""
        return self.weights.reshape(len(self.weights), -1).sum(axis=1)


def by_row[T](function: Callable[[Array, Any], T], outputs: Array, y: Any) -> T:
    """``function(outputs, y)``. Where that is a value for each position, it is their mean."""
    if not isinstance(y, Each):
        return function(outputs, y)
    values, weights = y = y.like(outputs)
    counts, mass = weights > 0, jnp.asarray(y.mass, outputs.dtype)

    def mean(each: Array) -> Array:
        each = jnp.asarray(each)
        if each.shape not in (counts.shape, (*counts.shape, 1)):
            return each
        terms = jnp.where(counts, each.reshape(counts.shape) * weights, 0)
        return terms.reshape(len(terms), -1).sum(axis=1) / jnp.where(mass > 0, mass, 1)

    result: T = jax.tree.map(mean, function(outputs, values * _lined_up(counts, values)))
    return result


def shares(weights: Array, y: Any) -> Array:
    """The rows' `weights`, shifted towards those with more positions, so that all count alike."""
    if not isinstance(y, Each):
        return weights
    mass = jnp.where(weights > 0, y.mass, 0).astype(weights.dtype)
    return weights * mass * (weights > 0).sum() / jnp.where(mass.any(), mass.sum(), 1)


def as_each(y: Any, places: tuple[int, ...], lengths: Array | None) -> Each:
    """Targets for a batch of those `places`, of which those past the `lengths` do not count."""
    values, own = unpadded(y)
    values = jnp.asarray(values) if own is None else resized(jnp.asarray(values), places[1])
    if values.shape[: len(places)] != places:
        raise DataError(f"expected targets for positions of shape {places}, got {values.shape}.")
    lengths = own if lengths is None else lengths
    return Each(filled(values, lengths), filled(jnp.ones(places), lengths))


def _lined_up(marks: Any, x: Any) -> Any:
    return marks.reshape(*marks.shape, *[1] * (x.ndim - marks.ndim))
