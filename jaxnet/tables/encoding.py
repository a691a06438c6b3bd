"""From a table's rows to a net's inputs, the same way in training and ever after."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Inputs, Task
from jaxnet.data.inputs import Labelled
from jaxnet.errors import DataError, check_choice, located, warn
from jaxnet.layers import Shape
from jaxnet.net.defs import Def
from jaxnet.net.summary import Table
from jaxnet.storage import Saved
from jaxnet.tables import cells, reading, target
from jaxnet.tables.columns import KINDS, Column, Scale

SAMPLE_CELLS = 2_000_000
MOST_EMBEDDED = 128
"""Beyond this many numbers, waves cost more than they give."""


@dataclass(frozen=True, eq=False)
class Encoding(Inputs):
    """Every column of the training table, in order. One may be the `target`.

    A row's inputs are all the ranks, then the other numbers, then the category codes.
    """

    kind = "table"

    columns: list[Column]
    target: str | None = None
    decimal: str | None = None

    @classmethod
    def of(
        cls, table: pd.DataFrame, target: str | None = None, kinds: Mapping[Any, str] | None = None
    ) -> Self:
        """Measures a table from `read`. `kinds` overrides what columns are taken to be."""
        given = {reading.column_named(table, name): kind for name, kind in (kinds or {}).items()}
        for kind in given.values():
            check_choice("kind", kind, KINDS)
        size = max(2000, SAMPLE_CELLS // table.shape[1])
        is_sample = len(table) > size
        sample = table.sample(size, random_state=0) if is_sample else table
        most_levels = int(np.clip(16_384 // table.shape[1], 32, 256))
        mark = reading.decimal_mark(table)

        def measure(name: str) -> Column:
            if name == target:
                return Column(name, "target", "")
            with located(f"column {name!r}"):
                column = Column.of(name, sample[name], given.get(name), most_levels, mark)
                if is_sample and column.note in ("constant", "all missing"):
                    column = Column.of(name, table[name], given.get(name), most_levels, mark)
            return dataclasses.replace(column, is_complete=column.is_complete and not is_sample)

        encoding = cls(list(map(measure, table.columns)), target, mark)
        if not encoding.used:
            raise DataError(f"no column is of any use to learn from.\n{encoding.summary()}")
        return encoding

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def shape(self) -> Shape:
        return (len(self.owners),)

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if any(column.widths)]

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """For each input, the place in `used` of the column that it comes from."""
        widths = np.array([column.widths for column in self.used])
        return np.concatenate([np.arange(len(widths)).repeat(group) for group in widths.T])

    def defs(self, frequency: float | None = None) -> list[Def]:
        """The first defs of a net for these inputs. With a `frequency`, ranks get waves."""
        ranks = sum(column.widths[0] for column in self.used)
        spread: Def = {"type": "columns", "levels": [len(c.levels) for c in self.used if c.levels]}
        if frequency is not None and ranks <= MOST_EMBEDDED:
            spread |= {"embedded": ranks, "frequency": frequency}
        return [{"type": "input", "out_depth": len(self.owners)}, spread]

    def read(self, source: Any) -> pd.DataFrame:
        """`source` as a table, with the training table's names if it has none."""
        table, names = reading.read(source, names=self.names), list(self.names)
        if not reading.is_unnamed(table):
            return table
        if table.shape[1] != len(names):
            names = [name for name in names if name != self.target]
        if table.shape[1] != len(names):
            raise DataError(
                f"the table has {table.shape[1]} columns without names, but the model takes "
                f"{len(names)}: {', '.join(names)}."
            )
        return table.set_axis(names, axis=1)

    def raw(self, table: pd.DataFrame) -> Iterator[list[np.ndarray]]:
        """The numbers or codes in each of `used`, from a table with named columns."""
        found = [reading.find(table, column.name) for column in self.used]
        if missing := [c.name for c, name in zip(self.used, found, strict=True) if name is None]:
            raise DataError(f"the table lacks the columns {missing}, which the model needs.")
        mark = self._mark(table)
        for column, name in zip(self.used, found, strict=True):
            values = table[str(name)]
            if len(values) >= 20 and cells.text(values.iloc[:20]).isna().all():
                _warn_if_empty(values)
            with located(f"column {column.name!r}"):
                yield column.raw(values, mark)

    def _mark(self, table: pd.DataFrame) -> str | None:
        return reading.decimal_mark(table) or (cells.DOUBTFUL if self.decimal == "," else None)

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """``(rows, inputs)`` in float32, from a table with named columns."""
        x = np.empty((len(self.owners), len(table)), np.float32)
        for i, (column, raw) in enumerate(zip(self.used, self.raw(table), strict=True)):
            x[self.owners == i] = [series for group in column.inputs(raw) for series in group]
        return x.T

    def check(self, given: Any) -> np.ndarray:
        return self.encode(self.read(given))

    def is_source(self, given: Any) -> bool:
        return False

    def labelled(self, x: Any, y: Any, weights: Any, task: Task) -> Labelled:
        """`y` and `weights` may name columns. `y` defaults to the column of training."""
        table, y = self.read(x), self.target if y is None else y
        if y is None:
            raise DataError("pass the targets too: the model was not fitted on a named column.")
        values, _ = reading.series(table, y, "the target")
        known = target.is_known(values, task.classes or ())
        if weights is not None:
            weights = reading.series(table, weights, "sample_weight")[0][known]
        y = values[known] if task.classes else target.as_values(values[known], self._mark(table))
        return Labelled(self.encode(table[known]), y, weights, table.index[known].to_numpy())

    def origins(self) -> tuple[list[str], np.ndarray]:
        return [column.name for column in self.used], self.owners

    def summary(self) -> Table:
        """What was understood of each column."""
        rows = [[column.name, column.kind, column.note] for column in self.columns]
        footer = f"{len(self.used)} of {len(self.columns)} columns are inputs"
        return Table.of([["Column", "Kind", "Found"], *rows], set(), footer)

    def to_saved(self) -> Saved:
        return self._description.copy(), {}

    @functools.cached_property
    def _description(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        columns = [c | {"scales": [Scale(*s) for s in c["scales"]]} for c in saved["columns"]]
        return cls([Column(**column) for column in columns], saved["target"], saved["decimal"])


def _warn_if_empty(values: pd.Series) -> None:
    if cells.text(values).isna().all():
        warn(f"Column {values.name!r} is empty, so the model has less to go on.")
