"""Where in a file's rows the table lies: below any titles, and under which names."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import DataError
from jaxnet.tables import cells, dates, numbers

SAMPLE_ROWS, SAMPLE_COLUMNS = 300, 60
MAX_COLUMNS = 20_000


class Grid(NamedTuple):
    """A file's first rows as they are, and blocks of the rest. A text file has a `separator`."""

    head: list[list[Any]]
    rest: Iterator[pd.DataFrame]
    separator: str | None = None


def frame(rows: Sequence[Sequence[Any]], dtype: Any) -> pd.DataFrame:
    """Rows of any lengths, with NA where they end early."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise DataError(f"there are {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if width * len(rows) > 10**7 + 100 * sum(map(len, rows)):
        raise DataError(f"one row has {width:,} cells, far more than the others.")
    columns = enumerate(itertools.zip_longest(*rows))
    return pd.DataFrame({i: pd.Series(column, dtype=dtype) for i, column in columns})


def are_typed(values: Any) -> np.ndarray:
    """Which cells are numbers or dates."""
    flat = pd.Series(np.ravel(np.asarray(values, object)), dtype=object)
    found = numbers.readings(flat).are_numbers
    texts = cells.text(flat[~found])
    if cells.matches(texts, r".*\d\d.*").any():
        found[~found] = dates.are_dates(texts)
    return found.reshape(np.shape(values))


def tables(grid: Grid, header: bool | None, names: Collection[str]) -> Iterator[pd.DataFrame]:
    """The blocks of the table in `grid`, with named columns and without empty rows."""
    dtype = cells.UNTYPED if grid.separator else object
    head = frame(grid.head, dtype)
    if not _filled(head[:SAMPLE_ROWS]).any():
        return
    survey = _Survey(head[:SAMPLE_ROWS], {key(name) for name in names})
    top = survey.likeliest_header()
    has_names = survey.is_header(top) if header is None else header
    start = top + 1 if has_names else survey.first_row()
    body = pd.concat([head[start:], *itertools.islice(grid.rest, 1)], ignore_index=True)
    titles = [_name(cell) for cell in grid.head[top]] if has_names else []
    filled = _filled(body)
    ends = [row.nonzero()[0][-1] + 1 for row in filled[:SAMPLE_ROWS] if row.any()]
    width = int(np.median(ends)) if ends else 0
    if has_names and width == len(titles) + 1 and body[0][:SAMPLE_ROWS].dropna().is_unique:
        titles.insert(0, "")  # R gives its row names no header.
    extent = max(width, len(titles) if has_names else max(map(len, grid.head[start : start + 50])))
    titles += [""] * (extent - len(titles))
    kept = [i for i, title in enumerate(titles) if title or filled[:, i].any()]
    for block in itertools.chain([body], grid.rest):
        block = _fitted(block, kept, is_aligned=len(grid.separator or "") > 1)
        columns = [titles[i] for i in kept] if has_names else range(len(kept))
        yield block.reindex(columns=kept).astype(dtype).set_axis(columns, axis=1)


def _name(cell: Any) -> str:
    return "" if cell is None else str(cell).removesuffix(" 00:00:00")


def _filled(block: pd.DataFrame) -> np.ndarray:
    columns = [(values.array != "") & ~values.array.isna() for _, values in block.items()]
    return np.array(columns, bool).reshape(block.shape[::-1]).T


def _fitted(block: pd.DataFrame, kept: list[int], is_aligned: bool) -> pd.DataFrame:
    """The rows that hold something. Raises `DataError` if one's cells may be in wrong columns."""
    filled = _filled(block)
    if not (has_cells := filled.any(axis=1)).all():
        block, filled = block.loc[has_cells], filled[has_cells]
    inside = block.columns.isin(kept)
    is_odd = filled[:, ~inside].any(axis=1) | (is_aligned & ~filled[:, inside].all(axis=1))
    for row in np.flatnonzero(is_odd):
        own = block.iloc[row][filled[row]]
        is_note = row >= len(block) - 20 and are_typed(own).mean() < 0.5 and is_odd[row:].all()
        if not is_note:
            raise DataError(
                f"the row {' | '.join(map(str, own))!r:.100} has {len(own)} cells for {len(kept)} "
                "columns. Quote any cell that holds the separator, and between spaces write NA "
                "for an empty one."
            )
    return block


class _Survey:
    """What each of a file's first rows holds, in the columns that its later rows mostly fill.

    Attributes:
        known: Which cells are not missing.
        typed: Which are numbers or dates.
        words: How many words each row has in columns of numbers or dates.
        cover: How many of the columns it fills. The first may go without a name.
    """

    def __init__(self, head: pd.DataFrame, expected: set[str]) -> None:
        self.expected, self.filled, self.lengths = expected, _filled(head), head.count(axis=1)
        self.rows = np.flatnonzero(self.filled.any(axis=1))
        later = self.rows[len(self.rows) // 2 :]
        shares = self.filled[later].mean(axis=0)
        used = np.flatnonzero(shares > shares.max() / 2)[:SAMPLE_COLUMNS]
        self.cells = head.to_numpy(object)[:, used]
        known = cells.text(pd.Series(self.cells.ravel())).notna().to_numpy()
        self.known, self.typed = known.reshape(self.cells.shape), are_typed(self.cells)
        self.is_typed = self.typed[later].sum(axis=0) > 0.7 * self.known[later].sum(axis=0)
        self.words = (self.known & ~self.typed)[:, self.is_typed].sum(axis=1)
        self.cover = self.filled[:, used[1:]].sum(axis=1) + 1
        self.excess = self.filled[:, shares == 0].sum(axis=1)

    def likeliest_header(self) -> int:
        """One with an expected name; or else the fullest row of words above the data."""
        full = self.rows[self.cover[self.rows] > 0.7 * self.cover.max()]
        for row in full[:40]:
            if self.expected & set(map(key, self.cells[row][self.known[row] & ~self.typed[row]])):
                return int(row)
        is_data = self.words[full] == 0
        above = full[: 1 + np.argmax(is_data & np.append(is_data[1:], True))]
        paragraph = np.cumsum(~self.filled.any(axis=1))
        merits = (self.words > 0, paragraph, self.cover, self.words, -self.excess)
        return int(max(above, key=lambda row: [merit[row] for merit in merits]))

    def is_header(self, top: int) -> bool:
        """Whether a row is unlike those below: words above numbers, or words that never recur."""
        votes, below = 0.0, slice(top + 1, None)
        for i in np.flatnonzero(self.known[top]):
            compared = self.known[below, i] & ~(self.is_typed[i] & self.typed[below, i])
            first, rest = key(self.cells[top, i]), list(map(key, self.cells[below, i][compared]))
            recurs = rest.count(first) > 1 + len(self.rows) / 50
            if not self.typed[top, i] and first in self.expected and not recurs:
                return True
            if self.is_typed[i]:  # Names can be numbers too, such as years.
                votes += -0.01 if self.typed[top, i] else -1 if recurs else 1
            elif recurs or first in rest[:3]:
                votes -= 1
            elif first not in rest and len(set(rest)) < len(rest) / 4:
                votes += 0.5
        counts_columns = [*map(key, self.cells[top])] == [*map(str, range(len(self.is_typed)))]
        return votes > 0 or counts_columns

    def first_row(self) -> int:
        """The first below any titles, in a table without a header."""
        width = len(self.is_typed)
        is_lone = (self.filled.sum(axis=1) == 1) & (width > 1) & ~self.typed.any(axis=1)
        is_title = is_lone | (2 * self.lengths.to_numpy() <= width)
        return int(self.rows[is_title[self.rows].argmin()])
