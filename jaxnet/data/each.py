"""The tasks with a target at each step or pixel. They treat each real position as a row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from jaxnet.backend import BLOCK_VALUES, float_type, slices, take
from jaxnet.data.classes import Classes
from jaxnet.data.multilabel import Labels
from jaxnet.data.sequences import stacked
from jaxnet.data.task import ClassWeight, Scores, Sums, Task, ratio
from jaxnet.data.values import Values
from jaxnet.errors import DataError
from jaxnet.layers import Each, Shape, Targets, real_steps, resized, unpadded
from jaxnet.net import Net
from jaxnet.storage import Saved


@dataclass(frozen=True, eq=False)
class AtEach(Task):
    """Targets are `Each`. Those that are not have been made `flat` already.

    Attributes:
        net: Says which positions an input has outputs for.
        is_bare: Whether the one value at each position came without an axis of its own.
    """

    net: Net = field(kw_only=True)
    is_bare: bool = False

    lone: ClassVar[Shape] = (1,)
    """The shape of a flat target that has one value."""

    def check_beside(self, x: Any, given: Any, any_width: bool = False) -> Targets:
        if isinstance(given, Mapping):
            raise DataError("a loss with 'each' needs a target at each position, not dim and val.")
        y, own = unpadded(stacked("y", given))
        real = self._real(x, y.shape, own)
        parts = slices(len(y), 1 + BLOCK_VALUES // y[0].size)
        flat = np.concatenate([self._checked(y, real, rows, any_width) for rows in parts])
        step = flat.shape[1:] if y.ndim > real.ndim else ()
        if own is None:
            return Each(flat.reshape(*real.shape, *step), real)
        values = np.zeros((*real.shape, *step), flat.dtype)
        values[real] = flat.reshape(-1, *step)
        return Each(values, real)

    def _real(self, x: Any, shape: Shape, lengths: np.ndarray | None) -> np.ndarray:
        """Which positions count, if targets of that `shape` and those `lengths` suit `x`."""
        if shape[0] != len(x):
            raise DataError(f"x has {len(x)} rows, but y has {shape[0]}.")
        places = self.net.out_places(x.shape[1:])
        wanted = self.net.out_lengths(unpadded(x)[1])
        if len(places) == 1 or lengths is not None:
            wanted = np.broadcast_to(places[0] if wanted is None else wanted, len(x))
            given = np.broadcast_to(shape[1] if lengths is None else lengths, len(x))
            if (differs := given != wanted).any():
                row = differs.argmax()
                raise DataError(
                    f"y has {given[row]} steps in row {row}, but the net gives {wanted[row]} for "
                    "that row of x."
                )
            return np.asarray(real_steps(given, shape[1]))
        if shape[1:3] != places or len(shape) > 4:
            raise DataError(
                f"y must have a target at each pixel: its shape must begin {(len(x), *places)}, "
                f"with any channels last. It is {shape}."
            )
        return np.broadcast_to(True, shape[:3])

    def _checked(self, y: np.ndarray, real: np.ndarray, rows: slice, any_width: bool) -> Any:
        flat = y[rows][real[rows]]
        try:
            return self.check(flat, len(flat), any_width)
        except DataError as error:
            if rows.stop - rows.start > 1:
                for row in range(rows.start, rows.stop):
                    self._checked(y, real, slice(row, row + 1), any_width)
            fault = str(error).replace("in row", "at position").partition(" To train one")[0]
            raise DataError(f"in row {rows.start}, taken a position at a time: {fault}") from None

    def check_single(self, x: Any, given: Any) -> Targets:
        return self.check_beside(x, [given])

    def alike(self, y: Targets) -> Targets:
        steps = self.net.out_shape[:-1]
        return y if steps[1:] else Each(*(resized(array, *steps) for array in y))

    def cast(self, y: Targets) -> Targets:
        if not isinstance(y, Each):
            return super().cast(y)
        values = super().cast(self._rows(y)).reshape(y.values.shape)
        return Each(values, y.weights.astype(float_type()))

    def flat(self, y: Targets, weights: np.ndarray, *outputs: np.ndarray) -> tuple[Any, ...]:
        if not isinstance(y, Each):
            return y, weights, *outputs
        y = y.like(outputs[0]) if outputs else y
        counts = y.weights > 0
        shares = (y.weights.T * weights).T[counts]
        return self._rows(y)[counts.ravel()], shares, *(array[counts] for array in outputs)

    def _rows(self, y: Each) -> np.ndarray:
        return np.reshape(y.values, (-1, *(y.values.shape[y.weights.ndim :] or self.lone)))

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        return chosen[..., 0] if self.is_bare else chosen

    def fitted(self, y: Targets, rows: np.ndarray, standardize: bool) -> Self:
        size = y.weights[0].size
        some = rows[:: math.ceil(len(rows) * size / (16 * BLOCK_VALUES))]
        row, place = y.weights[some].reshape(len(some), -1).nonzero()
        task = super().fitted(self._rows(y), some[row] * size + place, standardize)
        return replace(task, is_bare=bool(self.lone) and y.values.ndim == y.weights.ndim)

    def strata(self, y: Targets) -> np.ndarray | None:
        return None

    def class_weights(self, given: ClassWeight, y: Targets, weights: np.ndarray) -> np.ndarray:
        return super().class_weights(given, *self.flat(y, weights))

    def mean(self, y: Targets, weights: np.ndarray) -> np.ndarray:
        if not isinstance(y, Each):
            return super().mean(y, weights)
        total, mass = np.zeros(self.loss.size), 0.0
        for rows in slices(len(weights), 1 + BLOCK_VALUES // y.values[0].size):
            values, shares = self.flat(*take((y, weights), rows))
            if shares.any():
                total += super().mean(values, shares) * shares.sum()
                mass += shares.sum()
        return total / mass

    def to_saved(self) -> Saved:
        description, arrays = super().to_saved()
        return description | {"is_bare": self.is_bare}, arrays

    def restored(self, saved: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        return replace(super().restored(saved, arrays), is_bare=saved["is_bare"])


class Masks(AtEach):
    """Its scores include the intersection over the union, for each class that occurs."""

    def with_iou(self, scores: Scores, sums: Sums) -> Scores:
        union = sums["predicted"] + sums["actual"] - sums["hits"]
        iou = ratio(sums["hits"], union)
        mean = float(iou[union > 0].mean()) if union.any() else 1.0
        return {"iou": mean} | scores | {"per_class": {"iou": iou.tolist()} | scores["per_class"]}


class EachClass(Masks, Classes):
    lone = ()

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        return Classes.decode(self, chosen)

    def figures(self, sums: Sums, constant: Sums) -> Scores:
        return self.with_iou(super().figures(sums, constant), sums)


class EachLabel(Masks, Labels):
    def figures(self, sums: Sums, constant: Sums) -> Scores:
        return self.with_iou(super().figures(sums, constant), sums)


class EachValue(AtEach, Values):
    pass


TASKS: dict[str, tuple[type[Task], type[AtEach]]] = {
    "classification": (Classes, EachClass),
    "multilabel": (Labels, EachLabel),
    "regression": (Values, EachValue),
}


def task_of(net: Net) -> Task:
    flat, at_each = TASKS[net.loss_layer.task]
    return at_each(net.loss_layer, net=net) if net.out_shape[1:] else flat(net.loss_layer)
