"""A model that takes raw rows of a table."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet import metrics
from jaxnet.ensemble import Ensemble
from jaxnet.errors import DataError, check_int
from jaxnet.labels import Label
from jaxnet.layers import Loss
from jaxnet.model import Model
from jaxnet.predictor import Predictor, Saved
from jaxnet.summary import Table
from jaxnet.tables import target
from jaxnet.tables.encoding import Encoding

IMPORTANCE_ROWS = 2048


class TableModel(Predictor):
    """An `encoding`, and an `ensemble` that takes its inputs. Its methods take any table."""

    kind = "table"
    takes_sources = False

    def __init__(self, encoding: Encoding, ensemble: Ensemble, favour: Any = 1.0) -> None:
        self.encoding, self.ensemble, self.favour = encoding, ensemble, np.asarray(favour, float)

    def __repr__(self) -> str:
        columns, members = len(self.encoding.used), len(self.ensemble.members)
        return f"<TableModel: {columns} columns to {self.loss_layer.task}, by {members} nets>"

    @property
    def loss_layer(self) -> Loss:
        return self.ensemble.loss_layer

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.ensemble.classes

    @property
    def members(self) -> tuple[Model, ...]:
        return self.ensemble.members

    def summary(self) -> Table:
        """What was understood of each column."""
        return self.encoding.summary()

    def check_inputs(self, x: Any) -> np.ndarray:
        return self.encoding.encode(self.encoding.read(x))

    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        return self.ensemble.block_outputs(x)

    def block_logits(self, x: np.ndarray) -> np.ndarray:
        return self.ensemble.block_logits(x)

    def labelled(self, source: Any, y: Any = None) -> tuple[pd.DataFrame, pd.Series]:
        """The rows that have a target, and those targets. `y` defaults to the training column."""
        table, y = self.encoding.read(source), self.encoding.target if y is None else y
        if y is None:
            raise DataError("pass the targets too: the model was not fitted on a named column.")
        values, _ = target.series(table, y, "the target")
        known = target.is_known(values, self.classes or ())
        values = values[known]
        return table[known], values if self.classes else pd.Series(target.as_values(values))

    def evaluate(self, x: Any, y: Any = None, sample_weight: Any = None) -> metrics.Scores:
        """The usual scores. `y` is the targets or their column; by default, the training one."""
        whole = self.encoding.read(x)
        table, values = self.labelled(whole, y)
        if sample_weight is not None:
            sample_weight = target.series(whole, sample_weight, "sample_weight")[0][table.index]
        return super().evaluate(table, values, sample_weight)

    def importance(self, x: Any, y: Any = None, *, repeats: int = 3, seed: int = 0) -> pd.Series:
        """How much the loss grows when each column is shuffled, largest first.

        Use rows that the model was not fitted on. For values, the loss is the RMSE.
        """
        check_int("repeats", repeats)
        table, values = self.labelled(x, y)
        rng, owners = np.random.default_rng(seed), self.encoding.owners
        rows = rng.permutation(len(table))[:IMPORTANCE_ROWS]
        inputs, values = self.encoding.encode(table.iloc[rows]), values.iloc[rows]

        def loss(shuffled: int) -> float:
            mixed = np.where(owners == shuffled, rng.permutation(inputs), inputs)
            return float(self.ensemble.evaluate(mixed, values)["loss" if self.classes else "rmse"])

        names, usual = [column.name for column in self.encoding.used], loss(-1)
        growth = [np.mean([loss(i) for _ in range(repeats)]) - usual for i in range(len(names))]
        return pd.Series(growth, names, name="importance").sort_values(ascending=False)

    def to_saved(self) -> Saved:
        description, arrays = self.ensemble.to_saved()
        encoding, favour = dataclasses.asdict(self.encoding), np.asarray(self.favour).tolist()
        return description | {"encoding": encoding, "favour": favour}, arrays

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        encoding = Encoding.from_dict(description["encoding"])
        return cls(encoding, Ensemble.from_saved(description, arrays), description["favour"])
