"""A user's table and target, made ready to train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Dataset, Task
from jaxnet.data.checks import as_sample_weights
from jaxnet.errors import DataError, warn
from jaxnet.net import Def
from jaxnet.tables import cells, reading, target
from jaxnet.tables.encoding import Encoding


@dataclass(frozen=True)
class Examples:
    """The rows that have a target and a weight above 0.

    Attributes:
        encoding: How their inputs were made.
        task: What their targets mean.
        data: The checked rows. Their weights have mean 1.
        extras: The other series that were asked for, such as groups.
    """

    encoding: Encoding
    task: Task
    data: Dataset
    extras: dict[str, pd.Series]

    @classmethod
    def of(
        cls,
        source: Any,
        y: Any,
        *,
        task: str = "auto",
        kinds: Mapping[Any, str] | None = None,
        class_weight: Any = None,
        **extras: Any,
    ) -> Self:
        """`y` and each of `extras` is a column's name, or one value for each row."""
        table = reading.read(source, names=[y] if isinstance(y, str) else [])
        values, name = reading.series(table, y, "the target")
        named = {k: reading.series(table, v, k) for k, v in extras.items() if v is not None}
        # New rows come with new groups, and without weights.
        unused = {n: "ignored" for k, (_, n) in named.items() if n is not None and k != "time"}
        mark = reading.decimal_mark(table)
        given = cells.numbers(named["sample_weight"][0], mark) if "sample_weight" in named else None
        weights = as_sample_weights(given, len(table))
        literal = []
        kinds = {reading.column_named(table, k): kind for k, kind in (kinds or {}).items()}
        if kinds.get(name) == "category":
            task = "classification"
            literal = [cell for cell in values.dropna().unique() if cell != ""]
        kept = target.is_known(values, literal) & (weights > 0) & ~target.is_total(table)
        if kept.sum() < 4:
            raise DataError(f"{kept.sum()} usable rows are too few to learn from.")
        if not kept.all():
            table, values, weights = table[kept], values[kept], weights[kept]
        is_untyped = values.dtype == cells.UNTYPED and name is not None
        if is_untyped and values.str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
            values = values.astype("int64[pyarrow]")
        y, found = target.encode(values, task, mark)
        if class_weight is not None:
            weights = weights * found.class_weights(class_weight, y, weights)[y]
        encoding = Encoding.of(table, name, {**unused, **kinds})
        data = Dataset(encoding.encode(table), y, weights / weights.mean(), np.arange(len(y)))
        _warn_of_leaks(encoding, data.x, y.ravel(), bool(found.classes))
        return cls(encoding, found, data, {k: series[kept] for k, (series, _) in named.items()})

    @property
    def loss_def(self) -> Def:
        loss = self.task.loss
        return {"type": loss.type, loss.size_key: loss.size}


def _warn_of_leaks(encoding: Encoding, x: np.ndarray, y: np.ndarray, are_classes: bool) -> None:
    """Sorts the rows by each input. If neighbours then share their target, it is a giveaway."""
    rows = np.random.default_rng(0).permutation(len(x))[:2000]
    x, y = x[rows], y[rows]
    if len(encoding.used) == 1 or len(y) < 20:
        return

    def changes(ordered: np.ndarray) -> np.ndarray:
        steps = np.diff(ordered, axis=0)
        total = (steps != 0).sum(axis=0) - (len(set(y)) - 1) if are_classes else (steps**2).sum(0)
        return np.asarray(total)

    usual = changes(y)
    leaks = (changes(y[x.argsort(axis=0, kind="stable")]) < 0.005 * usual) & (
        usual > 8 * are_classes
    )
    for owner in np.unique(encoding.owners[leaks]):
        name = encoding.used[owner].name
        warn(
            f"Column {name!r} gives the target away. If it will not be known when you predict, "
            f"give it the kind 'ignored'."
        )
