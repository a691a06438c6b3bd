"""A text file as rows of cells. Odd lines cost time, but never a row."""

import csv
import io
import itertools
import re
import statistics
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from jaxnet.tables import header
from jaxnet.tables.cells import UNTYPED

BLOCK_BYTES, SAMPLE_BYTES = 2**23, 2**15
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
NONE = "\0"
"""The separator of a file with one column."""
ALIGNED = [r'"[^"]*"|\S+', r"\S+(?: \S+)*"]
"""A cell among runs of spaces; and one that may hold single spaces."""


def read(
    source: Path, separator: str | None, encoding: str | None, names: Collection[str]
) -> header.Grid:
    with pa.input_stream(source) as stream:
        start = stream.read(BLOCK_BYTES)
    found = chardet.detect(start, max_bytes=BLOCK_BYTES, include_encodings=ENCODINGS)["encoding"]
    file = io.TextIOWrapper(pa.input_stream(source), encoding or found or "utf-8")
    lines = file.readlines(SAMPLE_BYTES) + list(itertools.islice(file, 10))
    if sum(line.count("\0") for line in lines) > sum(map(len, lines)) / 1000:
        raise ValueError("it is not text. Tables are read from CSV, xlsx and Parquet files.")
    separator = separator or _separator([line.strip("\n") for line in lines if line.strip()], names)
    rows = _Rows(file, separator, lines)
    head = [*itertools.islice(rows, header.SAMPLE_ROWS), *rows.waiting_ones()]
    return header.Grid(head, rows.blocks(statistics.mode(map(len, head or [[]]))), separator)


def _separator(lines: list[str], names: Collection[str]) -> str:
    """A character, or one of `ALIGNED`. Titles stand in the first lines, so the later ones tell."""
    if not lines or lines[0].strip() in names:
        return NONE
    if not re.search(r"[,;\t| ]", lines[0]) and header.are_typed(lines[1:]).all():
        return NONE
    body = lines[len(lines) // 4 :]
    for pattern in sorted(ALIGNED, key=lambda pattern: -_evenness(lines, pattern)):
        if _evenness(body, pattern) > 0.9 and _is_only_separator(body, pattern):
            return pattern
    present = [mark for mark in SEPARATORS if sum(mark in line for line in body) > len(body) / 4]
    if len(present) > 1:
        import clevercsv

        dialect = clevercsv.Sniffer().sniff("\n".join(body)[:SAMPLE_BYTES], present)
        return (dialect and dialect.delimiter) or present[0]
    is_spaced = len({line.count(" ") for line in lines}) == 1 and " " in lines[0]
    return present[0] if present else " " if is_spaced else ","


def _is_only_separator(lines: list[str], pattern: str) -> bool:
    """Whether spaces part the cells, and any commas or the like lie within numbers or quotes."""
    found = [cell for line in lines for cell in re.findall(pattern, line)]
    marked = [cell for cell in found if re.search("[,;|]", re.sub('^".*"$', "", cell))]
    # Among tabs, spaces count only where every line pads its cells with them.
    has_tabs = any("\t" in line for line in lines) and not all("  " in line for line in lines)
    return not (
        has_tabs or any(cell[-1] == "," for cell in marked) or not header.are_typed(marked).all()
    )


def _evenness(lines: list[str], pattern: str) -> float:
    """The share of `lines` that have the usual number of cells, if that is more than one."""
    widths = [len(re.findall(pattern, line)) for line in lines]
    usual = statistics.mode(widths)
    return widths.count(usual) / len(widths) if usual > 1 else 0


class _Rows:
    """Iterates over a `file`'s rows, after those of the lines that are `waiting`."""

    def __init__(self, file: io.TextIOBase, separator: str, waiting: Iterable[str]) -> None:
        self.file, self.separator, self.waiting = file, separator, deque(waiting)
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))

    def __iter__(self) -> Iterator[list[str]]:
        return map(self._row, iter(self._line, ""))

    def waiting_ones(self) -> list[list[str]]:
        rows = []
        while self.waiting:
            rows.append(self._row(self._line()))
        return rows

    def blocks(self, width: int) -> Iterator[pd.DataFrame]:
        """The rest of the file, a few megabytes at a time."""
        with self.file:
            while text := self.file.read(BLOCK_BYTES) + self.file.readline():
                if (block := self._regular(text, width)) is None:
                    self.waiting.extend(io.StringIO(text))
                    block = header.frame(self.waiting_ones(), UNTYPED)
                yield block

    def _regular(self, text: str, width: int) -> pd.DataFrame | None:
        """All at once, if each line is a row of that `width` with its quotes in order."""
        plain, has_quotes = f'[^"\n{re.escape(self.separator)}]', '"' in text
        is_odd = has_quotes and (text.count('"') % 2 or re.search(f'"(?<={plain}"){plain}', text))
        if (
            is_odd
            or not width
            or self.separator in (*ALIGNED, NONE)
            or not self.separator.isascii()
        ):
            return None
        names = list(map(str, range(width)))
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            if not has_quotes or len(table) == text.rstrip().count("\n") + 1:
                trimmed = map(pyarrow.compute.utf8_trim_whitespace, table.columns)
                return pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, trimmed))))
        return None

    def _line(self) -> str:
        return self.waiting.popleft() if self.waiting else self.file.readline()

    def _row(self, line: str) -> list[str]:
        if self.separator in ALIGNED:
            return [cell.strip('"') for cell in re.findall(self.separator, line)]
        row = self._quoted(line) if '"' in line else line.split(self.separator)
        return [cell.strip() for cell in row]

    def _quoted(self, line: str) -> list[str]:
        """The row that starts with `line`. A quote that would swallow other rows is just text."""
        taken = [line]

        def lines() -> Iterator[str]:
            yield line
            for later in iter(self._line, ""):
                taken.append(later)
                yield later

        options: Any = {"delimiter": self.separator, "skipinitialspace": self.separator != " "}
        with suppress(csv.Error):
            row = next(csv.reader(lines(), strict=True, **options))
            if len(taken) == 1 or not self._are_rows(taken, row):
                return row
        self.waiting.extendleft(reversed(taken[1:]))
        return self._cells(line)

    def _cells(self, line: str) -> list[str]:
        """One line's cells, of which only those with a quote at each end are quoted."""
        mark = re.escape(self.separator)
        pattern = rf'(?: *"((?:\\"|""|[^"])*)" *|([^{mark}]*)){mark}'
        found = re.findall(pattern, line.strip("\n") + self.separator)
        return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in found]

    def _are_rows(self, lines: list[str], row: list[str]) -> bool:
        """Whether `lines` look alike as whole rows do, unlike the lines of one cell in `row`."""
        others = [i for i, cell in enumerate(row) if "\n" not in cell]

        def outline(line: str) -> tuple[int, list[bool], list[bool]]:
            cells = self._cells(line)
            are_numbers = [cells[i].lstrip("-")[:1].isdigit() for i in others if i < len(cells)]
            return len(cells), [cell[:1] == " " for cell in cells], are_numbers

        first, *rest = (outline(line) for line in lines if line.strip())
        has_shape = len(row) > 1 and first[0] == len(row) and first[:2] == rest[-1][:2]
        return has_shape and (first in rest or len(rest) > 10)
