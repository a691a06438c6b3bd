"""The task of predicting one value or several for each row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from jaxnet.data.checks import as_indices, as_table, check_apart, check_finite
from jaxnet.data.inputs import Standard
from jaxnet.data.task import Scores, Sums, Task, as_lists, ratio
from jaxnet.errors import DataError
from jaxnet.layers import Targets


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
