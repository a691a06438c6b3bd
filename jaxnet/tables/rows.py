"""Rows that are no examples: totals, units, repeated headers and footnotes."""

import itertools

import numpy as np
import pandas as pd

from jaxnet.data.labels import key
from jaxnet.errors import warn
from jaxnet.tables import cells, header, numbers

EDGE = 6
"""How near to an end of the table a row of grand totals is looked for."""

MOST_COLUMNS, MOST_LABELS = 24, 5_000
LONGEST_RUN = 2**15
TOLERANCE = 2e-3
"""A sum of rounded numbers misses their rounded sum by less than this share."""


def examples(table: pd.DataFrame, target: pd.Series) -> np.ndarray:
    """Which rows are examples. Warns of the others."""
    some = table.iloc[:, : 2 * MOST_COLUMNS]
    sample = some.loc[cells.sample(target, 100).index]
    known = cells.text(pd.Series(sample.to_numpy(object).ravel())).notna().to_numpy()
    counts = header.are_typed(sample).sum(axis=0), known.reshape(sample.shape).sum(axis=0)
    typed = some.columns[2 * counts[0] > counts[1]].tolist()[:MOST_COLUMNS]
    kept = np.ones(len(table), bool)
    for what, find in ("headers, units or notes", _notes), ("totals", _totals):
        left = (some, target) if kept.all() else (some[kept], target[kept])
        if len(rows := np.flatnonzero(kept)[find(*left, typed)]):
            kept[rows] = False
            shown = ", ".join(cells.text(table.iloc[rows[0]].astype(object)).dropna())
            others = f" That makes {len(rows):,} such rows." * (len(rows) > 1)
            warn(f"Row {table.index[rows[0]]} holds {what}, and is left out: {shown:.80}.{others}")
    return kept


def _notes(table: pd.DataFrame, target: pd.Series, typed: list[str]) -> np.ndarray:
    """Rows with words or nothing in place of numbers, whose target no real row shares."""
    if target.dtype.kind in "biufmM":
        return np.zeros(len(table), bool)
    labels, typed = cells.text(target), [name for name in typed if name != target.name]
    firsts = (labels.notna() & ~labels.duplicated()).to_numpy(bool, copy=True)
    found = numbers.readings(labels[firsts])
    may_be_unit = (found.unit != "") & (np.flatnonzero(firsts) < 2)  # Such as "1000 EUR".
    firsts[firsts] = ~found.are_numbers | may_be_unit
    firsts &= firsts.cumsum() <= MOST_LABELS
    suspects = labels[firsts][_oddness(table[firsts], typed) > 0]
    is_suspect = labels.isin(suspects).to_numpy(bool)
    oddness = pd.Series(_oddness(table[is_suspect], typed), labels[is_suspect]).groupby(level=0)
    # A whole class may lack its numbers, so rows that are merely bare must also be few.
    is_few = oddness.size() <= np.where(oddness.min() > 1, max(3, len(table) / 20), 1)
    return labels.isin(is_few.index[is_few & (oddness.min() > 0)]).to_numpy(bool)


def _oddness(rows: pd.DataFrame, typed: list[str]) -> np.ndarray:
    """2 for rows that have words for numbers or repeat the names, 1 for bare ones, and else 0."""
    rows = rows.astype(object)
    if rows.empty:
        return np.zeros(len(rows), int)
    texts = cells.text(pd.Series(rows.to_numpy().ravel())).to_numpy(object, na_value="")
    texts = texts.reshape(rows.shape)
    is_name = np.vectorize(key)(texts) == np.array([key(name) for name in rows.columns])
    is_typed, is_filled = header.are_typed(rows[typed]), texts[:, rows.columns.isin(typed)] != ""
    has_words = (is_filled & ~is_typed).sum(axis=1) > is_typed.sum(axis=1)
    is_bare = ~is_typed.any(axis=1) & (2 * (texts != "").sum(axis=1) <= max(2, rows.shape[1]))
    return np.asarray(np.where(has_words | (is_name.mean(axis=1) > 0.5), 2, is_bare))


def _totals(table: pd.DataFrame, target: pd.Series, typed: list[str]) -> np.ndarray:
    """Rows whose numbers are the sums of others: of each run above them, or of all."""
    columns = [table[name] for name in typed] + [target] * (target.name not in typed)
    found = [numbers.roughly(values) for values in columns if values.dtype.kind not in "bM"]
    marks = np.zeros(len(table), bool)
    found = [column for column in found if not np.isnan(column).all()]
    if not found or len(table) < 8:
        return marks
    values, edge = np.stack(found, axis=1), min(EDGE, len(table) // 2 - 1)
    marks[_subtotals(values)] = True
    # Totals may stand beside means and the like, so they are tried without their neighbours too.
    middle = values[edge:-edge][~marks[edge:-edge]]
    total, count = np.nansum(middle, axis=0), (~np.isnan(middle)).sum(axis=0)
    top, bottom = list(range(edge)), list(range(-1, -edge - 1, -1))
    for own, far in (bottom, top), (top, bottom):
        for depth, row in itertools.product(range(edge + 1), own):
            others = values[[i for i in own[depth:] + far if i != row and not marks[i]]]
            sums = total + np.nansum(others, axis=0)
            means = sums / np.maximum(1, count + (~np.isnan(others)).sum(axis=0))
            if _is_total(values[row], sums, means, middle):
                marks[row], beside = True, np.array(own[:depth], int)
                is_further_out = np.arange(len(beside)) < own.index(row)
                body = np.vstack([middle, others])
                marks[beside] |= _are_figures(values[beside], body, is_further_out)
    return marks


def _are_figures(rows: np.ndarray, body: np.ndarray, is_further_out: np.ndarray) -> np.ndarray:
    """Which `rows` beside a total describe the `body`. One further in may do so by chance."""
    figures = pd.DataFrame(body).agg(["min", "max", "count", "mean", "median", "std"]).to_numpy()
    fits = (rows[:, None] == figures) | np.isnan(rows[:, None])
    fits[:, 3:] |= _match(rows[:, None], figures[3:])
    is_unlike = [(~np.isnan(row)).sum() > 1 and not (body == row).all(axis=1).any() for row in rows]
    return np.asarray(fits.all(axis=2).any(axis=1) & (is_further_out | np.array(is_unlike, bool)))


def _is_total(row: np.ndarray, sums: np.ndarray, means: np.ndarray, others: np.ndarray) -> bool:
    """Whether most of a `row`'s numbers are `sums` or `means`, beyond chance."""
    is_sum, is_mean, size = _match(row, sums), _match(row, means), (~np.isnan(row)).sum()
    if 2 * (is_sum | is_mean).sum() < max(1, size):
        return False
    is_unique = (others != row).all(axis=0)
    # Values of both signs may add up to about one of themselves, so that alone shows nothing.
    is_beyond = ~(2 * np.abs(others) >= np.abs(row)).any(axis=0)
    is_telling = is_beyond | np.isclose(row, sums, rtol=1e-7) | (is_sum.sum() > 1)
    return bool((is_sum & is_unique & is_telling).any() or (is_mean & is_unique).sum() == size > 2)


def _subtotals(values: np.ndarray) -> list[int]:
    """The rows that end each run, if runs that end in their sums make up the whole table."""
    rows: list[int] = []
    start, reach = 0, 64
    while start < len(values):
        window = np.nan_to_num(values[start : start + reach])
        is_sum = _match(window[1:], window[:-1].cumsum(axis=0))
        if len(hits := np.flatnonzero(2 * is_sum.sum(axis=1) > (window[1:] != 0).sum(axis=1))):
            rows.append(start + 1 + int(hits[0]))
            start, reach = rows[-1] + 1, 64
        elif reach >= min(len(values) - start, LONGEST_RUN):
            break
        else:
            reach *= 8
    is_whole = len(values) - start <= 3 and 2 <= len(rows) <= len(values) / 3
    # Small whole numbers can add up by chance, and then do so alike each time.
    return (
        rows
        if is_whole and len(np.unique(np.nan_to_num(values[rows]), axis=0)) > len(rows) / 2
        else []
    )


def _match(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values - expected) < TOLERANCE * np.abs(values))
