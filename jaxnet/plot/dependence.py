"""Partial dependence: how a table's model answers real rows when one column is changed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxnet.plot.judged import Judged

ROWS, POINTS, PERIODS, MOST_LEVELS = 200, 10, 20, 8


@dataclass(frozen=True)
class Dependence:
    """The mean `outputs` of some rows, when they take one column's cell from each of `groups`.

    Attributes:
        kind: "number", "date" or "category".
        values: Each row's number, days or code.
        groups: Rows that share a value, or whose dates lie in one period.
    """

    name: str
    kind: str
    values: np.ndarray
    groups: list[np.ndarray]
    outputs: np.ndarray

    @classmethod
    def of(cls, judged: Judged, name: str) -> Self:
        kind, values = judged.columns[name].kind.partition("_")[0], judged.raw(name)[0]
        if kind == "boolean" or len(np.unique(values[~np.isnan(values)])) <= 2:
            kind = "category"
        groups = {"number": _points, "date": _periods, "category": _levels}[kind](values)
        (names, owners), some = judged.model.inputs.origins(), judged.sample(ROWS).data
        rng = np.random.default_rng(0)
        donors = judged.data.x[np.array([rng.choice(group, some.count) for group in groups])]
        mixed = np.where(owners == names.index(name), donors, some.x)
        outputs = judged.model.outputs(replace(some, x=np.concatenate(mixed)))
        means = outputs.reshape(*mixed.shape[:2], -1).mean(axis=1, dtype=float)
        return cls(name, kind, values, groups, means)


def _levels(values: np.ndarray) -> list[np.ndarray]:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return [np.flatnonzero(codes == k) for k in np.argsort(-counts)[:MOST_LEVELS]]


def _periods(days: np.ndarray) -> list[np.ndarray]:
    """A period has all weekdays and hours, which single dates would show as noise."""
    edges = np.linspace(np.nanmin(days), np.nanmax(days), PERIODS, endpoint=False)
    periods = np.where(np.isnan(days), -1, np.digitize(days, edges))
    return [np.flatnonzero(periods == k) for k in np.unique(periods[periods >= 0])]


def _points(values: np.ndarray) -> list[np.ndarray]:
    """Values that occur: some where the rows are dense, and some spread evenly between those."""
    known = values[~np.isnan(values)]
    dense = np.quantile(known, np.linspace(0.01, 0.99, POINTS), method="nearest")
    low, high = (dense[0], dense[-1]) if np.ptp(dense) else (known.min(), known.max())
    even = [known[np.abs(known - at).argmin()] for at in np.linspace(low, high, POINTS)]
    return [np.flatnonzero(values == at) for at in np.unique([dense, even])]
