"""What a user's `y` stands for: one target or several, in a table's columns or beside it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Classes, LabelColumns, Task, Values
from jaxnet.data.labels import Label, indices, place_of_yes
from jaxnet.errors import DataError, DefError, located
from jaxnet.layers import Regression, Shape
from jaxnet.tables import numbers, reading, rows, target


@dataclass(frozen=True)
class Outcomes:
    """A series for each target, and for each the table's column that it is, if it is one."""

    series: list[pd.Series]
    columns: list[str | None]

    @classmethod
    def of(cls, table: pd.DataFrame, y: Any) -> Self:
        """`y` is a column's name, a list of them, or one value or a row of them for each row."""
        if names := _column_names(table, y):
            return cls.named(table, names)
        shape: Shape = np.shape(np.asarray(y, object) if isinstance(y, list | tuple) else y)
        if len(shape) != 2 or shape[1] < 2:
            values, name = reading.series(table, y, "the target")
            return cls([values], [name])
        if shape[0] != len(table):
            raise DataError(f"the table has {len(table)} rows, but the targets have shape {shape}.")
        given = reading.read(y).infer_objects().set_axis(table.index)
        series = [given[name] for name in given.columns]
        return cls(series, [_column_of(table, values) for values in series])

    @classmethod
    def named(cls, table: pd.DataFrame, names: Sequence[str]) -> Self:
        """Those columns."""
        columns = [reading.column_named(table, name) for name in names]
        return cls([table[column] for column in columns], [*columns])

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, kept: np.ndarray) -> Self:
        return replace(self, series=[values[kept] for values in self.series])

    @property
    def names(self) -> tuple[str, ...]:
        """A lone target has a name only if it is a column."""
        return tuple(str(values.name) for values in self.series if len(self) > 1 or self.columns[0])

    def _about(self, values: pd.Series) -> AbstractContextManager[None]:
        return located(self._called(values)) if len(self) > 1 else nullcontext()

    def _called(self, values: pd.Series) -> str:
        return f"target {values.name!r}" if len(self) > 1 else "target"

    def usable(self, table: pd.DataFrame) -> np.ndarray:
        """Which rows are examples, as opposed to totals or notes."""
        return rows.examples(table, self.series[0])

    def are_values(self, task: str, categories: Collection[str]) -> bool:
        """Whether they are values or labels. Those in the columns `categories` are labels."""
        found: dict[str, list[str]] = {"regression": [], "classification": []}
        for values, column in zip(self.series, self.columns, strict=True):
            own = "classification" if column in categories else task
            with self._about(values):
                found[target.settled(values, own, self._called(values))].append(str(values.name))
        if all(found.values()):
            raise DataError(
                f"the targets {found['regression']!r:.100} are values, but "
                f"{found['classification']!r:.100} are labels, and one model predicts one kind. "
                "Train a model for each. Or, if the numbers are all of one kind, pass "
                "task='regression' or task='classification'."
            )
        return bool(found["regression"])

    def literal_labels(self, categories: Collection[str]) -> list[list[Any]]:
        """For each, the labels that may look like missing values. In `categories`, all are kept."""
        return [
            [cell for cell in values.dropna().unique() if cell != ""]
            if column in categories
            else target.literal_labels(values)
            for values, column in zip(self.series, self.columns, strict=True)
        ]

    def are_known(self, labels: Sequence[Collection[Label] | None]) -> np.ndarray:
        """Which rows have every target. `labels` are as in `target.is_known`, for each."""
        kept = np.ones(len(self.series[0]), bool)
        for values, own in zip(self.series, labels, strict=True):
            with self._about(values):
                kept[kept] = target.is_known(values[kept], own, self._called(values))
        return kept

    def as_values(self, table: pd.DataFrame) -> tuple[np.ndarray, Task]:
        """``(rows, targets)``, and the task of learning them."""
        y = self.numbers(table, [None] * len(self))
        for values, own in zip(self.series, y.T, strict=True):
            if not np.ptp(own):
                what = self._called(values)
                raise DataError(f"the {what} is always {own[0]:g}, so there is nothing to learn.")
        floors = tuple(np.where(y.min(axis=0) >= 0, 0, -np.inf).tolist())
        floor = floors if len(set(floors)) > 1 else (0.0 if floors[0] == 0 else None)
        task = Values(Regression(len(self)), floor=floor, targets=self.names)
        return y, task.fitted(y, np.arange(len(y)), standardize=True)

    def numbers(self, table: pd.DataFrame, formats: Sequence[numbers.Format | None]) -> np.ndarray:
        """``(rows, targets)``, each read in its format if that is known."""
        pairs = zip(self.series, formats, strict=True)
        found = [target.as_values(v, table, f"the {self._called(v)}", own) for v, own in pairs]
        return np.stack(found, axis=1)

    def as_labels(self, positive: Any) -> tuple[np.ndarray, Task]:
        """The checked targets, and the task of learning them. `positive` is as a user gave it."""
        columns, parts, wanted = [], [], self._positives(positive)
        for i, values in enumerate(self.series):
            with self._about(values):
                y, part = target.classes_of(values)
                interest = _interest(part, y, wanted.get(i))
            columns.append(y)
            parts.append(replace(part, targets=self.names[i : i + 1], interest=interest))
        if len(self) == 1:
            return columns[0], parts[0]
        task = LabelColumns.of(parts)
        return task.marks(columns).astype(np.float32), task

    def _positives(self, given: Any) -> dict[int, Any]:
        if not isinstance(given, Mapping):
            return dict.fromkeys(range(len(self)), given)
        if unknown := [name for name in given if str(name) not in self.names]:
            raise DefError(f"positive names {unknown[0]!r}, but the targets are {self.names}.")
        return {self.names.index(str(name)): label for name, label in given.items()}

    def in_order_of(self, task: Task) -> Self:
        """Matched with the targets of training: by name if they have any of those, or in order."""
        wanted, count = task.targets, max(1, len(task.targets))
        if len(self) != count:
            listed = f", {', '.join(wanted):.200}" if wanted else ""
            raise DataError(f"y has {len(self)} targets, but the model predicts {count}{listed}.")
        given = pd.DataFrame(columns=list(self.names))
        found = [reading.find(given, name) for name in wanted]
        if count == 1 or not any(found):
            return self
        if set(found) != set(self.names):
            raise DataError(f"y has the targets {self.names}, but the model predicts {wanted}.")
        order = [self.names.index(str(name)) for name in found]
        return type(self)([self.series[i] for i in order], [self.columns[i] for i in order])


def names_in(y: Any) -> list[str]:
    """The names of columns that `y` may be."""
    given = list(y) if isinstance(y, list | tuple | pd.Index) else [y]
    return given if all(isinstance(name, str) for name in given) else []


def _column_names(table: pd.DataFrame, y: Any) -> list[str]:
    """The columns that `y` lists; none, if it is no such list."""
    if isinstance(y, str) or not (given := names_in(y)):
        return []
    are_distinct = len(set(given)) == len(given)
    if len(given) == len(table):
        if are_distinct and all(reading.find(table, name) for name in given):
            raise DataError(
                f"y, {given!r:.100}, may name columns or be a label for each row. For columns, "
                "pass table[y]; for labels, numpy.array(y)."
            )
        return []
    if not (are_distinct or all(reading.find(table, name) for name in set(given))):
        return []  # They are labels, of which there are too few or too many.
    with located(f"y is no label for each of the {len(table)} rows, so it must name columns"):
        names = [reading.column_named(table, name) for name in given]
        if len(set(names)) < len(names):
            raise DataError(f"{names!r:.100} has one twice.")
    return names


def _column_of(table: pd.DataFrame, values: pd.Series) -> str | None:
    """The table's column, if `values` were taken from it and it would give them away."""
    name = str(values.name)
    return name if name in table.columns and table[name].infer_objects().equals(values) else None


def _interest(task: Classes, y: np.ndarray, positive: Any) -> int | None:
    """The index of the `positive` class; by default a yes, or else the rarer of two."""
    classes = task.classes or ()
    if positive is None:
        is_open = len(classes) == 2 and place_of_yes(classes) is None
        return int(y.mean() <= 0.5) if is_open else None
    if len(classes) != 2:
        raise DefError(f"positive needs a target with two classes, not {len(classes)}.")
    try:
        return int(indices(classes, [positive])[0])
    except DataError:
        raise DefError(f"positive is {positive!r:.40}, but the classes are {classes}.") from None
