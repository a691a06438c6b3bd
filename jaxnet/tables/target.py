"""What a table is to predict: classes or values."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.data import Classes, Task, Values
from jaxnet.data.labels import Label, key
from jaxnet.errors import DataError, check_choice, located, warn
from jaxnet.layers import Regression, Softmax
from jaxnet.tables import cells

TASKS = ("auto", "classification", "regression")
MOST_WHOLE_CLASSES = 30
"""With more different whole numbers than this, a target is taken as a quantity."""
MAX_CLASSES = 5_000


def is_known(values: pd.Series, labels: Collection[Label] = ()) -> np.ndarray:
    """Which rows have a target. Warns of those that do not. `labels` are never missing."""
    cleaned = values if values.dtype.kind in "biuf" else cells.text(values)
    known = (cleaned.notna() | values.isin(labels)).to_numpy(bool)
    if not known.any():
        raise DataError("the target is missing in every row.")
    if not known.all():
        row = int(known.argmin())
        cell = values.iloc[row]
        hint = f", with {cell!r}. To keep that as a label, give the target the kind 'category'"
        warn(
            f"{(~known).sum():,} rows have no target and are left out. The first is row {row}"
            f"{hint if isinstance(cell, str) and cell else ''}."
        )
    return known


def is_total(table: pd.DataFrame) -> np.ndarray:
    """Marks a spreadsheet's last row of sums, which would dwarf the real ones, and warns of it."""
    marks = np.zeros(len(table), bool)
    for name, cell in table.iloc[-1].items():
        if re.fullmatch("(grand )?totals?:?", key(cell)) and table[name].isin([cell]).sum() == 1:
            marks[-1] = True
    if marks[-1]:
        warn("The last row holds totals, and is left out.")
    return marks


def as_values(values: pd.Series, mark: str | None, what: str = "the target") -> np.ndarray:
    with located(what):
        y = cells.numbers(values, mark)
    if len(bad := values[~np.isfinite(y)]):
        raise DataError(
            f"{what} has {bad.iloc[0]!r} in row {bad.index[0]}, where a number is needed."
        )
    return y


def encode(values: pd.Series, task: str, mark: str | None) -> tuple[np.ndarray, Task]:
    """Checked targets, and their task."""
    check_choice("task", task, TASKS)
    if (_guess(values, mark) if task == "auto" else task) == "regression":
        y = as_values(values, mark)[:, None]
        if not np.ptp(y):
            raise DataError(f"the target is always {y[0, 0]:g}, so there is nothing to learn.")
        return y, Values(Regression(1)).fitted(y, np.arange(len(y)), standardize=True)
    codes, spellings = values.factorize()
    counts = np.bincount(codes)
    if len(counts) > min(MAX_CLASSES, max(20, 0.9 * len(values))):
        raise DataError(
            f"the target has {len(counts):,} different values in {len(values):,} rows, too many "
            "for classes. For a quantity, use the task 'regression'."
        )
    given = spellings.tolist()
    names = {key(given[i]): given[i] for i in counts.argsort(kind="stable")}  # The commonest wins.
    if len(names) < 2:
        raise DataError(
            f"the target has only one class, {given[0]!r}, so there is nothing to learn."
        )
    is_text = any(isinstance(name, str) for name in names.values())
    ranks: dict[str, Any] = {k: str(name) for k, name in names.items()} if is_text else names
    order = sorted(names, key=lambda k: ranks[k])
    places = {k: i for i, k in enumerate(order)}
    y = np.array([places[key(name)] for name in given], np.int32)[codes]
    return y, Classes(Softmax(len(order))).named([names[k] for k in order])


def _guess(values: pd.Series, mark: str | None) -> str:
    if values.dtype.kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
        return "classification"
    sample = values.iloc[:: 1 + len(values) // 10_000]
    if values.dtype.kind not in "iuf" and cells.look_like_numbers(cells.text(sample)).mean() < 0.9:
        return "classification"
    distinct = np.unique(cells.numbers(sample, mark))
    is_whole = np.array_equal(distinct, distinct.round(), equal_nan=True)
    are_few = len(distinct) <= min(MOST_WHOLE_CLASSES, len(sample) / 4)
    return "classification" if len(distinct) <= 2 or (is_whole and are_few) else "regression"
