"""What kind of thing a column seems to hold."""

import re

import numpy as np
import pandas as pd

from jaxnet.data.labels import BOOLEANS
from jaxnet.errors import DataError
from jaxnet.tables import cells, dates, numbers, units

KINDS = (
    *("number", "category", "boolean", "vector", "text", "ignored"),
    *("date", "date_dmy", "date_mdy", "date_ymd"),
)
ID_WORDS = {"", "id", "uid", "key", "index", "idx", "row", "rownames", "unnamed", "no", "nr"}
TIME_WORDS = {"t", "time", "year", "month", "week", "day", "hour", "minute", "second", "step"}
ZERO_PADDED = r"0\d+"
SHORT = "it holds names or short phrases. To use them, give it the kind 'text'"
FEWEST_WORDS = 3


def guess(values: pd.Series) -> tuple[str, str]:
    """The kind, and for a column that is of no use, why."""
    if values.isna().all():
        return "ignored", "all missing"
    if dates.only_look_like_numbers(values):
        return "date", ""
    if values.dtype.kind in "biufmM":
        return {"b": "boolean", "M": "date"}.get(values.dtype.kind, "number"), ""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category", ""
    head = values[:2000]
    if (
        numbers.plain(head) is not None
        and not cells.matches(cells.strings(head), r"0\d+|\D*").mean() > 0.01
    ):
        return "number", ""
    known = _known(values)
    if not len(known):
        return "ignored", "all missing"
    texts = cells.text(known)
    if cells.matches(texts, r"(?s)[\[(].*[\])]").all():
        sizes = {len(_numbers_in(cell)) for cell in known}
        if len(sizes) == 1 and (min(sizes) > 1 or (min(sizes) and texts.iloc[0][0] == "[")):
            return "vector", ""
    if set(texts.str.lower()) <= BOOLEANS.keys() and not cells.matches(texts, r"\d").all():
        return "boolean", ""
    found, is_varied = numbers.readings(known), texts.nunique() > 0.9 * len(texts)
    is_padded = cells.matches(texts, ZERO_PADDED).sum() > 0.01 * len(texts)
    if _mostly(texts, found.are_numbers) and (is_varied or not is_padded) and not _are_names(texts):
        convertible = ~np.isnan(
            units.converted(np.ones(len(known)), found.unit, units.usual(found.unit))
        )
        if _mostly(texts, found.are_numbers & convertible):
            return "number", ""
        if is_varied:
            return "ignored", f"it mixes the units {', '.join(sorted({*found.unit} - {''})[:4])}"
    if _mostly(texts, dates.are_dates(texts)):
        return "date", ""
    if _words(texts) >= FEWEST_WORDS and _are_often_new(values):
        return "text", ""
    if is_varied and (whole := cells.text(values).dropna()).nunique() > 0.9 * len(values):
        is_id = whole.is_unique and not cells.count(texts, f"[ {cells.UNSPACED}]").any()
        return "ignored", "an id" if is_id else SHORT
    return "category", ""


def _are_names(texts: pd.Series) -> bool:
    """Whether they only look like numbers: seats such as 3A and 9B, or bands such as <5 and >5."""
    letters = {*texts.str[-1]} if cells.matches(texts, r"\d+[A-Z]").all() else set()
    are_limits = cells.matches(texts.drop_duplicates(), "=?[<>≤≥].*")
    are_bands = len(are_limits) <= 12 and bool(are_limits.mean() > 0.5)
    return are_bands or (len(letters) > 1 and not letters <= numbers.MAGNITUDES.keys())


def _words(texts: pd.Series) -> float:
    """How many the different cells have on average. One that may be part of a name counts half.

    So does each character of a script without spaces.
    """
    starts = " " + texts.drop_duplicates().str[:200]
    words, names = (
        cells.count(starts, rf"\s\pP?{start}") for start in (r"\pL", r"\p{Lu}[\p{Ll}.]")
    )
    return float(np.mean(words - names / 2 + cells.count(starts, f"[{cells.UNSPACED}]") / 2))


def _are_often_new(values: pd.Series) -> bool:
    """Whether so many cells occur only once that categories would say nothing of new rows."""
    counts = cells.text(values).value_counts()
    return bool((counts == 1).sum() > max(5, counts.sum() / 10))


def is_serial(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers only tells the rows apart.

    Its values are whole and all different; and they count the rows, or its name says what they are.
    """
    head = values[:1000]
    if (head % 1 != 0).any() or len(np.unique(head)) < len(head) or not pd.Index(values).is_unique:
        return False
    words = name_words(name)
    counts_rows = len(values) >= 20 and np.ptp(values) < 2 * len(values)
    return has_id_name(name) or (counts_rows and not {w.rstrip("s") for w in words} & TIME_WORDS)


def has_id_name(name: str) -> bool:
    words = name_words(name) or [name]
    return words[-1] in ID_WORDS or words[0] == "id"


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*", name)]


def vectors(values: pd.Series, size: int | None) -> np.ndarray:
    """``(rows, size)``, from lists, arrays or their text. A missing cell is all NaN."""
    rows = [_numbers_in(cell) for cell in values]
    size = size or max(map(len, rows)) or 1
    if wrong := [i for i, row in enumerate(rows) if len(row) not in (0, size)]:
        raise DataError(
            f"row {values.index[wrong[0]]} has {len(rows[wrong[0]])} numbers, not {size}."
        )
    return np.array([row if len(row) else np.full(size, np.nan) for row in rows])


def _numbers_in(cell: object) -> np.ndarray:
    if isinstance(cell, str):
        cell = re.split(r"[\s,;]+", cell.strip("[]() \n,"))
    try:
        return np.array(cell if isinstance(cell, list | tuple | np.ndarray) else [], float).ravel()
    except ValueError, TypeError:
        return np.empty(0)


def _known(values: pd.Series) -> pd.Series:
    """A sample of the cells that are not missing, however few they are."""
    some = cells.sample(values)
    if (is_known := cells.text(some).notna()).sum() < 100 and len(some) < len(values):
        return cells.sample(values[cells.text(values).notna()])
    return some[is_known]


def _mostly(texts: pd.Series, fit: np.ndarray) -> bool:
    """Whether the cells that do not `fit` are slips, or a few words that stand for no answer."""
    strays, is_varied = texts[~fit], texts[fit].nunique() > 10
    if len(strays) <= 0.05 * len(texts) and (is_varied or len(strays) < 5):
        return True
    return is_varied and strays.nunique() <= 12 and not strays.str.contains(r"\d").any()
