"""A file as blocks of cells, before any row is taken for a header."""

import csv
import io
import itertools
import statistics
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from jaxnet.errors import FileError
from jaxnet.storage import FilePath, file_errors, has_suffix
from jaxnet.tables.cells import UNTYPED

BLOCK_BYTES, BLOCK_ROWS = 2**23, 2**16
SAMPLE_LINES = 60
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = [",", ";", "\t", "|", " "]


class Block(NamedTuple):
    """Some rows, and in a text file what stood between their `cells`."""

    cells: pd.DataFrame
    separator: str | None = None


def has_names(path: FilePath) -> bool:
    """Whether the format keeps its column names apart from its rows."""
    return has_suffix(path, ".parquet", ".pq")


def blocks(path: FilePath, separator: str | None) -> Iterator[Block]:
    """Raises `FileError` for a file that is missing, damaged or no table."""
    source = Path(path).expanduser()
    with file_errors("read", path):
        source.open("rb").close()  # For the system's own words on a missing file or a folder.
        try:
            if has_names(path):
                for batch in pyarrow.parquet.ParquetFile(source).iter_batches(BLOCK_ROWS):
                    yield Block(batch.to_pandas())
            elif has_suffix(path, ".xlsx", ".xlsm"):
                yield Block(pd.read_excel(source, header=None, keep_default_na=False))
            else:
                yield from _delimited(source, separator)
        except (ValueError, KeyError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
            raise FileError(f"cannot read {path} as a table: {error}") from None


def _delimited(source: Path, separator: str | None) -> Iterator[Block]:
    with pa.input_stream(source) as stream:
        head = stream.read(BLOCK_BYTES)
    if len(head) == BLOCK_BYTES:  # Ends the sample between characters.
        head = head[: (head.rfind(b"\n") + 1) // 2 * 2]
    decoded = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in (sample := str(decoded)):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252.")
    lines = list(itertools.islice(filter(str.strip, io.StringIO(sample, None)), SAMPLE_LINES))
    if not lines:
        return
    if separator is None:  # Titles stand in the first lines, so the later ones tell.
        dialect = clevercsv.Sniffer().sniff("".join(lines[len(lines) // 4 :]), SEPARATORS)
        separator = (dialect and dialect.delimiter) or ","
    widths = [len(row) for row in csv.reader(lines, delimiter=separator)]
    width = max(statistics.multimode(widths))
    titles = widths.index(width)

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        is_title = any(row.text.strip() == line.strip() for line in lines[:titles])
        is_short = 2 * row.actual_columns <= width + 1
        return (
            "skip" if (is_title and is_short) or not row.text.strip(f"{separator} \t") else "error"
        )

    names = list(map(str, range(width)))
    for batch in pyarrow.csv.open_csv(
        source,
        pyarrow.csv.ReadOptions(
            column_names=names, encoding=decoded.encoding, block_size=BLOCK_BYTES, use_threads=False
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ):
        trimmed = pa.table(list(map(pyarrow.compute.utf8_trim_whitespace, batch.columns)), names)
        yield Block(trimmed.to_pandas(types_mapper=lambda _: UNTYPED), separator)
