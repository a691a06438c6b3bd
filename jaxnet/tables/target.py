"""What a table is to predict: classes or values."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxnet.data import Classes
from jaxnet.data.labels import BOOLEANS, Label
from jaxnet.errors import DataError, check_choice, located, warn
from jaxnet.layers import Softmax
from jaxnet.tables import categories, cells, kinds, numbers

TASKS = ("auto", "classification", "regression")
MOST_WHOLE_CLASSES = 30
"""With more different whole numbers than this, a target is taken as a quantity."""
MAX_CLASSES = 5_000


def settled(values: pd.Series, task: str, what: str = "target") -> str:
    """The `task`, or for "auto" the one that the targets suggest. Warns where they suggest both."""
    check_choice("task", task, TASKS)
    if task != "auto":
        return task
    if (kind := kinds.guess(values)[0]) in ("date", "vector"):
        if cells.text(values).nunique() <= MOST_WHOLE_CLASSES:
            return "classification"
        raise DataError(
            "the target holds dates or vectors. Give one number for each row, such as days, or "
            "for classes use the task 'classification'."
        )
    some = cells.sample(values, 10_000)
    if values.dtype.kind not in "iufm":
        found, texts = numbers.readings(some), cells.text(some)
        is_padded = cells.matches(texts, kinds.ZERO_PADDED).any()
        has_fractions = (np.fmin(found.point, found.comma) % 1 > 0).sum() > texts.count() / 4
        is_quantity = kind == "number" or (has_fractions and not found.unit.any())
        if is_padded or not is_quantity or isinstance(values.dtype, pd.CategoricalDtype):
            return "classification"
    parsed = numbers.roughly(some)
    distinct, counts = np.unique(parsed[~np.isnan(parsed)], return_counts=True)
    if len(distinct) <= 2 or (distinct % 1).any():
        return "classification" if len(distinct) <= 2 else "regression"
    are_few = len(distinct) <= min(MOST_WHOLE_CLASSES, counts.sum() / 4)
    # Codes count from 0 or lie far apart, and are about equally common. Counts and ratings are not.
    is_run, is_even = np.ptp(distinct) < 2 * len(distinct), counts.max() < 3 * counts.min()
    if is_run and (not (is_even and distinct[0] == 0) if are_few else is_even and counts.min() > 3):
        taken, other = ("classes", "regression") if are_few else ("a quantity", "classification")
        warn(
            f"The whole numbers of the {what}, from {distinct[0]:g} to {distinct[-1]:g}, are taken "
            f"as {taken}. If they are {'counts or ratings' if are_few else 'codes'}, pass "
            f"task={other!r}, or --task {other}."
        )
    return "classification" if are_few else "regression"


def literal_labels(values: pd.Series) -> list[str]:
    """Those of NA and - that are labels, by the company that they keep."""
    if values.dtype.kind in "biufmM":
        return []
    others = cells.text(cells.sample(values)).dropna().drop_duplicates()
    has_codes = len(others) and cells.matches(others, "[A-Z]{2,}").mean() >= 0.5
    is_yes_or_no = len(others) > 1 and others.str.lower().isin(BOOLEANS).all()
    has_signs = cells.matches(others, r"[+±].?|.?\+").any()
    return ["NA"] * bool(has_codes and not is_yes_or_no) + ["-"] * bool(has_signs)


def is_known(
    values: pd.Series, labels: Collection[Label] | None, what: str = "target"
) -> np.ndarray:
    """Which rows have a target: a label, or with None a number. Warns of those that do not.

    The `labels` are never missing, however they are spelt.
    """
    cleaned = values if values.dtype.kind in "biuf" else cells.text(values)
    known = cleaned.notna().to_numpy(bool).copy()
    known[~known] = values[~known].astype(object).isin(labels or ())
    if labels is None and values.dtype.kind not in "biuf":
        known = known & cleaned.str.contains(r"\d").to_numpy(bool, na_value=False)
    if not known.any():
        raise DataError(f"no row has {'a number' if labels is None else 'a label'} as its target.")
    if len(gaps := values[~known]):
        message = (
            f"{len(gaps):,} rows have no {what} and are left out. The first is row {gaps.index[0]}"
        )
        if isinstance(cell := gaps.iloc[0], str) and cell:
            message += (
                f", with {cell!r}. To keep that as a label, give the target the kind 'category'"
            )
        warn(f"{message}.")
    return known


def as_values(
    values: pd.Series,
    table: pd.DataFrame,
    what: str = "the target",
    spelling: numbers.Format | None = None,
) -> np.ndarray:
    """One of `table`'s columns, which must be all numbers."""
    with located(what):
        y = spelling.read(values, table) if spelling else numbers.Format.of(values, table)[1]
    if len(bad := values[~np.isfinite(y)]):
        raise DataError(f"{what} has {cells.first(bad)}, where a number is needed.")
    return y


def classes_of(values: pd.Series, fewest: int = 2) -> tuple[np.ndarray, Classes]:
    if values.dtype == cells.UNTYPED and cells.matches(values, r"0|-?[1-9]\d{0,17}").all():
        values = values.astype("int64[pyarrow]")
    codes, counts = categories.counted(values)
    if len(counts) > min(MAX_CLASSES, max(20, 0.9 * len(values))):
        raise DataError(
            f"the target has {len(counts):,} different values in {len(values):,} rows, too many "
            "for classes. For a quantity, use the task 'regression'."
        )
    firsts = np.unique(codes, return_index=True)[1]
    given = dict(zip(counts, values.iloc[firsts].tolist(), strict=True))
    usual = categories.merged(counts)
    is_text = not all(isinstance(label, int | float) for label in given.values())
    order = sorted({*usual.values()}, key=lambda name: name if is_text else given[name])
    if len(order) < fewest:
        raise DataError(
            f"the target has only one class, {given[order[0]]!r}, so there is nothing to learn."
        )
    places = {name: i for i, name in enumerate(order)}
    y = np.array([places[usual[spelling]] for spelling in counts], np.int32)[codes]
    return y, Classes(Softmax(len(order))).named([given[name] for name in order])
