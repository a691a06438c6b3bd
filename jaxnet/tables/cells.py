"""What a column's cells mean, however they are spelled: numbers, dates or nothing."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxnet.errors import DataError

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "?", "-"]
DOUBTFUL = "?"
UNTYPED = pd.ArrowDtype(pa.large_string())
"""The type of a text file's cells, which may spell anything."""
DAY_AND_MONTH = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b"
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"\d{{4}}[./-]\d\d?[./-]\d|{DAY_AND_MONTH}"
    rf"|(?:[a-z]+,? )?(?:\d\d?\w*[ .-]+{MONTH}|{MONTH}\.? \d\d?\w*)[ ,.-]+\d\d"
)


def _as_strings(values: pd.Series) -> pd.Series:
    return values.astype("string[pyarrow]")


def text(values: pd.Series) -> pd.Series:
    """Trimmed strings, with NA for every spelling of a missing value."""
    trimmed = _as_strings(values).str.strip()
    return trimmed.mask(trimmed.str.lower().isin(MISSING))


def _number(mark: str) -> str:
    """The pattern of a number whose decimal mark is `mark`."""
    group, mark = "[ '" + ("." if mark == "," else ",") + "]", re.escape(mark)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


def _bare(cells: pd.Series) -> pd.Series:
    cells = (
        cells.str.normalize("NFKC")
        .str.replace("\u2212", "-")
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    )
    return cells.str.replace(" ?[$€£¥%] ?", "", regex=True)


def _fitting(bare: pd.Series, mark: str) -> np.ndarray:
    return bare.str.fullmatch(_number(mark)).to_numpy(bool, na_value=False)


def look_like_numbers(cells: pd.Series) -> np.ndarray:
    """Which cells of `text` are numbers, with either decimal mark."""
    bare = _bare(cells)
    return np.asarray(_fitting(bare, ".") | _fitting(bare, ","))


def decimal_mark(cells: pd.Series) -> str | None:
    """The mark under which more of `text` are numbers. 1,234 alone does not tell."""
    return _likelier_mark(_bare(cells))


def _likelier_mark(bare: pd.Series) -> str | None:
    points, commas = _fitting(bare, ".").sum(), _fitting(bare, ",").sum()
    return None if points == commas else "." if points > commas else ","


def numbers(values: pd.Series, usual: str | None = None) -> np.ndarray:
    """float64, with NaN for what is missing or is no number. Durations are in days, as in Excel.

    `usual` is the table's decimal mark, or `DOUBTFUL` where 1.234 may be a thousand.
    """
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    if values.dtype.kind == "m":
        return np.asarray(pd.TimedeltaIndex(values).total_seconds() / 86400, float)
    if usual in (".", None):
        for tidy in _as_strings, text:  # Plain numbers need none of the slower steps below.
            with suppress(pa.ArrowInvalid):
                return np.asarray(pa.array(tidy(values)).cast(pa.float64()), float)
    cells = text(values)
    bare = _bare(cells)
    mark = _likelier_mark(bare) or usual
    if mark in (None, DOUBTFUL):
        signs = bare.str.contains("[.,]" if mark else ",").to_numpy(bool, na_value=False)
        if len(unclear := bare[signs & _fitting(bare, ",") & _fitting(bare, ".")]):
            raise DataError(
                f"{unclear.iloc[0]!r}, in row {unclear.index[0]}, may mark decimals or thousands. "
                "Give the decimal mark, ',' or '.', as decimal= in tables.read, or as --decimal."
            )
        mark = "."
    plain = bare.where(_fitting(bare, mark)).str.replace(rf"[^\deE+{mark}-]", "", regex=True)
    parsed = np.asarray(pa.array(plain.str.replace(",", ".")).cast(pa.float64()), float)
    return np.where(cells.str.contains("%").to_numpy(bool, na_value=False), parsed / 100, parsed)


def spelled_out(values: pd.Series, mark: str) -> pd.Series:
    """Text in which numbers such as 1,234 are rewritten to show that `mark` is the decimal one."""
    before, after = r"^([^\w.,]*[1-9]\d{0,2})", r"(\d{3})([^\w.,]*)$"
    values = values.astype(str).str.replace(
        f"{before}[{'.,'.replace(mark, '')}]{after}", r"\1\2\3", regex=True
    )
    return values.str.replace(f"{before}[{mark}]{after}", rf"\1{mark}\g<2>0\3", regex=True)


def look_like_dates(cells: pd.Series) -> np.ndarray:
    return cells.str.match(f"(?:{DATE})", case=False).to_numpy(bool, na_value=False)


def date_order(cells: pd.Series, usual: str | None) -> str | None:
    """Whether dates such as 01/02/2024 are "dmy" or "mdy", by those that tell; or else `usual`."""
    dated = cells[cells.str.match(DAY_AND_MONTH).to_numpy(bool, na_value=False)]
    first, second = (
        dated.str.replace(f"{DAY_AND_MONTH}.*", group, regex=True).astype("int64[pyarrow]")
        for group in (r"\1", r"\2")
    )
    if (first > 12).any() and (second > 12).any():
        examples = dated[first > 12].iloc[0], dated[second > 12].iloc[0]
        raise DataError(f"some dates put the day first and some the month: {examples}.")
    if (telling := (first > 12) | (second > 12)).any():
        order = "dmy" if (first > 12).any() else "mdy"
        # In a file that was really saved the other way round, most dates tell.
        if usual not in (None, order) and telling.sum() < min(len(dated), max(3, len(dated) / 4)):
            raise DataError(f"{dated[telling].iloc[0]!r} is not in the order of training, {usual}.")
        return order
    if usual is None and dated.str.match(r"\d+\.").any():
        return "dmy"
    if usual is None and len(unclear := dated[first != second]):
        raise DataError(
            f"the date {unclear.iloc[0]!r} in row {unclear.index[0]} may put the day or the month "
            "first. Write it as 2024-12-31, or train with the kind 'date_dmy' or 'date_mdy'."
        )
    return usual


def dates(values: pd.Series, order: str | None = None) -> pd.Series:
    """Times in UTC, with NaT for what is missing or is no date."""
    if values.dtype.kind == "M":
        return pd.to_datetime(values, utc=True)
    cells = text(values)
    cells = cells.where(look_like_dates(cells))
    iso = r"\3-\2-\1" if date_order(cells, order) == "dmy" else r"\3-\1-\2"
    for pattern, new in (DAY_AND_MONTH, iso), (r"^([0-6]\d-\d)", r"20\1"), (r"^(\d\d-\d)", r"19\1"):
        cells = cells.str.replace(pattern, new, regex=True)
    times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    spelled = pd.to_datetime(cells[times.isna()], format="mixed", errors="coerce", utc=True)
    return times.dt.as_unit("ms").fillna(spelled.dt.as_unit("ms"))
