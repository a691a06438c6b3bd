"""A file of any format as blocks of a table."""

import csv
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from jaxnet.data.labels import key
from jaxnet.errors import DataError, FileError, JaxnetError, check_choice, warn
from jaxnet.storage import FilePath, file_errors, has_suffix
from jaxnet.tables import cells, delimited, header, numbers

BLOCK_ROWS = 2**16
MAX_CELLS = 10**8
DAMAGE = (ValueError, LookupError, EOFError, SyntaxError, TypeError, csv.Error, pa.ArrowException)


class Options(NamedTuple):
    """What a user may say of a file. `tables.read` explains each."""

    header: bool | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | int | None
    names: Collection[str]


def blocks(path: FilePath, options: Options) -> Iterator[pd.DataFrame]:
    """Raises `FileError` for a file that is missing, damaged or no table."""
    source = Path(path).expanduser()
    with file_errors("read", path):
        with source.open("rb") as file:
            start = file.read(4)
        try:
            if start == b"PAR1" or has_suffix(path, ".parquet", ".pq"):
                yield from _parquet(source)
            elif start == b"PK\3\4" or has_suffix(path, ".xlsx", ".xlsm"):
                yield from _workbook(source, options)
            else:
                yield from _text(source, options)
        except JaxnetError:
            raise
        except UnicodeError as error:
            cause = "is not text, or its encoding needs naming with encoding= or --encoding"
            raise FileError(f"{path} {cause} ({error}).") from None
        except (*DAMAGE, zipfile.BadZipFile, zlib.error) as error:
            raise FileError(f"cannot read {path} as a table: {error}") from None


def _text(source: Path, options: Options) -> Iterator[pd.DataFrame]:
    grid = delimited.read(source, options.separator, options.encoding, options.names)
    for number, block in enumerate(header.tables(grid, options.header, options.names)):
        # Semicolons are the habit of places that write a thousand as 1.000.
        if grid.separator == ";" and not (number or options.decimal or numbers.decimal_mark(block)):
            for _, values in block.head(header.SAMPLE_ROWS).reset_index(drop=True).items():
                found = numbers.readings(values)
                if found.are_ambiguous.any() and found.are_numbers.mean() > 0.5:
                    cell = cells.first(values[found.are_ambiguous])
                    raise DataError(f"{cell} may mark decimals or thousands. {numbers.ADVICE}")
        yield block


def _parquet(source: Path) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    def exact(dtype: pa.DataType) -> Any:  # With gaps, integers would become floats.
        return pd.ArrowDtype(dtype) if pa.types.is_integer(dtype) else None

    for batch in pyarrow.parquet.ParquetFile(source).iter_batches(BLOCK_ROWS):
        block = batch.to_pandas(types_mapper=exact)
        is_counted = block.index.names == [None] and block.index.dtype.kind in "iu"
        yield block.reset_index(drop=is_counted, allow_duplicates=True)


def _workbook(source: Path, options: Options) -> Iterator[pd.DataFrame]:
    import openpyxl

    with source.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # They are of styles and the like.
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheet = _sheet(book.worksheets, options)
            rows = list(_cells(sheet, _merged_downwards(sheet)))
    columns = sorted({column for row in rows for column in row})
    if len(rows) * len(columns) > MAX_CELLS:
        raise DataError(f"it spans {len(rows) * len(columns):,} cells; the limit is {MAX_CELLS:,}.")
    grid = header.Grid([[row.get(column) for column in columns] for row in rows], iter([]))
    for block in header.tables(grid, options.header, options.names):
        yield block.infer_objects()


def _merged_downwards(sheet: Any) -> dict[tuple[int, int], int]:
    """The row and column of each cell that is merged with some below it, and its last row."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as xml:  # A sheet that is only read does not list them.
        ranges = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml.read())
    corners = (range_boundaries(cells.decode()) for cells in ranges)
    return {(top - 1, left - 1): bottom - 1 for left, top, _, bottom in corners if bottom > top}


def _cells(sheet: Any, merged: Mapping[tuple[int, int], int]) -> Iterator[dict[int, Any]]:
    """The cells that hold something, by column. A run of empty rows counts as one."""
    sheet.reset_dimensions()  # Or each row is padded out to the furthest cell of any.

    above: dict[int, tuple[Any, int]] = {}

    def filled(number: int, row: tuple[Any, ...]) -> dict[int, Any]:
        trimmed = (cell.strip() if isinstance(cell, str) else cell for cell in row)
        own = {i: cell for i, cell in enumerate(trimmed) if cell is not None and cell != ""}
        above.update({i: (own[i], merged[number, i]) for i in own if (number, i) in merged})
        return own and {i: cell for i, (cell, last) in above.items() if number <= last} | own

    rows = map(filled, itertools.count(), sheet.iter_rows(values_only=True))
    for is_filled, run in itertools.groupby(rows, bool):
        yield from run if is_filled else [{}]


def _sheet(sheets: list[Any], options: Options) -> Any:
    """The one asked for; or else the first visible one with the expected columns and much else."""
    if (asked := options.sheet) is not None:
        choices = {str(i): sheet for i, sheet in enumerate(sheets)}
        choices |= {sheet.title: sheet for sheet in sheets if isinstance(asked, str)}
        check_choice("sheet", str(asked), choices)
        return choices[str(asked)]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(visible) == 1:
        return visible[0]
    starts = {sheet: list(itertools.islice(_cells(sheet, {}), 1000)) for sheet in visible}
    expected = set(map(key, options.names))
    sizes = {sheet: sum(len(row) for row in rows if len(row) > 1) for sheet, rows in starts.items()}
    hits = {
        sheet: max((len(expected & {*map(key, row.values())}) for row in rows[:30]), default=0)
        for sheet, rows in starts.items()
    }
    likely = [sheet for sheet in visible if hits[sheet] == max(hits.values())]
    chosen, *others = [s for s in likely if 4 * sizes[s] >= max(map(sizes.__getitem__, likely))]
    if others:
        warn(f"The sheet {chosen.title!r} is read. For {others[0].title!r}, use sheet= or --sheet.")
    return chosen
