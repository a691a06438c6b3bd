"""The task of choosing one class for each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from jaxnet.data import labels, ranking
from jaxnet.data.checks import as_indices, as_table
from jaxnet.data.choices import Choices, as_probability, per_class
from jaxnet.data.task import ClassWeight, Scores, Sums, as_lists
from jaxnet.errors import DataError, DefError, check_choice, check_number
from jaxnet.layers import Targets

MAX_CONFUSION = 1000
"""With more classes than this, the confusion matrix is left out."""


class Classes(Choices):
    """Targets are int32 indices, ``(rows,)``; or soft, with a share for each class."""

    def check(self, given: Any, rows: int, any_width: bool = False) -> Targets:
        size, shape = self.loss.size, getattr(given, "shape", ())
        if self.classes and not (shape[1:] == (size,) != (1,) and not labels.names_in(given)):
            given = labels.indices(self.classes, given)
        y = as_table(f"y (indices from 0 to {size - 1}; for names, give classes=)", given, rows)
        if y.shape[1] == 1:
            return as_indices("label", y[:, 0], size)
        if any_width:
            return y
        if y.shape[1] != size:
            raise DataError(
                f"y must hold one class index for each row, or be one-hot with {size} columns, but "
                f"it has shape {y.shape}."
            )
        if (bad := (np.abs(y.sum(axis=1) - 1) > 0.02) | (y < 0).any(axis=1)).any():
            raise DataError(
                f"y has {y[bad.argmax()]!s:.60} in row {bad.argmax()}, which is neither one-hot "
                "nor shares that add up to 1. For several labels, use the multilabel loss."
            )
        if self.loss.gives_probabilities:
            return y / y.sum(axis=1, keepdims=True, dtype=np.result_type(y, np.float32))
        if (indices := self.compact(y)).ndim > 1:
            raise DataError("y is not one-hot, and only softmax takes soft targets. Use argmax.")
        return indices

    def compact(self, y: Targets) -> Targets:
        is_table = isinstance(y, np.ndarray) and y.shape[1:] == (self.loss.size,)
        return y.argmax(axis=1).astype(np.int32) if is_table and (y.max(axis=1) == 1).all() else y

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray((outputs * self.priorities if self.priorities else outputs).argmax(-1))

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[chosen] if self.classes else chosen

    @property
    def positive(self) -> int | None:
        if self.loss.size != 2:
            return None
        choices = self.interest, labels.place_of_yes(self.classes or ()), 1
        return next(index for index in choices if index is not None)

    @property
    def ranked(self) -> Sequence[int]:
        size = self.loss.size
        return range(size if size > 2 else 0) if self.positive is None else [self.positive]

    def truths(self, y: Targets, outputs: Iterable[int]) -> Iterator[np.ndarray]:
        indices = y.argmax(axis=1) if y.ndim > 1 else y
        return (indices == output for output in outputs)

    def odds(self, logits: np.ndarray) -> np.ndarray:
        if self.positive is None:
            return ranking.log_odds(logits)
        return np.asarray(logits[:, [self.positive]] - logits[:, [1 - self.positive]])

    def probability(self, outputs: np.ndarray, output: int) -> np.ndarray:
        """Near 1 it is rounded, but the other class's still tells rows apart."""
        return np.asarray(outputs[:, output] / outputs.sum(axis=1, dtype=float))

    @property
    def cutoffs(self) -> dict[int, float]:
        if self.positive is None or not self.loss.gives_probabilities:
            return {}
        priorities = self.priorities or (1, 1)
        return {self.positive: priorities[1 - self.positive] / sum(priorities)}

    @property
    def threshold(self) -> Any:
        priorities = self.priorities or (1, 1)
        return priorities[0] / sum(priorities) if self.cutoffs else None

    def _with_cutoffs(self, cutoffs: Mapping[int, float]) -> Self:
        ((output, cutoff),) = cutoffs.items()
        return replace(self, priorities=(cutoff, 1 - cutoff) if output else (1 - cutoff, cutoff))

    def _with_given(self, threshold: Any) -> Self:
        return self._with_cutoffs({1: as_probability("threshold", threshold)})

    def named(self, classes: Any) -> Self:
        classes = labels.as_classes(classes, self.loss.size)
        if self.classes and set(classes) != set(self.classes):
            raise DefError(f"the model's classes are {self.classes}. For others, use with_head.")
        return replace(self, classes=self.classes or classes)

    def named_after(self, y: Any) -> Self:
        if self.classes or not (names := labels.names_in(y)):
            return self
        if len(names) != self.loss.size:
            raise DataError(
                f"y holds {len(names)} different names, {names!r:.200}, but num_classes is "
                f"{self.loss.size}. If some do not occur in y, give them all as classes=."
            )
        return self.named(names)

    def strata(self, y: Targets) -> np.ndarray | None:
        return y if y.ndim == 1 else None

    def class_weights(self, given: ClassWeight, y: Targets, weights: np.ndarray) -> np.ndarray:
        """With "balanced", every class in `y` gets the same total."""
        size = self.loss.size
        if y.shape[1:] not in ((), (size,)):
            return super().class_weights(given, y, weights)
        if isinstance(given, str):
            check_choice("class_weight", given, ["balanced"])
            totals = weights @ y if y.ndim > 1 else np.bincount(y, weights, minlength=size)
            return np.asarray(totals.mean() / np.where(totals > 0, totals, totals.mean()))
        if not isinstance(given, Mapping) and np.shape(given) != (size,):
            raise DefError(
                f"class_weight must be 'balanced', a dict or {size} numbers, got {given!r}."
            )
        by_class = np.ones(size)
        for label, weight in given.items() if isinstance(given, Mapping) else enumerate(given):
            if self.classes and isinstance(given, Mapping):
                label = labels.indices(self.classes, [label])[0]
            if label not in range(size):
                raise DefError(f"class_weight names {label!r}, but classes are 0 to {size - 1}.")
            check_number(f"class_weight[{label}]", weight, 0)
            by_class[int(label)] = weight
        return by_class

    def mean(self, y: Targets, weights: np.ndarray) -> np.ndarray:
        if y.ndim > 1:
            return super().mean(y, weights)
        return np.asarray(np.bincount(y, weights, self.loss.size) / weights.sum())

    def sums(self, chosen: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        size, y = self.loss.size, y.argmax(axis=1) if y.ndim > 1 else y
        sums: Sums = {
            "hits": np.bincount(y, weights * (chosen == y), size),
            "predicted": np.bincount(chosen, weights, size),
            "actual": np.bincount(y, weights, size),
            "support": np.bincount(y, minlength=size),
        }
        if size <= MAX_CONFUSION:
            sums["pairs"] = np.bincount(y * size + chosen, minlength=size**2).reshape(size, size)
        return sums

    def figures(self, sums: Sums, constant: Sums) -> Scores:
        each, actual = per_class(sums), sums["actual"]
        return {
            "accuracy": float(sums["hits"].sum() / actual.sum()),
            "balanced_accuracy": float(each["recall"][actual > 0].mean()),
            "macro_f1": float(each["f1"][sums["predicted"] + actual > 0].mean()),
            "per_class": as_lists(each),
        } | ({"confusion": sums["pairs"].tolist()} if "pairs" in sums else {})
