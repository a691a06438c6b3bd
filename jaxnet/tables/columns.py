"""One column as it was understood, and how its cells become a net's inputs."""

import functools
import re
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxnet.data.labels import BOOLEANS, forms
from jaxnet.errors import DataError, warn
from jaxnet.storage import Saved
from jaxnet.tables import categories, cells, dates, kinds, numbers, stand_ins

KNOTS, MEASURED_ROWS = 32, 100_000
BOUND = 3.0
"""Scaled numbers approach this, however far out they lie."""

MAX_LEVELS = 1_000_000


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
        known = np.sort(_thinned(values[~np.isnan(values)]))
        known = known if len(known) else np.zeros(1)
        distinct, shares = np.unique(known), np.linspace(0, 1, KNOTS)
        low, median, high = np.quantile(known, [0.25, 0.5, 0.75])
        knots = np.unique([np.quantile(v, shares, method="nearest") for v in (known, distinct)])
        # Ranking the distinct values too keeps them apart where one value fills most rows.
        by_row = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / 2 / len(known)
        by_value = (distinct.searchsorted(knots) + 0.5) / len(distinct)
        ranks = 1.75 * (by_row + by_value - 1)
        spread = (high - low) or (known[-1] - known[0]) / 2 or 1.0
        knots, ranks = (knots, ranks) if len(distinct) > 2 else (knots[:0], ranks[:0])
        missing = bool(np.isnan(values).any())
        return cls(float(median), float(spread), knots.tolist(), ranks.tolist(), missing)

    def inputs(self, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The rank, if there is one; and the distance, with any flag. NaN counts as the median."""
        missing = np.isnan(values)
        values = np.where(missing, self.median, values)
        z = (values - self.median) / self.spread
        ranks = [np.interp(values, self.knots, self.ranks)] if self.knots else []
        return ranks, [z / np.hypot(1, z / BOUND), *[missing] * self.flags_missing]

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Roughly the values below which those `shares` of the training rows lay."""
        ranks, knots = self.ranks or [0], self.knots or [self.median]
        return np.asarray(np.interp(3.5 * shares - 1.75, ranks, knots))


@dataclass(frozen=True)
class Column:
    """What training showed of a column.

    Attributes:
        name: Its name in the table.
        kind: One of `kinds.KINDS`.
        note: What was found, for people.
        scales: One for a number, and for each in a vector. A date has four: its time, month,
            weekday and hour.
        levels: The categories that get a code, with "" for missing. A number that mostly has one
            value gets codes for its other common ones, which often mean more than their size.
        is_complete: Whether `levels` has every category seen in training.
        spelling: The fields of its `numbers.Format` or `dates.Format`.
        gaps: How it said that a value is missing, with "" for all the usual ways.
        stand_ins: Its `raw` series in made-up rows, packed, from which explanations start.
    """

    name: str
    kind: str
    note: str
    scales: list[Scale] = field(default_factory=list)
    levels: list[str] | list[float] = field(default_factory=list)
    is_complete: bool = False
    spelling: dict[str, Any] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, table: pd.DataFrame, name: str, kind: str, most_spikes: int) -> Self:
        """Measures a column of training rows, as that `kind`."""
        values, column = table[name], cls(name, kind, "")
        if kind == "category":
            return column._with_levels(values)
        if kind == "number":
            spelling, parsed = numbers.Format.of(values, table)
            column, series = replace(column, spelling=asdict(spelling)), [parsed]
        elif kind.startswith("date"):
            written, days = dates.Format.of(values, kind.partition("_")[2] or None)
            kind = "_".join(filter(None, ["date", written.order]))
            column, series = cls(name, kind, "", spelling=asdict(written)), dates.parts(days)
        else:
            series = column._series(values, table)
        return column._with_scales(values, _finite(series, values), most_spikes)

    def _with_levels(self, values: pd.Series) -> Self:
        spellings = categories.counted(values)[1]
        counts: Counter[str] = Counter()
        for spelling, usual in categories.merged(spellings).items():
            counts[usual] += spellings[spelling]
        if len(counts) == 1:
            return replace(self, kind="ignored", note="constant")
        least = 1 if len(counts) <= min(16, len(values) / 2) else 2
        common = [usual for usual, count in counts.most_common(MAX_LEVELS) if count >= least]
        if not common:
            return replace(self, kind="ignored", note="no value occurs twice")
        if len(counts) - len(common) > max(10, len(values) / 4):
            warn(
                f"Column {self.name!r} is read as categories, but many, such as "
                f"{counts.most_common()[-1][0]!r:.40}, occur only once and so count for nothing."
            )
        # A level keeps its spelling only where that tells it from another.
        kin = Counter(map(categories.loose, counts))
        levels = sorted(s if kin[categories.loose(s)] > 1 else categories.loose(s) for s in common)
        rare = f", {len(counts) - len(levels):,} of them rare" * (len(counts) > len(levels))
        note, gaps = f"{len(counts):,} values{rare}", [""] * ("" in kin)
        column = replace(self, note=note, levels=levels, is_complete=not rare, gaps=gaps)
        return replace(column, stand_ins=[stand_ins.packed(column._codes(values))])

    def _with_scales(self, values: pd.Series, series: list[np.ndarray], most_spikes: int) -> Self:
        is_gap = np.isnan(series[0])
        if is_gap.all() and cells.text(values).notna().any():
            found = f"{cells.first(cells.text(values).dropna())} is no {self.kind.split('_')[0]}"
            raise DataError(f"{found}. Respell it, or give it the kind 'category' or 'ignored'.")
        if is_gap.all() or not (is_gap.any() or any(np.ptp(part) for part in series)):
            return replace(self, kind="ignored", note="constant", spelling={})
        # A word that recurs among numbers is a way to say that there is no answer.
        words = cells.text(values[is_gap]).fillna("").str.lower().tolist()
        gaps = [
            w for w, n in Counter(words).items() if not w or (n > 1 and not re.search(r"\d", w))
        ]
        known = series[0][~is_gap]
        notes = [f"{known.min():.6g} to {known.max():.6g}"] * (self.kind == "number")
        notes += [f"{len(series)} numbers"] * (self.kind == "vector")
        notes += [f"{is_gap.mean():.1%} missing"] * bool(is_gap.any())
        levels = _spikes(known, most_spikes) if self.kind == "number" else []
        column = replace(self, note=", ".join(notes), levels=levels, gaps=sorted(gaps))
        scales, made_up = list(map(Scale.of, series)), list(map(stand_ins.packed, series))
        return replace(column, scales=scales, stand_ins=made_up)

    def raw(self, values: pd.Series, table: pd.DataFrame) -> list[np.ndarray]:
        """A series of numbers for each of `scales`; or for categories, their codes."""
        if self.kind == "category":
            return [self._codes(values)]
        series = _finite(self._series(values, table), values)
        if len(series) != len(self.scales):
            raise DataError(f"it has {len(series)} numbers in a cell, not {len(self.scales)}.")
        if not (is_gap := np.isnan(series[0])).any():
            return series
        unread = cells.text(values[is_gap])
        self._notice(unread[unread.isna()], values)
        if len(strays := unread[unread.notna() & ~unread.str.lower().isin(self.gaps)]):
            unit = self.spelling.get("unit")
            wanted = f"number in {unit}" if unit else self.kind.partition("_")[0]
            found = f"{cells.first(strays)} is no {wanted}"
            if strays.nunique() > 1 and len(strays) > len(values) / 2:
                raise DataError(f"{found}, and nor are most of its cells.")
            warn(f"In column {self.name!r}, {found}. Such cells count as missing.")
        return series

    def _series(self, values: pd.Series, table: pd.DataFrame) -> list[np.ndarray]:
        if self.kind == "vector":
            return list(kinds.vectors(values, len(self.scales) or None).T)
        if self.kind.startswith("date"):
            return dates.parts(dates.Format(**self.spelling).read(values))
        parsed = numbers.Format(**self.spelling).read(values, table)
        if self.kind == "boolean" or self.spelling.get("span") in ((0, 1), [0, 1]):
            words = cells.strings(values[np.isnan(parsed)]).str.lower().map(BOOLEANS)
            parsed = parsed.copy()
            parsed[np.isnan(parsed)] = words.to_numpy(float, na_value=np.nan)
        is_stray = self.kind == "boolean" and ~np.isin(parsed, (0, 1))
        return [np.where(is_stray, np.nan, parsed)]

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {level: i for i, level in enumerate(self.levels)}

    def _codes(self, values: pd.Series) -> np.ndarray:
        codes, spellings = categories.counted(values)

        def place(spelling: str) -> int:
            tried = forms(spelling) if categories.loose(spelling) else (spelling, "")
            return next((self._places[form] for form in tried if form in self._places), -1)

        found = np.array(list(map(place, spellings)))[codes]
        if (found < 0).any():
            unknown = cells.text(values[found < 0])
            self._notice(unknown[unknown.isna()], values)
            if len(new := unknown.dropna()) and (self.is_complete or len(new) == len(values)):
                warn(
                    f"Column {self.name!r} has values that training never saw, or hardly, such as "
                    f"{new.iloc[0]!r}. They count as none of its categories."
                )
        return np.asarray(found)

    def _notice(self, empty: pd.Series, values: pd.Series) -> None:
        """Warns of `empty` cells among `values`, unless training had its share of them."""
        if len(empty) == len(values) >= 20:
            warn(f"Column {self.name!r} is empty, so the model has less to go on.")
        elif len(empty) and not self.gaps:
            warn(
                f"Column {self.name!r} had no gaps in training, but has {len(empty):,} now, the "
                f"first in row {empty.index[0]}. The model can only guess at them."
            )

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
        ranks, numbers = zip(*map(Scale.inputs, self.scales, raw, strict=True), strict=True)
        codes = [pd.Index(self.levels).get_indexer(pd.Index(raw[0]))] if self.levels else []
        return [r for own in ranks for r in own], [n for own in numbers for n in own], codes

    def stand_in_inputs(self) -> list[np.ndarray]:
        """The `inputs` of its `stand_ins`. An older file has none, so its ranks or levels serve."""
        raw = list(map(stand_ins.unpacked, self.stand_ins))
        if not raw:
            shares = stand_ins.shares(self.name)
            raw = [s.quantiles(shares) for s in self.scales] or [shares * len(self.levels) // 1]
        return [series for group in self.inputs(raw) for series in group]

    @property
    def widths(self) -> tuple[int, int, int]:
        """How many of each `inputs` gives."""
        ranks = sum(bool(scale.knots) for scale in self.scales)
        return ranks, sum(1 + scale.flags_missing for scale in self.scales), int(bool(self.levels))

    def to_saved(self) -> Saved:
        return asdict(self), {}


def _spikes(values: np.ndarray, most: int) -> list[float]:
    """Beside one that fills most rows, the values that recur too far apart to do so by chance."""
    distinct, repeats = np.unique(_thinned(values), return_counts=True)
    spikes = distinct[repeats >= 4]
    if repeats.max() <= repeats.sum() / 2 or not 8 <= len(spikes) <= len(distinct) <= most:
        return []
    return spikes.tolist() if np.median(np.diff(spikes)) > 4 * np.diff(distinct).min() else []


def _thinned(values: np.ndarray) -> np.ndarray:
    if len(values) <= MEASURED_ROWS:
        return values
    picked = np.random.default_rng(0).choice(values, MEASURED_ROWS)
    return np.append(picked, [values.min(), values.max()])


def _finite(series: list[np.ndarray], values: pd.Series) -> list[np.ndarray]:
    for part in series:
        if len(huge := np.flatnonzero(np.abs(part) > 1e150)):
            row = values.index[int(huge[0])]
            raise DataError(f"row {row} has {part[huge[0]]}, but values must be finite.")
    return series
