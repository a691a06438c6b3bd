"""The rows on which a report judges a model, with what the model makes of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Dataset
from jaxnet.model import Model, model_of
from jaxnet.tables import Encoding, reading
from jaxnet.tables.columns import Column, Scale

MOST_ROWS = 20_000


@dataclass(frozen=True)
class Judged:
    """Some rows, and a model that is `given` as it is or inside a MagicNet or an estimator.

    Attributes:
        total: How many rows there were, of which `data` may be a sample.
        table: The same rows as the user wrote them, if they are a table's.
        index: What a user's DataFrame calls each row of `table`.
        seem_trained_on: Whether they measure exactly as the training table did.
    """

    given: Any
    data: Dataset
    total: int
    table: pd.DataFrame | None = None
    index: pd.Series | None = None
    seem_trained_on: bool = False

    @classmethod
    def of(cls, given: Any, x: Any, y: Any) -> Self:
        model = model_of(given)
        if not isinstance(model.inputs, Encoding) or isinstance(x, Dataset):
            return cls(given, data := model.examples(x, y), data.count)
        table, is_frame = model.inputs.read(x), isinstance(x, pd.DataFrame)
        data = model.examples(x if is_frame else table, y)
        has_own = is_frame and not x.index.equals(table.index)
        index = pd.Series(x.index.to_flat_index(), table.index) if has_own else None
        whole = cls(given, data, data.count, table.loc[np.asarray(data.numbers)], index)
        return replace(whole.sample(MOST_ROWS), seem_trained_on=whole._measure_as_in_training())

    @property
    def model(self) -> Model:
        return model_of(self.given)

    @property
    def columns(self) -> dict[str, Column]:
        """Those of the training table."""
        return {column.name: column for column in getattr(self.model.inputs, "columns", ())}

    def unit(self, name: str) -> str:
        return str(self.columns[name].spelling.get("unit", "")) if name in self.columns else ""

    def cells(self, name: str) -> pd.Series:
        assert self.table is not None
        return self.table[reading.column_named(self.table, name)]

    def raw(self, name: str) -> list[np.ndarray]:
        """A column's numbers or codes."""
        assert self.table is not None
        return self.columns[name].raw(self.cells(name), self.table)

    def sample(self, most: int) -> Self:
        """At most so many rows, from all over and in their order."""
        kept = np.sort(np.random.default_rng(0).permutation(self.data.count)[:most])
        table = None if self.table is None else self.table.iloc[kept]
        return replace(self, data=Dataset.joined([self.data.only(kept)]), table=table)

    def _measure_as_in_training(self) -> bool:
        """A model holds no rows, but the exact ranks of its columns are as good as a signature."""
        ranked = [c for c in self.columns.values() if c.scales and c.scales[0].knots]
        return bool(ranked) and all(Scale.of(self.raw(c.name)[0]) == c.scales[0] for c in ranked)
