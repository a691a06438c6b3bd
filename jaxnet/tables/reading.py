"""From a file, an array or a list of rows to a DataFrame with one name for each column."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import DataError, DefError
from jaxnet.tables import cells, files
from jaxnet.tables.files import Block

SAMPLE_ROWS = 500
MAX_COLUMNS = 20_000


def read(
    source: Any,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    names: Collection[str] = (),
) -> pd.DataFrame:
    """A table, with the cells of a text file still as text. Empty rows of a file are left out.

    Args:
        source: A DataFrame, an array, a list of rows or of dicts, or the path of a CSV, TSV,
            gzip, Parquet or xlsx file.
        header: Whether a file's first row names its columns. Without names, they count from 0.
        separator: The character between a file's cells.
        decimal: The decimal mark, "." or ",". Like the last two, it is found unless given.
        names: Column names to expect, which help to tell a header from data.
    """
    parts = list(chunks(source, header=header, separator=separator, decimal=decimal, names=names))
    return parts[0] if len(parts) == 1 else pd.concat(parts)


def chunks(
    source: Any,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    names: Collection[str] = (),
) -> Iterator[pd.DataFrame]:
    """`read`, a few megabytes at a time."""
    if decimal not in (None, ".", ",") or len(separator or ",") != 1:
        raise DefError("decimal must be '.' or ',', and separator must be one character.")
    is_file = isinstance(source, str | os.PathLike)
    parts = files.blocks(source, separator) if is_file else iter([Block(_in_memory(source))])
    if is_file and not files.has_names(source):
        parts = _below_header(parts, header, {key(name) for name in names})
    done = 0
    for part, between in (block for block in parts if len(block.cells)):
        if part.shape[1] > MAX_COLUMNS:
            raise DataError(f"there are {part.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        part = part.set_axis(_unique(part.columns), axis=1)
        if is_file or not (isinstance(part.index, pd.RangeIndex) and part.index.step == 1):
            part.index = pd.RangeIndex(done, done + len(part))
        if decimal:
            part = part.assign(**{k: cells.spelled_out(part[k], decimal) for k in _texts(part)})
        # Semicolons are the habit of places that write a thousand as 1.000.
        if between == ";" and not (decimal or done or decimal_mark(part)):
            cells.numbers(_as_one_column(part.head(SAMPLE_ROWS)), cells.DOUBTFUL)
        done += len(part)
        yield part
    if not done:
        raise DataError(f"{source if is_file else 'the table'} has no rows of data.")


def is_unnamed(table: pd.DataFrame) -> bool:
    return list(table.columns) == list(map(str, range(table.shape[1])))


def find(table: pd.DataFrame, name: str) -> str | None:
    """The column called `name`, or the one that differs only in case, spaces or underscores."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if _loose(column) == _loose(name)]
    return alike[0] if len(alike) == 1 else None


def column_named(table: pd.DataFrame, name: str | int) -> str:
    """`find`, or else the column at that position. Raises `DataError` if there is none."""
    if (found := find(table, str(name))) is not None:
        return found
    if str(name).removeprefix("-").isdecimal() and -table.shape[1] <= int(name) < table.shape[1]:
        return str(table.columns[int(name)])
    listed = ", ".join(table.columns[:40]) + (", ..." if table.shape[1] > 40 else "")
    has = f"no header, so its columns are {listed}" if is_unnamed(table) else listed
    raise DataError(f"there is no column {name!r}. The table has {has}.")


def series(table: pd.DataFrame, given: Any, what: str) -> tuple[pd.Series, str | None]:
    """One value for each row; and the column's name, if `given` names one."""
    if isinstance(given, str | int | np.integer):
        name = column_named(table, str(given))
        return table[name], name
    if np.ndim(given) == 2 and np.shape(given)[1] == 1:
        given = np.asarray(given)[:, 0]
    if np.shape(given) != (len(table),):
        raise DataError(
            f"{what} must be a column's name, or one value for each of the {len(table)} rows, but "
            f"has shape {np.shape(given)}."
        )
    values = given if isinstance(given, pd.Series | list) else np.asarray(given)
    return pd.Series(values).set_axis(table.index), None


def _loose(name: str) -> str:
    return key(name.replace("_", " ")).casefold()


def _in_memory(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "toarray"):
        raise DataError("the table is sparse. Pass table.toarray().")
    if hasattr(source, "to_pandas"):  # Polars and Arrow.
        return pd.DataFrame(source.to_pandas())
    if isinstance(source, pd.Series):
        raise DataError("a Series may be a row or a column. Pass table[[name]] or table.iloc[[i]].")
    if isinstance(source, Mapping) and not any(np.ndim(value) for value in source.values()):
        source = [source]
    if isinstance(source, list | tuple) and source:
        if all(np.ndim(cell) == 0 and not isinstance(cell, Mapping) for cell in source):
            raise DataError("a table is a list of rows. For one row, pass [row].")
        if not isinstance(source[0], Mapping) and len({len(row) for row in source}) > 1:
            raise DataError("the table's rows differ in length.")
    try:
        return pd.DataFrame(np.asarray(source) if hasattr(source, "__array__") else source)
    except (ValueError, TypeError) as error:
        raise DataError(f"cannot take this {type(source).__name__} as a table: {error}") from None


def _unique(columns: pd.Index) -> list[str]:
    """The names as text. A repeated one gets its count, as in "age (2)"."""
    seen: Counter[str] = Counter()
    names: dict[str, None] = {}
    for given in columns:
        name = base = str(given).strip()
        while name in names:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        names[name] = None
    return list(names)


def _as_one_column(table: pd.DataFrame) -> pd.Series:
    return cells.text(pd.Series(table.to_numpy(object).ravel(), table.index.repeat(table.shape[1])))


def _texts(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in table.dtypes.items() if dtype.kind in "OU"]


def decimal_mark(table: pd.DataFrame) -> str | None:
    """The one that the table's first rows show, if they do."""
    texts = table.head(SAMPLE_ROWS)[_texts(table)]
    return cells.decimal_mark(_as_one_column(texts)) if texts.size else None


def _below_header(
    parts: Iterator[Block], header: bool | None, expected: set[str]
) -> Iterator[Block]:
    """Drops empty rows and titles, and names the columns."""
    columns = None
    for part, separator in parts:
        filled = np.array([_is_filled(values) for _, values in part.items()], bool, ndmin=2).T
        counts = filled.sum(axis=1)
        if not counts.all():
            part, counts = part[counts > 0], counts[counts > 0]
        if columns is None and len(part):
            # A title fills far fewer cells than the header below it.
            top = int(np.argmax(2 * counts > counts[:SAMPLE_ROWS].max()))
            if header is not False and _is_header(part.iloc[top:], expected):
                part, header = part.iloc[top:], True
            elif header is None:
                header = bool(top) and _is_header(part, expected)
            columns = part.iloc[0].fillna("") if header else range(part.shape[1])
            part = part.iloc[int(header) :]
        if columns is not None:
            yield Block(part.set_axis(list(columns), axis=1), separator)


def _is_filled(values: pd.Series) -> np.ndarray:
    if values.dtype != cells.UNTYPED:  # Those of a text file are trimmed already.
        values = values.astype("string").str.strip()
    return (values != "").to_numpy(bool, na_value=False)


def _is_header(part: pd.DataFrame, expected: set[str]) -> bool:
    """Whether the first row is unlike the rest: words above numbers, or words that never recur."""
    sample = part.iloc[:SAMPLE_ROWS, :200]
    flat = _as_one_column(sample)
    known = flat.notna().to_numpy().reshape(sample.shape)
    typed = (cells.look_like_numbers(flat) | cells.look_like_dates(flat)).reshape(sample.shape)
    votes = 0.0
    for i in map(int, np.flatnonzero(known[0])):
        is_typed = typed[1:, i].sum() > 0.9 * known[1:, i].sum()
        first, *rest = map(key, [sample.iat[0, i]] if is_typed else sample.iloc[known[:, i], i])
        if not typed[0, i] and first in expected and first not in rest:
            return True
        if is_typed:  # Names can be numbers too, such as years.
            votes += -0.01 if typed[0, i] else 1
        elif first in rest:
            votes -= 1
        elif len(set(rest)) < len(rest) / 4:  # A sorted file may hold the value further down.
            votes += -1 if (part.iloc[1:, i] == part.iloc[0, i]).any() else 0.5
    return votes > 0 or [key(cell) for cell in part.iloc[0]] == list(map(str, range(part.shape[1])))
