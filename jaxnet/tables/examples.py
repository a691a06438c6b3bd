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
from jaxnet.tables import reading, rows, target
from jaxnet.tables.encoding import ROW_COUNT, Encoding
from jaxnet.tables.numbers import roughly

PROBED_ROWS = 2000


@dataclass(frozen=True)
class Examples:
    """The rows that are examples, and have a target and a weight above 0.

    Attributes:
        encoding: How their inputs were made.
        task: What their targets mean.
        data: The checked rows. Their weights include those of the classes, and have mean 1.
        sample_weight: Their weights without those of the classes, which is how they are scored.
        extras: The other series that were asked for, such as groups.
    """

    encoding: Encoding
    task: Task
    data: Dataset
    sample_weight: np.ndarray
    extras: dict[str, pd.Series]

    @classmethod
    def of(
        cls,
        source: Any,
        y: Any,
        *,
        task: str = "auto",
        kinds: Mapping[Any, str] | None = None,
        encoder: Any = None,
        class_weight: Any = None,
        **extras: Any,
    ) -> Self:
        """`y` and each of `extras` is a column's name, or one value for each row."""
        table, named = reading.with_series(source, {"the target": y, **extras})
        values, name = named.pop("the target")
        kinds = {reading.column_named(table, k): kind for k, kind in (kinds or {}).items()}
        # New rows come with new groups, and without weights.
        unused = {n: "ignored" for k, (_, n) in named.items() if n is not None and k != "time"}
        labels = target.literal_labels(values)
        if name is not None and kinds.get(name) == "category":
            task, labels = "classification", [c for c in values.dropna().unique() if c != ""]

        kept = rows.examples(table, values)
        is_regression = target.settled(values[kept], task) == "regression"
        kept[kept] = target.is_known(values[kept], None if is_regression else labels)
        given = None
        if "sample_weight" in named:
            given = target.as_values(named["sample_weight"][0][kept], table, "sample_weight")
        plain = as_sample_weights(given, int(kept.sum()))
        kept[kept], plain = plain > 0, plain[plain > 0]
        if kept.sum() < 4:
            raise DataError(f"{kept.sum()} usable rows are too few to learn from.")
        table, values = (table, values) if kept.all() else (table[kept], values[kept])

        y, found = target.values_of(values, table) if is_regression else target.classes_of(values)
        weights = plain
        if class_weight is not None:
            weights = plain * found.class_weights(class_weight, y, plain)[y]
        time = named.get("time", (None, None))[1]
        encoding = Encoding.of(table, name, unused | kinds, time, encoder)
        data = Dataset(encoding.encode(table), y, weights / weights.mean(), np.arange(len(y)))
        others = {k: series[kept] for k, (series, _) in named.items()}
        examples = cls(encoding, found, data, plain / plain.mean(), others)
        examples._warn_of_leaks(table)
        return examples

    @property
    def loss_def(self) -> Def:
        loss = self.task.loss
        return {"type": loss.type, loss.size_key: loss.size}

    def _warn_of_leaks(self, table: pd.DataFrame) -> None:
        """Names the inputs that all but fix the target, and the ids that seem to say much of it."""
        probed = np.random.default_rng(0).permutation(len(table))[:PROBED_ROWS]
        encoding, are_classes = self.encoding, bool(self.task.classes)
        y = self.data.y[probed].ravel()
        if len(y) < 20:
            return
        leaks = _roughness(self.data.x[probed], y, are_classes) < (0.06 if are_classes else 0.01)
        for owner in np.unique(encoding.owners[leaks]) if len(encoding.used) > 1 else ():
            warn(
                f"Column {encoding.used[owner].name!r} gives the target away. If it will not be "
                "known when you predict, give it the kind 'ignored'."
            )
        for name in (column.name for column in encoding.columns if column.note == ROW_COUNT):
            if (
                _roughness(roughly(table[name])[probed, None], y, are_classes)
                < 1 - 3.5 / len(y) ** 0.5
            ):
                warn(
                    f"Column {name!r} is ignored, as it only counts the rows, yet the target "
                    "follows it. If it is a quantity, give it the kind 'number'."
                )


def _roughness(x: np.ndarray, y: np.ndarray, are_classes: bool) -> np.ndarray:
    """How much neighbours' targets differ when sorted by each input, over how much any two do.

    Where nearly all neighbours have equal inputs, as in a category, only those count.
    """
    order = x.argsort(axis=0, kind="stable")
    are_tied = np.diff(np.take_along_axis(x, order, axis=0), axis=0) == 0
    counted = are_tied | (are_tied.mean(axis=0) < 0.9)

    def differences(ordered: np.ndarray) -> np.ndarray:
        return np.diff(ordered, axis=0) != 0 if are_classes else np.diff(ordered, axis=0) ** 2

    if are_classes and differences(y).sum() <= 8:
        return np.ones(x.shape[1])
    borders = (len(np.unique(y)) - 1) * are_classes * counted.all(axis=0)
    total = (differences(y[order]) * counted).sum(axis=0) - borders
    return np.asarray(total / counted.sum(axis=0) / (differences(y).mean() or 1))
