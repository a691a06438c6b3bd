"""Rows that are no examples: totals, units, repeated headers and footnotes."""

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import warn
from jaxnet.tables import cells, header, numbers

EDGE = 3
"""How near to an end of the table a row of grand totals is looked for."""

MOST_COLUMNS, MOST_LABELS = 24, 5_000
TOLERANCE = 2e-3
"""A sum of rounded numbers misses their rounded sum by less than this share."""


def examples(table: pd.DataFrame, target: pd.Series) -> np.ndarray:
    """Which rows are examples. Warns of the others."""
    some = table.loc[cells.sample(target, 200).index].iloc[:, : 2 * MOST_COLUMNS]
    typed = [name for name in some.columns if _is_typed(some[name])][:MOST_COLUMNS]
    kept = np.ones(len(table), bool)
    for what, find in ("headers, units or notes", _notes), ("totals", _totals):
        if len(rows := np.flatnonzero(kept)[find(table[kept], typed, target[kept])]):
            kept[rows] = False
            shown = ", ".join(cells.text(table.iloc[rows[0]].astype(object)).dropna())
            others = f" So are {len(rows) - 1:,} more." * (len(rows) > 1)
            warn(f"Row {table.index[rows[0]]} holds {what}, and is left out: {shown:.80}.{others}")
    return kept


def _is_typed(values: pd.Series) -> bool:
    if values.dtype.kind in "biufmM":
        return values.dtype.kind != "b"
    known = values[cells.text(values).notna()]
    return bool(len(known)) and header.are_typed(known).mean() > 0.5


def _notes(table: pd.DataFrame, typed: list[str], target: pd.Series) -> np.ndarray:
    """Rows with words or nothing in place of numbers, whose target no real row shares."""
    if target.dtype.kind in "biufmM":
        return np.zeros(len(table), bool)
    labels = cells.text(target)
    firsts = (labels.notna() & ~labels.duplicated()).to_numpy(bool, copy=True)
    firsts[firsts] = ~numbers.readings(labels[firsts]).are_numbers
    firsts &= firsts.cumsum() <= MOST_LABELS
    suspects = labels[firsts][_oddness(table[firsts], typed) > 0]
    is_suspect = labels.isin(suspects).to_numpy(bool)
    oddness = pd.Series(_oddness(table[is_suspect], typed), labels[is_suspect]).groupby(level=0)
    # A whole class may lack its numbers, so rows that are merely bare must also be few.
    is_few = oddness.size() <= np.where(oddness.min() > 1, max(3, len(table) / 20), 1)
    return labels.isin(is_few.index[is_few & (oddness.min() > 0)]).to_numpy(bool)


def _oddness(rows: pd.DataFrame, typed: list[str]) -> np.ndarray:
    """2 for rows that have words for numbers or repeat the names, 1 for bare ones, and else 0."""
    rows = rows.iloc[:, : 2 * MOST_COLUMNS].astype(object)
    if rows.empty:
        return np.zeros(len(rows), int)
    texts = cells.text(pd.Series(rows.to_numpy().ravel())).to_numpy(object, na_value="")
    texts = texts.reshape(rows.shape)
    is_name = np.vectorize(key)(texts) == np.array([key(name) for name in rows.columns])
    is_typed, is_filled = header.are_typed(rows[typed]), texts[:, rows.columns.isin(typed)] != ""
    has_words = (is_filled & ~is_typed).sum(axis=1) > is_typed.sum(axis=1)
    is_bare = ~is_typed.any(axis=1) & (2 * (texts != "").sum(axis=1) <= max(2, rows.shape[1]))
    return np.asarray(np.where(has_words | (is_name.mean(axis=1) > 0.5), 2, is_bare))


def _totals(table: pd.DataFrame, typed: list[str], target: pd.Series) -> np.ndarray:
    """Rows whose numbers are the sums of others: of each run above them, or of all."""
    columns = [table[name] for name in typed] + [target] * (target.name not in typed)
    found = [numbers.roughly(values) for values in columns if values.dtype.kind not in "bM"]
    marks = np.zeros(len(table), bool)
    if not (found := [column for column in found if not np.isnan(column).all()]) or len(table) < 6:
        return marks
    values = np.stack(found, axis=1)
    marks[_subtotals(values)] = True
    ends = [*range(len(table) - 1, len(table) - EDGE - 1, -1), *range(EDGE)]
    # Totals may stand beside means and the like, so they are tried without their neighbours too.
    for row, depth in ((row, depth) for row in ends for depth in range(EDGE + 1)):
        others = ~marks
        others[[row, *(ends[:depth] if row >= EDGE else ends[EDGE : EDGE + depth])]] = False
        is_unique = (values[others] != values[row]).all(axis=0)
        sums = np.nansum(values[others], axis=0)
        means = sums / np.maximum(1, (~np.isnan(values[others])).sum(axis=0))
        is_sum, is_mean = _match(values[row], sums) & is_unique, _match(values[row], means)
        count = (~np.isnan(values[row])).sum()
        is_total = is_sum.any() and 2 * (is_sum | is_mean).sum() >= count
        marks[row] |= is_total or ((is_mean & is_unique).sum() == count > 2)
    return marks


def _subtotals(values: np.ndarray) -> list[int]:
    """The rows that end each run, if runs that end in their sums make up the whole table."""
    before = np.cumsum(np.nan_to_num(values), axis=0) - np.nan_to_num(values)
    rows: list[int] = []
    start, reach = 0, 64
    while start < len(values):
        window = slice(start + 1, start + reach)
        is_sum = _match(values[window], before[window] - before[start])
        counts = (np.nan_to_num(values[window]) != 0).sum(axis=1)
        if len(hits := np.flatnonzero(2 * is_sum.sum(axis=1) > counts)):
            rows.append(start + 1 + int(hits[0]))
            start, reach = rows[-1] + 1, 64
        elif start + reach >= len(values):
            break
        else:
            reach *= 8
    is_whole = len(values) - start <= EDGE and 2 <= len(rows) <= len(values) / 3
    # Small whole numbers can add up by chance, and then do so alike each time.
    return (
        rows
        if is_whole and len(np.unique(np.nan_to_num(values[rows]), axis=0)) > len(rows) / 2
        else []
    )


def _match(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values - expected) < TOLERANCE * np.abs(values))
