"""A user's table and target, made ready to train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet.data import Dataset, Task, Values
from jaxnet.data.checks import as_sample_weights, check_order
from jaxnet.errors import DataError, DefError, warn
from jaxnet.layers import Multilabel
from jaxnet.net import Def
from jaxnet.tables import reading, target
from jaxnet.tables.encoding import ROW_COUNT, Encoding
from jaxnet.tables.numbers import roughly
from jaxnet.tables.outcomes import Outcomes, names_in

PROBED_ROWS = 2000


@dataclass(frozen=True)
class Examples:
    """The rows that are examples, and have every target and a weight above 0.

    Attributes:
        encoding: How their inputs were made.
        task: What their targets mean.
        data: The checked rows. Their weights include those of the classes, and have mean 1.
            For one column of classes `y` is indices, and otherwise ``(rows, outputs)``.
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
        positive: Any = None,
        **extras: Any,
    ) -> Self:
        """`y` and each of `extras` is a column's name, or one value for each row.

        For several targets, `y` is a list of names, a DataFrame or a 2-D array. `positive` is the
        one of two classes that is of interest; or a dict with that for some of the targets.
        """
        hints = [*names_in(y), *(given for given in extras.values() if isinstance(given, str))]
        table = reading.read(source, names=hints)
        check_order(source, y, *extras.values())
        if y is None:
            raise DataError("y is None, but must name the column to predict or hold the targets.")
        outcomes = Outcomes.of(table, y)
        named = {k: reading.series(table, v, k) for k, v in extras.items() if v is not None}
        kinds = {reading.column_named(table, k): kind for k, kind in (kinds or {}).items()}
        # New rows come with new groups, and without weights.
        unused = {n: "ignored" for k, (_, n) in named.items() if n is not None and k != "time"}
        categories = [name for name, kind in kinds.items() if kind == "category"]

        kept = outcomes.usable(table)
        are_values = outcomes[kept].are_values(task, categories)
        if are_values and positive is not None:
            raise DefError("positive needs a target with two classes, and this one holds values.")
        labels = [None] * len(outcomes) if are_values else outcomes.literal_labels(categories)
        kept[kept] = outcomes[kept].are_known(labels)
        given = None
        if "sample_weight" in named:
            given = target.as_values(named["sample_weight"][0][kept], table, "sample_weight")
        plain = as_sample_weights(given, int(kept.sum()))
        kept[kept], plain = plain > 0, plain[plain > 0]
        if kept.sum() < 4:
            raise DataError(f"{kept.sum()} usable rows are too few to learn from.")
        table, outcomes = (table, outcomes) if kept.all() else (table[kept], outcomes[kept])

        y, found = outcomes.as_values(table) if are_values else outcomes.as_labels(positive)
        weights = plain
        if class_weight is not None:
            weights = plain * found.class_weights(class_weight, y, plain)[y]
        time = named.get("time", (None, None))[1]
        encoding = Encoding.of(
            table, [*filter(None, outcomes.columns)], unused | kinds, time, encoder
        )
        data = Dataset(encoding.encode(table), y, weights / weights.mean(), np.arange(len(y)))
        others = {k: series[kept] for k, (series, _) in named.items()}
        examples = cls(encoding, found, data, plain / plain.mean(), others)
        examples._warn_of_leaks(table)
        return examples

    @property
    def loss_def(self) -> Def:
        loss = self.task.loss
        groups = {"groups": loss.groups} if isinstance(loss, Multilabel) else {}
        return {"type": loss.type, loss.size_key: loss.size, **groups}

    def _warn_of_leaks(self, table: pd.DataFrame) -> None:
        """Names the inputs that all but fix a target, and the ids that seem to say much of one."""
        probed = np.random.default_rng(0).permutation(len(table))[:PROBED_ROWS]
        if len(probed) < 20:
            return
        encoding, are_classes = self.encoding, not isinstance(self.task, Values)
        counters = [column.name for column in encoding.columns if column.note == ROW_COUNT]
        x = np.column_stack([self.data.x[probed], *(roughly(table[n])[probed] for n in counters)])
        targets, size = self.task.by_target(self.data.y[probed]), len(encoding.owners)
        names = [f"the target {name!r}" for name in self.task.targets]
        whats = names if len(targets) > 1 else ["the target"]
        for what, roughness in zip(whats, _roughness(x, targets, are_classes), strict=True):
            leaks = roughness[:size] < (0.06 if are_classes else 0.01)
            for owner in np.unique(encoding.owners[leaks]) if len(encoding.used) > 1 else ():
                warn(
                    f"Column {encoding.used[owner].name!r} gives {what} away. If it will not be "
                    "known when you predict, give it the kind 'ignored'."
                )
            for name in compress(counters, roughness[size:] < 1 - 3.5 / len(probed) ** 0.5):
                warn(
                    f"Column {name!r} is ignored, as it only counts the rows, yet {what} "
                    "follows it. If it is a quantity, give it the kind 'number'."
                )


def _roughness(x: np.ndarray, targets: list[np.ndarray], are_classes: bool) -> list[np.ndarray]:
    """How much neighbours' targets differ when sorted by each input, over how much any two do.

    Where nearly all neighbours have equal inputs, as in a category, only those count.
    """
    order = x.argsort(axis=0, kind="stable")
    are_tied = np.diff(np.take_along_axis(x, order, axis=0), axis=0) == 0
    counted = are_tied | (are_tied.mean(axis=0) < 0.9)

    def differences(ordered: np.ndarray) -> np.ndarray:
        return np.diff(ordered, axis=0) != 0 if are_classes else np.diff(ordered, axis=0) ** 2

    def of_target(y: np.ndarray) -> np.ndarray:
        if are_classes and differences(y).sum() <= 8:
            return np.ones(x.shape[1])
        borders = (len(np.unique(y)) - 1) * are_classes * counted.all(axis=0)
        total = (differences(y[order]) * counted).sum(axis=0) - borders
        return np.asarray(total / counted.sum(axis=0) / (differences(y).mean() or 1))

    return list(map(of_target, targets))
