"""What kind of thing a column holds, and how its cells become a net's inputs."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import DataError, warn
from jaxnet.tables import cells

Mark = str | None

KINDS = ("number", "category", "boolean", "date", "date_dmy", "date_mdy", "ignored")
BOOLEANS = dict.fromkeys(["true", "yes", "1"], 1.0) | dict.fromkeys(["false", "no", "0"], 0.0)
ID_NAME = r"(|index|unnamed: 0|(.*[ _])?id)"
KNOTS = 32
BOUND = 3.0
"""Scaled numbers approach this, however far out they lie."""


class Scale(NamedTuple):
    """How one series of numbers is brought near 0, measured on the training rows.

    Each value gives its distance from the median, and its rank by interpolating between `knots`.
    """

    median: float
    spread: float
    knots: list[float]
    ranks: list[float]
    flags_missing: bool

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        known = np.sort(values[~np.isnan(values)])
        distinct, shares = np.unique(known), np.linspace(0, 1, KNOTS)
        low, median, high = np.quantile(known, [0.25, 0.5, 0.75])
        knots = np.unique([np.quantile(v, shares, method="nearest") for v in (known, distinct)])
        # Ranking the distinct values too keeps them apart where one value fills most rows.
        by_row = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / 2 / len(known)
        by_value = (distinct.searchsorted(knots) + 0.5) / len(distinct)
        ranks = 1.75 * (by_row + by_value - 1)
        spread = (high - low) or (known[-1] - known[0]) / 2 or 1.0
        knots, ranks = (knots, ranks) if len(distinct) > 2 else (knots[:0], ranks[:0])
        missing = len(known) < len(values)
        return cls(float(median), float(spread), knots.tolist(), ranks.tolist(), missing)

    def inputs(self, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The rank, if there is one; and the distance, with any flag. NaN counts as the median."""
        missing = np.isnan(values)
        values = np.where(missing, self.median, values)
        z = (values - self.median) / self.spread
        ranks = [np.interp(values, self.knots, self.ranks)] if self.knots else []
        return ranks, [z / np.hypot(1, z / BOUND), *[missing] * self.flags_missing]


@dataclass(frozen=True)
class Column:
    """One column as it was understood.

    Attributes:
        name: Its name in the table.
        kind: One of `KINDS`.
        note: What was found, for people.
        scales: One for a number. A date has four: its time, month, weekday and hour.
        levels: The categories that get a code, with "" for missing. A number that mostly has one
            value gets codes for its other common ones, which often mean more than their size.
        is_complete: Whether `levels` has every category seen in training.
    """

    name: str
    kind: str
    note: str
    scales: list[Scale] = field(default_factory=list)
    levels: list[str] | list[float] = field(default_factory=list)
    is_complete: bool = False

    @classmethod
    def of(
        cls, name: str, values: pd.Series, kind: str | None, most_levels: int, mark: Mark
    ) -> Self:
        """Measures training `values`, as the given `kind` or as what they seem to be."""
        guessed, kind = kind is None, kind or _guess(values)
        if kind == "ignored":
            return cls(name, kind, "all missing" if guessed else "as asked")
        if kind == "category":
            codes, keys = _keys(values)
            counts: Counter[str] = Counter()
            for level, count in zip(keys, np.bincount(codes, minlength=len(keys)), strict=True):
                counts[level] += int(count)
            counts = +counts
            least = 1 if len(counts) <= min(16, len(values) / 2) else 2
            common = sorted(counts, key=lambda level: (-counts[level], level))[:most_levels]
            levels = sorted(level for level in common if counts[level] >= least)
            if len(counts) == 1:
                return cls(name, "ignored", "constant")
            if not levels or (guessed and len(counts) > 0.9 * len(values)):
                return cls(name, "ignored", "an id or free text")
            rare = f", {len(counts) - len(levels):,} of them rare" * (len(counts) > len(levels))
            return cls(
                name, kind, f"{len(counts):,} values{rare}", levels=levels, is_complete=not rare
            )
        if kind == "date" and values.dtype.kind != "M":
            kind = "_".join(filter(None, [kind, cells.date_order(cells.text(values), None)]))
        series = _series(kind, values, mark)
        known = series[0][~np.isnan(series[0])]
        distinct, repeats = np.unique(known, return_counts=True)
        if len(distinct) + (len(known) < len(values)) < 2:
            return cls(name, "ignored", "constant")
        is_serial = len(distinct) == len(values) and (known == known.round()).all()
        if guessed and is_serial and re.fullmatch(ID_NAME, name, re.IGNORECASE):
            return cls(name, "ignored", "an id")
        notes = [f"{distinct[0]:.6g} to {distinct[-1]:.6g}"] * (kind == "number")
        notes += [f"{1 - len(known) / len(values):.1%} missing"] * (len(known) < len(values))
        spikes = distinct[repeats >= 4].tolist()
        is_spiky = (
            repeats.max() > len(known) / 2 and len(spikes) >= 8 and len(distinct) <= most_levels
        )
        scales = list(map(Scale.of, series))
        return cls(
            name, kind, ", ".join(notes), scales, spikes if is_spiky and kind == "number" else []
        )

    def raw(self, values: pd.Series, mark: Mark) -> list[np.ndarray]:
        """A series of numbers for each of `scales`; or for categories, their codes."""
        if self.kind != "category":
            return _checked(self.kind, values, _series(self.kind, values, mark))
        codes, keys = _keys(values)
        places: dict[object, int] = {level: i for i, level in enumerate(self.levels)}
        found = np.array([places.get(k, places.get(k.swapcase(), -1)) for k in keys])[codes]
        new = np.flatnonzero((found < 0) & (codes < len(keys) - 1))
        if len(new) and (self.is_complete or len(new) == len(values)):
            warn(
                f"Column {self.name!r} has values that training never saw, or hardly, such as "
                f"{values.iloc[new[0]]!r}. They count as none of its categories."
            )
        return [found]

    def inputs(self, raw: list[np.ndarray]) -> tuple[list[np.ndarray], ...]:
        """Its ranks, its other numbers and its codes."""
        if self.kind == "category":
            return [], [], raw
        if self.kind == "number" and (knots := self.scales[0].knots):
            far = np.abs(raw[0] - self.scales[0].median) > 5 * (knots[-1] - knots[0])
            if far.mean() > 0.5:
                warn(
                    f"Column {self.name!r} has values such as {raw[0][far][0]:.6g}, but in "
                    f"training it ran from {knots[0]:.6g} to {knots[-1]:.6g}. Check its units."
                )
        ranks, numbers = zip(*map(Scale.inputs, self.scales, raw), strict=True)
        codes = [pd.Index(self.levels).get_indexer(pd.Index(raw[0]))] if self.levels else []
        return [r for own in ranks for r in own], [n for own in numbers for n in own], codes

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many of each `inputs` gives."""
        ranks = sum(bool(scale.knots) for scale in self.scales)
        return ranks, sum(1 + scale.flags_missing for scale in self.scales), int(bool(self.levels))


def _guess(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if values.dtype.kind in "biufmM":
        kind = {"b": "boolean", "M": "date"}.get(values.dtype.kind, "number")
        return kind if values.notna().any() else "ignored"
    known = cells.text(values).dropna()
    known = known.iloc[:: 1 + len(known) // 2000]
    if not len(known):
        return "ignored"
    if known.str.lower().isin(["true", "false", "yes", "no"]).all():
        return "boolean"
    for kind, fits in ("number", cells.look_like_numbers), ("date", cells.look_like_dates):
        strays = known[~fits(known)]
        # One word among many different numbers is a way to say that a value is missing.
        if len(strays) <= 0.05 * len(known) or (strays.nunique() == 1 and known.nunique() > 10):
            return kind
    return "category"


def _keys(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place in a list of keys, which ends in "" for missing cells."""
    codes, spellings = cells.text(values).factorize()
    return codes % (len(spellings) + 1), [*map(key, spellings.tolist()), ""]


def _series(kind: str, values: pd.Series, mark: Mark) -> list[np.ndarray]:
    if kind == "boolean":
        codes, keys = _keys(values)
        series = [np.array([BOOLEANS.get(level, np.nan) for level in keys])[codes]]
    elif kind == "number":
        series = [cells.numbers(values, mark)]
    else:
        times = cells.dates(values, kind.partition("_")[2] or None)
        days = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        parts = days, times.dt.month, times.dt.day_of_week, days % 1 * 24
        series = [part.to_numpy(float, na_value=np.nan) for part in parts]
    if len(huge := np.flatnonzero(np.abs(series[0]) > 1e150)):
        row = values.index[int(huge[0])]
        raise DataError(f"row {row} has {series[0][huge[0]]}, but values must be finite.")
    return series


def _checked(kind: str, values: pd.Series, series: list[np.ndarray]) -> list[np.ndarray]:
    """Names the cells that are filled, and yet gave no number."""
    strays = cells.text(values[np.isnan(series[0])]).dropna()
    if len(strays):
        found = f"{strays.iloc[0]!r} in row {strays.index[0]} is no {kind.partition('_')[0]}"
        if strays.nunique() > 1 and len(strays) > len(values) / 2:
            raise DataError(f"{found}, and nor are most of its cells.")
        warn(f"In column {values.name!r}, {found}. Such cells count as missing.")
    return series
