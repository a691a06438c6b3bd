"""A column's cells as text, with every spelling of a missing value known for one."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "\\n", "?", "-"]
MISSING += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]  # A formula that failed.
IDEOGRAPHS = r"\p{Han}\p{Hiragana}\p{Katakana}"
UNSPACED = IDEOGRAPHS + r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""The scripts that put no spaces between words."""
UNTYPED = pd.ArrowDtype(pa.large_string())
"""The type of a text file's cells, which may spell anything."""


def strings(values: pd.Series) -> pd.Series:
    """Trimmed strings. Only a cell that holds nothing at all is NA."""
    if values.dtype == object:
        values = values.map(_readable)
    return values.astype("string[pyarrow]").str.strip()


def text(values: pd.Series) -> pd.Series:
    """`strings`, with NA for every spelling of a missing value."""
    trimmed = strings(values)
    return trimmed.mask(trimmed.str.lower().isin(MISSING))


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which of some `text` fit `pattern` from end to end."""
    return cells.str.fullmatch(pattern).to_numpy(bool, na_value=False)


def count(cells: pd.Series, pattern: str) -> np.ndarray:
    """How often `pattern` occurs in each of some `text`."""
    found = pyarrow.compute.count_substring_regex(pa.array(cells, pa.large_string()), pattern)
    return np.asarray(found)


def extract(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """A column of text for each named group in `pattern`. It is NA where a cell does not match."""
    found = pyarrow.compute.extract_regex(pa.array(cells, pa.large_string()), pattern)
    groups = zip(found.type.names, found.flatten(), strict=True)
    return pd.DataFrame({name: pd.arrays.ArrowStringArray(a) for name, a in groups}, cells.index)


def floats(cells: pd.Series) -> np.ndarray:
    """Plain numerals as float64, with NaN for NA."""
    return np.asarray(pa.array(cells).cast(pa.float64()), float)


def sample(values: pd.Series, size: int = 2000) -> pd.Series:
    """At most `size` cells, from all over and in their order."""
    if len(values) <= size:
        return values
    return values.iloc[np.sort(np.random.default_rng(0).choice(len(values), size, replace=False))]


def first(values: pd.Series) -> str:
    """The first cell and its row, for a message."""
    return f"{str(values.iloc[0])!r:.60} in row {values.index[0]}"


def _readable(cell: Any) -> Any:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    return str(cell) if isinstance(cell, list | tuple | dict) else cell
