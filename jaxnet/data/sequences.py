"""Inputs that are sequences of values or of token ids, of any lengths up to the net's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxnet.data.checks import as_numbers, check_finite, column_names, in_order
from jaxnet.data.inputs import Inputs, Labelled, Standard
from jaxnet.errors import DataError, located
from jaxnet.layers import Padded, Shape, on_values, real_steps, unpadded, widened
from jaxnet.net import Net
from jaxnet.storage import Saved

FEWEST_STEPS = 8
PADDING = "For padded sequences, pass jaxnet.Padded(values, lengths)."


@dataclass(frozen=True, eq=False)
class Sequences(Inputs):
    """Checked rows are an array if they are equally long, and `Padded` if not.

    Attributes:
        shape: The longest: ``(length, depth)``, or ``(length,)`` ids below the `vocabulary`.
        names: The channels, if the model was fitted on a list of DataFrames.
        standard: One mean and deviation for each channel, over the real steps.
    """

    kind = "sequences"

    shape: Shape
    vocabulary: int | None = None
    names: tuple[str, ...] | None = None
    standard: Standard | None = None

    @classmethod
    def of(cls, given: Any, net: Net) -> Self:
        names = column_names(given[0]) if isinstance(given, list | tuple) and given else None
        return cls(net.in_shape, net.input_layer.vocabulary, names)

    def check(self, given: Any) -> Any:
        if self.names and isinstance(given, list | tuple):
            given = [in_order(one, self.names) for one in given]
        if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > np.ndim(given[1]):
            raise DataError(f"x is a pair of arrays. {PADDING}")
        x = stacked("x", given, self.shape[0])
        return on_values(lambda values: self._checked(as_numbers("x", values)), x)

    def _checked(self, x: np.ndarray) -> np.ndarray:
        step = self.shape[1:]
        # A single column of one channel is far likelier one sequence than many of one step.
        if step == (1,) and x.ndim == 2 and x.shape[1] > 1:
            x = x[..., None]
        if x.shape[2:] != step:
            wanted = "ids" if self.vocabulary else f"steps of {step[0]} channels"
            hint = " For one sequence, pass [x]." if x.shape[1:] == step else ""
            hint = hint or " Channels go last." * (x.ndim == 3 and x.shape[1:2] == step)
            raise DataError(f"x must be sequences of {wanted}, got shape {x.shape}.{hint}")
        try:
            check_finite("x", x)
        except DataError as error:
            raise DataError(f"{error} {PADDING}") from None
        if self.vocabulary and (bad := (x < 0) | (x >= self.vocabulary) | (x % 1 > 0)).any():
            row, place = np.argwhere(bad)[0]
            raise DataError(
                f"x has the id {x[row, place]} in row {row}, step {place}, but ids are whole "
                f"numbers from 0 to {self.vocabulary - 1}."
            )
        return x

    def labelled(self, x: Any, y: Any, weights: Any, task: Any) -> Labelled:
        """Loaders often give lengths third, where a source has its weights."""
        found, ends = super().labelled(x, y, weights, task), np.asarray(weights)
        if isinstance(found.x, np.ndarray) and ends.dtype.kind in "iu" and ends.shape == (len(x),):
            rest = found.x[~real_steps(ends, found.x.shape[1])]
            if rest.size and not np.ptp(rest) and ends.max() <= found.x.shape[1]:
                raise DataError(f"the weights are the lengths of the rows of x. {PADDING}")
        return found

    def crop(self, x: Any) -> Any:
        is_known = isinstance(x, Padded) and isinstance(x.lengths, np.ndarray)
        return widened(x, int(x.lengths.max())) if is_known else x

    def cast(self, x: Any) -> Any:
        """It pads to one of a few lengths, so that others need no compilation of their own."""
        if self.vocabulary:
            x = on_values(lambda ids: ids.astype(np.int32, copy=False), x)
        else:
            x = on_values(super().cast, on_values(self.standard.apply, x) if self.standard else x)
        grain = max(FEWEST_STEPS, 1 << max(0, x.shape[1].bit_length() - 3))
        steps = min(self.shape[0], x.shape[1] + -x.shape[1] % grain)
        return x if steps <= x.shape[1] else widened(x, steps)

    def alike(self, x: Any) -> Any:
        return widened(x, self.shape[0])

    def traced(self, x: Any) -> Any:
        is_bare = self.shape[1:] == (1,) and len(x.shape) == 2
        return self.apply(on_values(lambda a: a[..., None], x) if is_bare else x)

    def is_source(self, given: Any) -> bool:
        is_listed = isinstance(given, list) and given and isinstance(given[0], tuple) and given[0]
        return self._is_batch(given[0][0]) if is_listed else super().is_source(given)

    def examples_in(self, batch: Any) -> Any:
        is_pair = isinstance(batch, tuple | list) and batch and self._is_batch(batch[0])
        return batch[0] if is_pair else batch

    def _is_batch(self, given: Any) -> bool:
        """As opposed to one sequence, or one of its steps."""
        if isinstance(given, list | tuple):
            rank, last = 1 + np.ndim(given[0]), np.shape(given[0])[-1:]
        else:
            rank, last = len(np.shape(given)), np.shape(given)[-1:]
        return rank > len(self.shape) or (rank == 2 and self.shape[1:] == (1,) != last)

    def standardized(self, x: Any, rows: np.ndarray) -> Self:
        if self.standard or self.vocabulary:
            return self
        return replace(self, standard=Standard.of(*steps_of(x, rows)))

    def to_saved(self) -> Saved:
        description = {"shape": self.shape, "vocabulary": self.vocabulary, "names": self.names}
        return description, self.standard._asdict() if self.standard else {}

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        shape, names = (description[k] and tuple(description[k]) for k in ("shape", "names"))
        return cls(shape, description["vocabulary"], names, Standard(**arrays) if arrays else None)


def stacked(name: str, given: Any, most: int | None = None) -> Any:
    """Sequences of at `most` so many steps: as an array, or `Padded` with zeros if unequal."""
    if isinstance(given, Padded):
        given = _apart(name, given)
    elif hasattr(given, "shape") and not (len(given.shape) == 1 and given.dtype == object):
        given = as_numbers(name, given) if name == "x" else np.asarray(given)
        if given.ndim < 2 or not given.size:
            hint = " For one sequence, pass [x], from a source too." * (
                name == "x" and given.size > 0
            )
            raise DataError(f"{name} must hold a sequence in each row, got {given.shape}.{hint}")
        _check_length(name, 0, given.shape[1], most)
        return given
    if isinstance(given, str | bytes | Mapping) or not hasattr(given, "__len__") or not len(given):
        raise DataError(f"{name} must be a list of sequences, got {given!r:.40}.")
    rows = [_sequence(name, row, one, most) for row, one in enumerate(given)]
    for row, one in enumerate(rows):
        if one.shape[1:] != rows[0].shape[1:]:
            raise DataError(
                f"{name} has shape {one.shape} in row {row}, but {rows[0].shape} in row 0. Only "
                "the first axis, which is time, may differ."
            )
    x = Padded.of(rows)
    return x if np.ptp(x.lengths) else x.values


def _sequence(name: str, row: int, given: Any, most: int | None) -> np.ndarray:
    with located(f"row {row}"):
        if name == "x" and isinstance(given, str):
            raise DataError("x is text. Give each of its characters or words an id first.")
        array = as_numbers(name, given) if name == "x" else np.asarray(given)
    if not array.ndim:
        hint = " For one sequence, pass [x]." * (name == "x")
        raise DataError(f"{name} must hold a sequence in each row, but row {row} is {given}.{hint}")
    _check_length(name, row, len(array), most)
    return array


def _check_length(name: str, row: int, length: int, most: int | None) -> None:
    if not length:
        raise DataError(f"{name} has no steps in row {row}.")
    if most and length > most:
        raise DataError(
            f"{name} has {length:,} steps in row {row}, but the net's length is {most:,}. Cut it, "
            "or give the input a larger length."
        )


def _apart(name: str, given: Padded) -> list[np.ndarray]:
    values, lengths = np.asarray(given.values), np.asarray(given.lengths)
    if values.ndim < 2 or lengths.shape != values.shape[:1] or lengths.dtype.kind not in "iu":
        raise DataError(
            f"{name} needs an integer length for each row, but its values are {values.shape} and "
            f"its lengths {lengths.dtype} {lengths.shape}."
        )
    if (bad := (lengths < 1) | (lengths > values.shape[1])).any():
        row = bad.argmax()
        raise DataError(
            f"{name} has the length {lengths[row]} in row {row}, not from 1 to {values.shape[1]}."
        )
    return [one[:length] for one, length in zip(values, lengths, strict=True)]


def steps_of(x: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An array and some of its rows, which hold all that is real in those `rows` of `x`."""
    values, lengths = unpadded(x)
    if lengths is None:
        return values, rows
    row, step = real_steps(lengths[rows], values.shape[1]).nonzero()
    return values.reshape(values.shape[0] * values.shape[1], -1), rows[row] * values.shape[1] + step
