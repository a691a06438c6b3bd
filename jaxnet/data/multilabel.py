"""The tasks on the multilabel loss: any number of labels for a row, or several columns of them."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np

from jaxnet.data import ranking
from jaxnet.data.checks import as_table
from jaxnet.data.choices import Choices, as_probability, mean_areas, per_class
from jaxnet.data.classes import Classes
from jaxnet.data.task import ClassWeight, Scores, Sums, as_lists
from jaxnet.errors import DataError, DefError, located
from jaxnet.layers import Multilabel, Softmax, Targets
from jaxnet.storage import Saved


class Labels(Choices):
    """Targets are ``(rows, n)``, from 0 to 1."""

    def check(self, given: Any, rows: int, any_width: bool = False) -> Targets:
        y, size = as_table("y", given, rows), self.loss.size
        if any_width:
            return y
        if y.shape[1] != size:
            raise DataError(f"y must have a 0 or 1 for each class, {rows, size}, got {y.shape}.")
        if y.min() < 0 or y.max() > 1:
            row, column = np.argwhere((y < 0) | (y > 1))[0]
            raise DataError(
                f"y has {y[row, column]} in row {row}, column {column}, outside 0 to 1."
            )
        return y.astype(np.float64) if y.dtype == bool else y

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > np.array(self.priorities or 0.5)).astype(int)

    def odds(self, logits: np.ndarray) -> np.ndarray:
        odds = np.copy(logits)  # In the same layout: a search passes them transposed.
        for run in cast(Multilabel, self.loss).exclusive:
            odds[:, run] = ranking.log_odds(logits[:, run])
        return odds

    def truths(self, y: Targets, outputs: Iterable[int]) -> Iterator[np.ndarray]:
        return (y[:, output] > 0.5 for output in outputs)

    @property
    def cutoffs(self) -> dict[int, float]:
        return dict(enumerate(self.priorities or [0.5] * self.loss.size))

    @property
    def threshold(self) -> Any:
        return tuple(map(self.cutoffs.get, range(self.loss.size))) if self.cutoffs else None

    def _with_cutoffs(self, cutoffs: Mapping[int, float]) -> Self:
        return replace(self, priorities=tuple(cutoffs.get(i, 0.5) for i in range(self.loss.size)))

    def _with_given(self, threshold: Any) -> Self:
        cutoffs, names = self.cutoffs, self.names
        if not isinstance(threshold, tuple | list | np.ndarray):
            given = dict.fromkeys(cutoffs, threshold)
        elif len(threshold) == len(names):
            given = {output: own for output, own in enumerate(threshold) if own is not None}
        else:
            raise DefError(
                f"give one threshold, or one for each of the {len(names)} outputs, "
                f"{names!r:.200}. Got {len(threshold)}."
            )
        for output, own in given.items():
            if output not in cutoffs:
                raise DefError(
                    f"{names[output]!r} is one of several classes, of which the likeliest is "
                    "chosen. Give None as its threshold."
                )
            cutoffs[output] = as_probability("threshold", own)
        return self._with_cutoffs(cutoffs)

    def sums(self, chosen: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        true = y > 0.5
        return {
            "weight": weights.sum(),
            "exact": weights @ (chosen == true).all(axis=1),
            "hits": weights @ (chosen & true),
            "predicted": weights @ chosen,
            "actual": weights @ true,
            "support": true.sum(axis=0),
        }

    def figures(self, sums: Sums, constant: Sums) -> Scores:
        each, wrong = per_class(sums), sums["predicted"] + sums["actual"] - 2 * sums["hits"]
        return {
            "accuracy": float(sums["exact"] / sums["weight"]),
            "label_accuracy": float(1 - wrong.mean() / sums["weight"]),
            "macro_f1": float(each["f1"].mean()),
            "per_class": as_lists(each),
        }

    def restored(self, saved: Mapping[str, Any], arrays: Mapping[str, Any]) -> Any:
        task = self
        if "parts" in saved:
            parts = [Classes(Softmax(len(p["classes"]))).restored(p, {}) for p in saved["parts"]]
            if (task := LabelColumns.of(parts)).loss != self.loss:
                raise DefError("its targets belong to a net with other outputs.")
        return Choices.restored(task, saved, arrays)


@dataclass(frozen=True, eq=False)
class LabelColumns(Labels):
    """Several targets, each with classes of its own. Users give and get ``(rows, targets)``.

    A target with two classes is one output, the probability of its positive class. One with more
    is an output for each, and the largest is chosen. Checked targets are ``(rows, outputs)``.

    Attributes:
        parts: Each target as a task of its own, with its classes.
    """

    parts: tuple[Classes, ...] = field(kw_only=True)

    @classmethod
    def of(cls, parts: list[Classes]) -> Self:
        sizes = tuple(len(part.ranked) for part in parts)
        targets = tuple(name for part in parts for name in part.targets)
        return cls(Multilabel(sum(sizes), sizes), targets=targets, parts=tuple(parts))

    @functools.cached_property
    def spans(self) -> list[tuple[Classes, slice]]:
        """Each of the `parts`, and its outputs."""
        return list(zip(self.parts, cast(Multilabel, self.loss).runs, strict=True))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{p.targets[0]}={p.names[i]}" for p in self.parts for i in p.ranked)

    @property
    def cutoffs(self) -> dict[int, float]:
        every = super().cutoffs
        return {span.start: every[span.start] for part, span in self.spans if part.cutoffs}

    def check(self, given: Any, rows: int, any_width: bool = False) -> Targets:
        table, columns = np.asarray(given, object), []
        if table.shape != (shape := (rows, len(self.parts))):
            raise DataError(f"y must have a label for each target, {shape}, got {table.shape}.")
        for part, labels in zip(self.parts, table.T, strict=True):
            with located(f"target {part.targets[0]!r}"):
                columns.append(part.check(labels, rows))
        return self.marks(columns).astype(np.float32)

    def marks(self, indices: list[np.ndarray]) -> np.ndarray:
        """``(rows, outputs)``, true or false, from each target's class indices."""
        pairs = zip(self.parts, indices, strict=True)
        return np.hstack([own[:, None] == np.array(part.ranked) for part, own in pairs])

    def by_target(self, y: Targets) -> list[np.ndarray]:
        """The inverse of `marks`. Among more than two classes, it takes the largest."""
        return [
            y[:, span].argmax(axis=1)
            if part.positive is None
            else np.where(y[:, span.start] > 0.5, part.positive, 1 - part.positive)
            for part, span in self.spans
        ]

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        has_cutoff = np.isin(np.arange(self.loss.size), list(self.cutoffs))
        decided = np.where(has_cutoff, super().choose(outputs), outputs)
        return self.marks(self.by_target(decided)).astype(int)

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        columns = [p.decode(own) for p, own in zip(self.parts, self.by_target(chosen), strict=True)]
        are_alike = len({column.dtype.kind for column in columns}) == 1
        return np.stack(columns, axis=1, dtype=None if are_alike else object)

    def class_weights(self, given: ClassWeight, y: Targets, weights: np.ndarray) -> np.ndarray:
        raise DefError("class_weight needs a single target. For several, use sample_weight.")

    def sums(self, chosen: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        each = zip(self.parts, self.by_target(chosen), self.by_target(y), strict=True)
        parts = [part.sums(guesses, truth, weights) for part, guesses, truth in each]
        return super().sums(chosen, y, weights) | {"parts": parts}

    def figures(self, sums: Sums, constant: Sums) -> Scores:
        each = {
            part.targets[0]: {k: v for k, v in part.figures(own, own).items() if type(v) is float}
            for part, own in zip(self.parts, sums["parts"], strict=True)
        }
        accuracy = float(np.mean([own["accuracy"] for own in each.values()]))
        return super().figures(sums, constant) | {"label_accuracy": accuracy, "per_target": each}

    def _with_areas(self, scores: Scores, each: np.ndarray) -> Scores:
        for part, span in self.spans:
            scores["per_target"][part.targets[0]] |= mean_areas(each[span, :2])
        return super()._with_areas(scores, each)

    def to_saved(self) -> Saved:
        description, arrays = super().to_saved()
        return description | {"parts": [part.to_saved()[0] for part in self.parts]}, arrays
