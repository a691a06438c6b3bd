"""A user's table and target, made ready to train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet import labels
from jaxnet.defs import Def
from jaxnet.errors import DataError
from jaxnet.preprocessing import Standard
from jaxnet.tables import cells, reading, target
from jaxnet.tables.encoding import Encoding
from jaxnet.targets import as_class_weights, as_sample_weights


@dataclass(frozen=True)
class Examples:
    """The rows that have a target and a weight above 0.

    Attributes:
        encoding: How `x` was made.
        classes: The names that `y` indexes, or None if it holds values.
        weights: One for each row, with mean 1.
        extras: The other series that were asked for, such as groups.
    """

    encoding: Encoding
    classes: tuple[labels.Label, ...] | None
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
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
        values, name = target.series(table, y, "the target")
        named = {k: target.series(table, v, k) for k, v in extras.items() if v is not None}
        # New rows come with new groups, and without weights.
        unused = {n: "ignored" for k, (_, n) in named.items() if n is not None and k != "time"}
        given = cells.numbers(named["sample_weight"][0]) if "sample_weight" in named else None
        weights = as_sample_weights(given, len(table))
        literal = []
        if any(
            reading.column_named(table, k) == name
            for k, v in (kinds or {}).items()
            if v == "category"
        ):
            task = "classification"
            literal = [cell for cell in values.dropna().unique() if cell != ""]
        kept = target.is_known(values, literal) & (weights > 0) & ~target.is_total(table)
        if kept.sum() < 4:
            raise DataError(f"{kept.sum()} usable rows are too few to learn from.")
        if not kept.all():
            table, values, weights = table[kept], values[kept], weights[kept]
        if (
            table.attrs["is_text"]
            and name is not None
            and values.str.fullmatch(r"0|-?[1-9]\d{0,14}").all()
        ):
            values = values.astype("int64[pyarrow]")
        y, classes = target.encode(values, task)
        if class_weight is not None:
            targets, size = y if classes else y[:, None], len(classes or ())
            weights = weights * as_class_weights(class_weight, targets, weights, size, classes)[y]
        encoding = Encoding.of(table, name, {**unused, **(kinds or {})})
        x = encoding.encode(table)
        target.warn_of_leaks(encoding, x, y, bool(classes))
        others = {k: series[kept] for k, (series, _) in named.items()}
        return cls(encoding, classes, x, y, weights / weights.mean(), others)

    def target_standard(self) -> Standard | None:
        """What standardizes `y`, if it holds values."""
        return None if self.classes else Standard.of(self.y[:, None], np.arange(len(self.y)))

    @property
    def loss_def(self) -> Def:
        if self.classes:
            return {"type": "softmax", "num_classes": len(self.classes)}
        return {"type": "regression", "num_neurons": 1}
