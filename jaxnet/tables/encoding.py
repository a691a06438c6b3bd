"""From a table's rows to a net's inputs, the same way in training and ever after."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Inputs, Task
from jaxnet.data.checks import check_order
from jaxnet.data.inputs import Labelled
from jaxnet.errors import DataError, check_choice, located, warn
from jaxnet.layers import Shape
from jaxnet.model import Model
from jaxnet.net.defs import Def
from jaxnet.net.summary import Table
from jaxnet.storage import Saved
from jaxnet.tables import numbers, reading, target
from jaxnet.tables.columns import Column, Scale
from jaxnet.tables.kinds import KINDS, SHORT, guess, has_id_name, is_serial
from jaxnet.tables.outcomes import Outcomes
from jaxnet.tables.text import Text, encoder_of

ROW_COUNT = "counts the rows"
NO_LOSS = ("as asked", "all missing", "constant", "an id", ROW_COUNT)
"""The reasons for ignoring a column that need no warning."""

MOST_EMBEDDED = 128
"""Beyond this many numbers, waves cost more than they give."""


@dataclass(frozen=True, eq=False)
class Encoding(Inputs):
    """Every column of the training table, in order. Some may be the `targets`.

    A row's inputs are all the ranks, then the other numbers, then the category codes.
    The columns of text share the `encoder`.
    """

    kind = "table"

    columns: list[Column]
    targets: tuple[str, ...] = ()
    encoder: Model | None = None

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        target: str | Sequence[str] | None = None,
        kinds: Mapping[Any, str] | None = None,
        time: str | None = None,
        encoder: Any = None,
    ) -> Self:
        """Measures a table from `read`. `kinds` overrides what columns are taken to be.

        The column of `time` may count the rows, and is still no id.
        """
        targets = (target,) if isinstance(target, str) else tuple(target or ())
        given = {reading.column_named(table, name): kind for name, kind in (kinds or {}).items()}
        for kind in given.values():
            check_choice("kind", kind, KINDS)

        def measure(name: str) -> Column:
            if name in targets:
                with suppress(DataError):  # Labels may look like numbers of any spelling.
                    spelling = numbers.Format.of(table[name], table)[0]
                    return Column(name, "target", "", spelling=dataclasses.asdict(spelling))
                return Column(name, "target", "")
            kind, note = (given[name], "as asked") if name in given else guess(table[name])
            if kind in ("ignored", "text"):
                return Column(name, kind, note)
            column = Column.of(table, name, kind, _most_one_hot(table.shape[1]))
            may_be_id = name not in (*given, time) and table.shape[1] > 1 + len(targets)
            is_whole = column.spelling.get("is_whole") and not column.spelling["unit"]
            if may_be_id and is_whole and is_serial(name, numbers.roughly(table[name])):
                return Column(name, "ignored", "an id" if has_id_name(name) else ROW_COUNT)
            return column

        columns = []
        for name in table.columns:
            with located(f"column {name!r}"):
                columns.append(measure(name))
        if not any(column.kind == "text" or any(column.widths) for column in columns):
            columns = [Column(c.name, "text", "") if c.note == SHORT else c for c in columns]
        encoding = cls(columns, targets)._with_texts(table, encoder)
        if not encoding.used:
            raise DataError(f"no column is of any use to learn from.\n{encoding.summary()}")
        for column in encoding.columns:
            if column.kind == "ignored" and column.note not in NO_LOSS:
                warn(f"Column {column.name!r} is ignored: {column.note}.")
        return encoding

    def _with_texts(self, table: pd.DataFrame, encoder: Any) -> Self:
        """Measures the columns of text, once it is known how many share the inputs."""
        names = [column.name for column in self.columns if column.kind == "text"]
        if not names:
            if encoder is not None:
                raise DataError(f"the encoder needs a column of the kind 'text'.\n{self.summary()}")
            return self
        encoder = None if encoder is None else encoder_of(encoder)
        texts = [Text.measured(table[name], len(names), encoder) for name in names]
        return dataclasses.replace(self, encoder=encoder).with_columns(texts)

    def with_columns(self, changed: list[Column]) -> Self:
        """With these in place of the columns of their names."""
        named = {column.name: column for column in changed}
        columns = [named.get(column.name, column) for column in self.columns]
        has_text = any(column.kind == "text" for column in columns)
        return type(self)(columns, self.targets, self.encoder if has_text else None)

    @property
    def target(self) -> str | None:
        """The target's column, if there is just one."""
        return self.targets[0] if len(self.targets) == 1 else None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def shape(self) -> Shape:
        return (len(self.owners),)

    @functools.cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if any(column.widths)]

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """For each input, the place in `used` of the column that it comes from."""
        widths = np.array([column.widths for column in self.used])
        return np.concatenate([np.arange(len(widths)).repeat(group) for group in widths.T])

    @functools.cached_property
    def texts(self) -> dict[str, np.ndarray]:
        """For each column of text, the places of its inputs. The first say the most."""
        found = ((i, column) for i, column in enumerate(self.used) if column.kind == "text")
        return {column.name: np.flatnonzero(self.owners == i) for i, column in found}

    @property
    def is_mixed(self) -> bool:
        """Whether it has both text and other inputs."""
        return 0 < len(self.texts) < len(self.used)

    def defs(self, frequency: float | None = None) -> list[Def]:
        """The first defs of a net for these inputs. With a `frequency`, ranks get waves."""
        ranks = sum(column.widths[0] for column in self.used)
        spread: Def = {"type": "columns", "levels": [len(c.levels) for c in self.used if c.levels]}
        if max(spread["levels"], default=0) > (most := _most_one_hot(len(self.columns))):
            spread["most_one_hot"] = most
        if frequency is not None and ranks <= MOST_EMBEDDED:
            spread |= {"embedded": ranks, "frequency": frequency}
        return [{"type": "input", "out_depth": len(self.owners)}, spread]

    def read(self, source: Any) -> pd.DataFrame:
        """`source` as a table, with the training table's names if it has none."""
        is_flat = isinstance(source, list | pd.Series) and len(self.used) == len(self.texts) == 1
        if is_flat and all(np.ndim(cell) == 0 and not isinstance(cell, Mapping) for cell in source):
            source = pd.DataFrame({self.used[0].name: source})
        table, names = reading.read(source, names=self.names), list(self.names)
        if not reading.is_unnamed(table):
            return table
        if not all(map(str.isdigit, self.texts)):  # Any header, and any comma, could be text.
            raise DataError(
                f"the table has no column named {next(iter(self.texts))!r}. With text, the "
                "columns need their names, as a file's first line."
            )
        if table.shape[1] != len(names):
            names = [name for name in names if name not in self.targets]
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
        for column, name in zip(self.used, found, strict=True):
            with located(f"column {column.name!r}"):
                yield column.raw(table[str(name)], table)

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """``(rows, inputs)`` in float32, from a table with named columns."""
        each = zip(self.used, self.raw(table), strict=True)
        return self._joined([s for group in c.inputs(raw) for s in group] for c, raw in each)

    def stand_ins(self) -> np.ndarray:
        """The inputs of made-up rows that resemble the training rows."""
        return self._joined(column.stand_in_inputs() for column in self.used)

    def _joined(self, each: Iterator[list[np.ndarray]]) -> np.ndarray:
        first = next(each)
        x = np.empty((len(self.owners), len(first[0])), np.float32)
        for i, series in enumerate(itertools.chain([first], each)):
            x[self.owners == i] = series
        return x.T

    def check(self, given: Any) -> np.ndarray:
        return self.encode(self.read(given))

    def is_source(self, given: Any) -> bool:
        return False

    def labelled(self, x: Any, y: Any, weights: Any, task: Task) -> Labelled:
        """`y` and `weights` may name columns. `y` defaults to the columns of training."""
        table = self.read(x)
        if y is None and not self.targets:
            raise DataError("pass the targets too: the model was not fitted on a named column.")
        check_order(x, y, weights)
        outcomes = Outcomes.named(table, self.targets) if y is None else Outcomes.of(table, y)
        outcomes = outcomes.in_order_of(task)
        labels = [part.classes for part in getattr(task, "parts", [task] * len(outcomes))]
        kept = outcomes.usable(table)
        kept[kept] = outcomes[kept].are_known(labels)
        if weights is not None:
            weights = reading.series(table, weights, "sample_weight")[0][kept]
            weights = target.as_values(weights, table, "sample_weight")
        table, outcomes = table[kept], outcomes[kept]
        if any(labels):
            y = outcomes.series[0] if len(outcomes) == 1 else pd.concat(outcomes.series, axis=1)
        else:
            spelt = {
                c.name: numbers.Format(**c.spelling) for c in self.columns if c.kind == "target"
            }
            names = task.targets or self.targets or ("",)
            y = outcomes.numbers(table, [spelt.get(name) for name in names])
        return Labelled(self.encode(table), y, weights, table.index.to_numpy())

    def origins(self) -> tuple[list[str], np.ndarray]:
        return [column.name for column in self.used], self.owners

    def summary(self) -> Table:
        """What was understood of each column."""
        rows = [[column.name, column.kind, column.note] for column in self.columns]
        footer = f"{len(self.used)} of {len(self.columns)} columns are inputs"
        return Table.of([["Column", "Kind", "Found"], *rows], set(), footer)

    def to_saved(self) -> Saved:
        return self._saved[0].copy(), self._saved[1]

    @functools.cached_property
    def _saved(self) -> Saved:
        columns, own = zip(*(column.to_saved() for column in self.columns), strict=True)
        description: dict[str, Any] = {"columns": list(columns), "target": self.target}
        if len(self.targets) > 1:
            description["targets"] = self.targets
        arrays = {str(i): found for i, found in enumerate(own) if found}
        if self.encoder:
            description["encoder"], arrays["encoder"] = self.encoder.to_saved()
        return description, arrays

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        encoder = None
        if "encoder" in saved:
            encoder = Model.from_saved(saved["encoder"], arrays["encoder"])
        columns = [
            Text.restored(c, arrays[str(i)], encoder)
            if c["kind"] == "text"
            else Column(**c | {"scales": [Scale(*s) for s in c["scales"]]})
            for i, c in enumerate(saved["columns"])
        ]
        lone = () if saved["target"] is None else (saved["target"],)
        return cls(columns, tuple(saved.get("targets", lone)), encoder)


def _most_one_hot(columns: int) -> int:
    """A category with more levels than this gets a learned vector for each."""
    return int(np.clip(16_384 // columns, 32, 256))
