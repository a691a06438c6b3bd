"""Numbers as people write them: with separators, currencies, units, brackets and limits."""

import functools
import numbers
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxnet.errors import DataError
from jaxnet.tables import cells, units

AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
CLOCK = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?$"
)
COMPOUND = r"(\d+) ?([a-z]+|') ?(\d+) ?([a-z]+|\")"
RESPELLINGS = {
    "[\u2212\u2013]": "-",
    "\u2019": "'",
    r"(\d)[.,]-+( ?\D*)$": r"\1\2",  # 45,- has no cents.
    r"[*†‡]+$": "",  # It has a footnote.
}
ZERO = r"^(\p{Sc}) *-+$|^-+ *(\p{Sc})$"
"""As accountants write it."""

MAGNITUDES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}
ADVICE = "Give the decimal mark, ',' or '.', as decimal= in tables.read, or as --decimal."


class Readings(NamedTuple):
    """Each cell's value if the decimal mark is a `point`, and if it is a `comma`; or else NaN."""

    point: np.ndarray
    comma: np.ndarray
    unit: np.ndarray

    @property
    def are_numbers(self) -> np.ndarray:
        return np.asarray(~(np.isnan(self.point) & np.isnan(self.comma)))

    @property
    def are_ambiguous(self) -> np.ndarray:
        return np.asarray((self.point < self.comma) | (self.point > self.comma))

    def votes(self) -> dict[str, int]:
        """How many cells allow only one mark."""
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        return {".": int((no_comma & ~no_point).sum()), ",": int((no_point & ~no_comma).sum())}


def readings(values: pd.Series) -> Readings:
    """A typed cell keeps its value. Durations and clock times are in days, as in Excel."""
    bare = np.full(len(values), "", object)
    if values.dtype.kind in "biufm":
        days = values.dt.total_seconds() / 86400 if values.dtype.kind == "m" else values
        return Readings(same := days.to_numpy(float, na_value=np.nan), same, bare)
    if values.dtype == object:
        is_typed = np.array([isinstance(cell, numbers.Number) for cell in values], bool)
        found = readings(cells.strings(values.mask(is_typed)))
        found.point[is_typed] = found.comma[is_typed] = values[is_typed].astype(float)
        return Readings(*found)
    codes, distinct = cells.text(values).factorize(use_na_sentinel=False)
    texts, size = pd.Series(distinct).str.replace(ZERO, r"0\1\2", regex=True), len(distinct)
    found = Readings(np.full(size, np.nan), np.full(size, np.nan), bare[:size])
    if (has_digits := cells.matches(texts, r".{0,12}\d.{0,60}")).any():
        for part, parsed in zip(found, _parse(texts[has_digits]), strict=True):
            part[has_digits] = parsed
    return Readings(*(part[codes] for part in found))


def roughly(values: pd.Series) -> np.ndarray:
    """The numbers by the likelier mark, for looking a column over. It refuses nothing."""
    if (parsed := plain(values)) is not None:
        return parsed
    found = readings(values)
    return _values(found, "," if found.votes()[","] > found.votes()["."] else ".")


def decimal_mark(table: pd.DataFrame) -> str | None:
    """The mark that more of the first cells show. 1,234 alone does not tell."""
    texts = table.select_dtypes(exclude=["number", "datetime", "bool"]).iloc[:500, :200]
    votes = readings(pd.Series(texts.to_numpy(object).ravel(), dtype=object)).votes()
    return None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)


def spelled_out(values: pd.Series, mark: str) -> pd.Series:
    """Rewrites numbers such as 1,234 in text, so that they show `mark` to be the decimal one."""
    found = readings(values)
    unclear, other = values[found.are_ambiguous].astype(str), ".,".replace(mark, "")
    clear = unclear.str.replace(rf"(\d)[{other}](\d{{3}})", r"\1\2", regex=True)
    clear = clear.str.replace(rf"(\d[{mark}]\d{{3}})", r"\g<1>0", regex=True)
    return values.mask(found.are_ambiguous, clear) if len(clear) else values


@dataclass(frozen=True)
class Format:
    """How a column of numbers was spelt in training.

    Attributes:
        decimal: Its decimal mark, if it showed one.
        is_grouped: Whether the other mark stood between its thousands.
        unit: Its unit or currency, into which others are converted.
        span: Its smallest and largest sizes, which tell 1.234 from 1,234 where nothing else does.
        is_whole: Whether it had only whole numbers.
        is_percent: Whether it had 64 for 64%, among cells that showed the sign.
    """

    decimal: str | None = None
    is_grouped: bool = False
    unit: str = ""
    span: tuple[float, float] | None = None
    is_whole: bool = False
    is_percent: bool = False

    @classmethod
    def of(cls, values: pd.Series, table: pd.DataFrame) -> tuple[Self, np.ndarray]:
        """The format of one of `table`'s columns, and its numbers."""
        mark, is_grouped, unit, is_percent = None, False, "", False
        if (parsed := plain(values)) is None:
            found = readings(values)
            mark, unit = cls()._mark(values, found, table), units.usual(found.unit)
            parsed = units.converted(_values(found, mark), found.unit, unit)
            signed, bare = (np.abs(parsed[_has_percent(values) == has]) for has in (True, False))
            if len(signed) >= 5 and len(bare := bare[bare > 0]):
                is_percent = bool(np.median(bare) > max(1, 10 * np.median(np.nan_to_num(signed))))
                parsed = _as_shares(parsed, values) if is_percent else parsed
            is_grouped = bool(mark and cells.strings(values).str.contains(_other(mark)).any())
        sizes = np.abs(parsed[np.isfinite(parsed)])
        span = (float(sizes.min()), float(sizes.max())) if len(sizes) else None
        return cls(mark, is_grouped, unit, span, bool((sizes % 1 == 0).all()), is_percent), parsed

    def read(self, values: pd.Series, table: pd.DataFrame) -> np.ndarray:
        """float64, with NaN for what is missing or no number.

        The rest of `table` can get a cell refused, but never gives it another value.
        """
        if self.decimal == "," or (parsed := plain(values)) is None:
            found = readings(values)
            mark = self._mark(values, found, table)
            parsed = units.converted(_values(found, mark), found.unit, self.unit)
        return _as_shares(parsed, values) if self.is_percent else parsed

    def _mark(self, values: pd.Series, found: Readings, table: pd.DataFrame) -> str | None:
        """The decimal mark for cells such as 1,234. Raises `DataError` if it is in doubt."""
        shown = [mark for mark, count in found.votes().items() if count]
        if not (unclear := found.are_ambiguous).any():
            return shown[0] if len(shown) == 1 else None
        cell, point, comma = values[unclear], found.point[unclear], found.comma[unclear]
        # What the cells mean by themselves: the mark of training, or else that 1.234 is plain.
        usual, has_points = self.decimal or ".", np.abs(point) < np.abs(comma)
        is_known = self.is_grouped or (has_points == (usual == ".")).all()
        as_usual, otherwise = (point, comma) if usual == "." else (comma, point)
        seem_otherwise = self._fit(otherwise) & ~self._fit(as_usual)
        if not shown and not (is_known and self.span and not seem_otherwise.any()):
            shown = [*filter(None, [decimal_mark(table) or units.mark(found.unit[unclear][0])])]
        if shown == [usual] or (not shown and is_known and not seem_otherwise.any()):
            return usual
        if len(shown) == 1 and (not is_known or not self.span or seem_otherwise.all()):
            return shown[0]
        clash = " The other cells, and those of training, do not agree on it." if shown else ""
        raise DataError(f"{cells.first(cell)} may mark decimals or thousands.{clash} {ADVICE}")

    def _fit(self, values: np.ndarray) -> np.ndarray:
        """Which `values` are like those of training. A misread mark is a factor of 1,000."""
        low, high = self.span or (0, np.inf)
        is_near = (np.abs(values) >= low / 30) & (np.abs(values) <= high * 30)
        return np.asarray(is_near & ~(self.is_whole & (values % 1 != 0)))


def _has_percent(values: pd.Series) -> np.ndarray:
    return cells.matches(cells.strings(values), ".*%.*")


def _as_shares(parsed: np.ndarray, values: pd.Series) -> np.ndarray:
    return np.where(_has_percent(values), parsed, parsed / 100)


def _other(mark: str | None) -> str:
    return r"\d,\d" if mark == "." else r"\d\.\d"


def _values(found: Readings, mark: str | None) -> np.ndarray:
    chosen, other = (found.comma, found.point) if mark == "," else (found.point, found.comma)
    return np.where(np.isnan(chosen), other, chosen)


def plain(values: pd.Series) -> np.ndarray | None:
    """The numbers at once, if they have a type, or are bare and show that 1.234 is not 1,234."""
    if values.dtype.kind in "biufm":
        return readings(values).point
    for tidy in (cells.strings, cells.text) if values.dtype != object else ():
        with suppress(pa.ArrowInvalid):
            parsed = cells.floats(texts := tidy(values))
            if ((np.abs(parsed[:200]) < 1) & (parsed[:200] != 0)).any():
                return parsed
            pointed = texts[texts.str.contains(".", regex=False, na=False)][:200]
            return None if len(pointed) and cells.matches(pointed, AMBIGUOUS).all() else parsed
    return None


@functools.cache
def _pattern() -> str:
    return (
        rf"^(?P<before>[-+(<>≤≥=~≈ ]*)(?P<currency>{units.currencies()})?(?P<inner>[-+( ]*)"
        r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?)(?P<power>[eE][+-]?\d+)?"
        rf"(?P<magnitude>(?:{'|'.join(filter(None, MAGNITUDES))})\b)?(?P<close>[ )]*)"
        r"(?P<unit>[[:alpha:][:^ascii:]$%/\"'][[:alpha:][:^ascii:]$/. ]{0,11}[23]?)?"
        r"(?P<after>[)+-]?)$"
    )


def _digits(mark: str) -> str:
    group = "[ '.]" if mark == "," else "[ ',]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"


def _parse(texts: pd.Series) -> Readings:
    tidy = texts.str.normalize("NFKC")
    for pattern, plainer in RESPELLINGS.items():
        tidy = tidy.str.replace(pattern, plainer, regex=True)
    if (has_two := cells.matches(tidy, COMPOUND)).any():
        tidy[has_two] = tidy[has_two].str.replace(COMPOUND, units.in_one_unit, regex=True)
    parts = cells.extract(tidy, _pattern()).fillna("")
    signs = parts["before"] + parts["inner"] + parts["after"]
    factor = np.where(signs.str.contains(r"[-(]"), -1, 1) * parts["magnitude"].map(MAGNITUDES)
    unit = parts["currency"] + parts["unit"]
    factor = factor.to_numpy(float) * np.where(unit == "%", 0.01, 1)

    def value(mark: str) -> np.ndarray:
        digits = parts["digits"].where(cells.matches(parts["digits"], _digits(mark)))
        bare = digits.str.replace(rf"[^\d{mark}]", "", regex=True).str.replace(",", ".")
        return np.asarray(factor * cells.floats(bare + parts["power"]))

    point, comma = value("."), value(",")
    if (is_clock := cells.matches(tidy, r".*\d:\d\d.*")).any():
        point[is_clock] = comma[is_clock] = _days(tidy[is_clock])
    return Readings(point, comma, unit.replace("%", "").str.strip().to_numpy(object))


def _days(texts: pd.Series) -> np.ndarray:
    parts = cells.extract(texts, CLOCK).replace("", None)
    days, hours, minutes, seconds = (cells.floats(parts[name]) for name in parts.columns[:4])
    half = parts["half"].fillna("").str.lower()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "p").to_numpy(bool))
    return np.asarray(
        np.nan_to_num(days) + (hours + minutes / 60 + np.nan_to_num(seconds) / 3600) / 24
    )
