"""From a file, an array or a list of rows to a DataFrame with one name for each column."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import DataError, DefError
from jaxnet.tables import files, numbers
from jaxnet.tables.header import MAX_COLUMNS

Named = tuple[pd.Series, str | None]
"""One value for each row; and the name of their column, if they are one."""


def read(source: Any, **options: Any) -> pd.DataFrame:
    """A whole table. The `options` are those of `chunks`."""
    parts = list(chunks(source, **options))
    return parts[0] if len(parts) == 1 else pd.concat(parts)


def chunks(
    source: Any,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    names: Collection[str] = (),
) -> Iterator[pd.DataFrame]:
    """A table a few megabytes at a time, with the cells of a text file still as text.

    Empty rows of a file are left out. What is not given is found.

    Args:
        source: A DataFrame, an array, a list of rows or of dicts, or the path of a CSV, TSV,
            gzip, Parquet or xlsx file.
        header: Whether a file's first row names its columns. Without names, they count from 0.
        separator: The character between a file's cells.
        decimal: The decimal mark, "." or ",". Numbers such as 1,234 are rewritten to show it.
        encoding: That of a text file, by any name that Python knows, such as "gbk".
        sheet: A workbook's sheet, by its name or its number from 0.
        names: Column names to expect, which help to find the sheet and the header.
    """
    if decimal not in (None, ".", ",") or len(separator or ",") != 1:
        raise DefError("decimal must be '.' or ',', and separator must be one character.")
    is_file, done = isinstance(source, str | os.PathLike), 0
    options = files.Options(header, separator, decimal, encoding, sheet, names)
    for part in files.blocks(source, options) if is_file else [_in_memory(source, names)]:
        if part.shape[1] > MAX_COLUMNS:
            raise DataError(f"there are {part.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        part = part.set_axis(_unique(part.columns), axis=1)
        if is_file or not (isinstance(part.index, pd.RangeIndex) and part.index.step == 1):
            part.index = pd.RangeIndex(done, done + len(part))
        for name in part.columns if decimal else ():
            part[name] = numbers.spelled_out(part[name], str(decimal))
        done += len(part)
        if len(part):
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


def series(table: pd.DataFrame, given: Any, what: str) -> Named:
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


def _in_memory(source: Any, names: Collection[str]) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name in names and name not in source]
        return source.reset_index(levels) if levels else source
    if hasattr(source, "toarray") and source.shape[1] <= MAX_COLUMNS:
        source = source.toarray()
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
