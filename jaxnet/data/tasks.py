"""The two usual tasks: one class for each row, or values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from jaxnet.data import labels, ranking
from jaxnet.data.checks import as_indices, as_table, check_apart, check_finite
from jaxnet.data.choices import Choices, as_probability, per_class
from jaxnet.data.inputs import Standard
from jaxnet.data.task import ClassWeight, Scores, Sums, Task, as_lists, ratio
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

    def _shown(self, by_output: Mapping[int, float]) -> Any:
        return next(iter(by_output.values()))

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


class Values(Task):
    """Targets are ``(rows, n)``, or ``{"dim", "val"}`` for one output of each row."""

    def check(self, given: Any, rows: int, any_width: bool = False) -> Targets:
        listed = isinstance(given, list | tuple) and given and isinstance(given[0], Mapping)
        if not listed and not isinstance(given, Mapping):
            return as_table("y", given, rows, None if any_width else self.loss.size)
        for pair in given if listed else [given]:
            if not isinstance(pair, Mapping) or pair.keys() != {"dim", "val"}:
                raise DataError(
                    f"a target for one output needs the keys dim and val, got {pair!r:.60}."
                )
        dim, val = (
            as_table(f"y[{key!r}]", [p[key] for p in given] if listed else given[key], rows, 1)
            for key in ("dim", "val")
        )
        return {"dim": as_indices("dim", dim[:, 0], self.loss.size), "val": val}

    def check_single(self, x: Any, given: Any) -> Targets:
        """As in ConvNetJS, a lone number is for output 0."""
        is_lone = self.loss.size > 1 and not isinstance(given, Mapping) and np.size(given) == 1
        y = self.check([{"dim": 0, "val": given} if is_lone else given], 1)
        check_finite("y", _values(y))
        return y

    def cast(self, y: Targets) -> Targets:
        if isinstance(y, Mapping):
            own = self.standard and Standard(*(part[y["dim"], None] for part in self.standard))
            return {"dim": y["dim"], "val": replace(self, standard=own).cast(y["val"])}
        return super().cast(self.standard.apply(y) if self.standard else y)

    @property
    def names(self) -> tuple[str, ...]:
        return self.targets or super().names

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        return chosen[:, 0] if chosen.shape[1] == 1 else chosen

    def fitted(self, y: Targets, rows: np.ndarray, standardize: bool) -> Self:
        if self.standard:
            return self
        if not standardize:
            check_finite("y", _values(y))
            check_apart("y", _values(y), rows)
            return self
        # With pairs, outputs such as action values share one scale.
        parts = (np.resize(part, self.loss.size) for part in Standard.of(_values(y), rows))
        return replace(self, standard=Standard(*parts))

    def mean(self, y: Targets, weights: np.ndarray) -> np.ndarray:
        if not isinstance(y, Mapping):
            return super().mean(y, weights)
        totals = np.bincount(y["dim"], weights * y["val"][:, 0], self.loss.size)
        return ratio(totals, np.bincount(y["dim"], weights, self.loss.size))

    def assess(self, logits: np.ndarray, y: Targets) -> Any:
        errors = self._errors(logits, y)[0]
        return Task.assess(replace(self, standard=None), errors, np.zeros_like(errors))[0], logits

    def sums(self, chosen: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        errors, known = self._errors(chosen, y)
        parts = {"weight": known, "squared": errors**2, "absolute": np.abs(errors)}
        return {name: weights @ part for name, part in parts.items()}

    def figures(self, sums: Sums, constant: Sums) -> Scores:
        weight, squared, variance = sums["weight"], sums["squared"], constant["squared"]
        r2 = np.where(variance > 0, 1 - ratio(squared, variance), squared == 0)
        rmse, mae = ratio(squared, weight) ** 0.5, ratio(sums["absolute"], weight)
        each = as_lists({"rmse": rmse, "mae": mae, "r2": r2})
        scores = {
            "rmse": float(np.sqrt(squared.sum() / weight.sum())),
            "mae": float(sums["absolute"].sum() / weight.sum()),
            "r2": float(r2[weight > 0].mean()),
            "per_output": each,
        }
        by_target = {
            target: {name: values[i] for name, values in each.items()}
            for i, target in enumerate(self.targets)
        }
        return scores | ({"per_target": by_target} if len(by_target) > 1 else {})

    def _errors(self, values: np.ndarray, y: Targets) -> tuple[np.ndarray, np.ndarray]:
        """In float64, for targets with a large offset; and which outputs have a target."""
        known = np.ones(values.shape, bool)
        if isinstance(y, Mapping):
            known = y["dim"][:, None] == np.arange(self.loss.size)
        return known * (values - _values(y).astype(float)), known


def _values(y: Targets) -> np.ndarray:
    return np.asarray(y["val"] if isinstance(y, Mapping) else y)
