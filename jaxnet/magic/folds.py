"""Which rows each fold trains on, and which it is judged on."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxnet.data.splits import copies
from jaxnet.errors import DataError, DefError, located
from jaxnet.tables import cells, dates, numbers
from jaxnet.tables.examples import Examples
from jaxnet.tables.kinds import guess

MANY_ROWS, MANY_IN_TIME = 10_000, 60_000
"""With more rows, only a few tenths are held out in turn, and the time goes to training."""

JUDGED, JUDGED_APART = 3000, 200
"""Those tenths must hold so many rows; and so many groups, and rows of the rarer of two classes."""

LATEST = 0.3
"""The share of the rows, at the end of time, that the folds are judged on."""

PERIODS = 12
"""Rows in time order count as so many groups."""


class Fold(NamedTuple):
    train: np.ndarray
    held: np.ndarray


def split(examples: Examples, folds: Any, seed: int) -> tuple[list[Fold], str]:
    """The folds, and how they were made. `folds` is a count, a splitter, or None.

    After folds in time order comes one that holds nothing out, and gives the net to keep.
    """
    y = examples.task.by_target(examples.data.y)[0]
    groups, time = examples.extras.get("groups"), examples.extras.get("time")
    if time is not None and (groups is not None or hasattr(folds, "split")):
        raise DefError("time orders the folds by itself. Leave out groups and the splitter.")
    codes = None if groups is None else _codes(groups)
    if hasattr(folds, "split"):
        try:
            made = [Fold(*rows) for rows in folds.split(examples.data.x, y, codes)]
        except ValueError as error:
            raise DataError(f"{type(folds).__name__} cannot split the rows: {error}") from None
        how = f"{len(made)} folds from {type(folds).__name__}"
    elif time is not None:
        made = _forward(time, folds or (1 if len(y) > MANY_IN_TIME else 5))
        how = f"{len(made)} folds in time order, each judged on later rows than it saw"
        made.append(Fold(np.arange(len(y)), np.arange(0)))
    else:
        made, how = _dealt(examples, y, codes, folds, seed)
    if len(np.unique(np.concatenate([[], *(fold.held for fold in made)]))) < 2:
        raise DataError("there are too few different rows, in any class, to hold two out.")
    return made, how


def _dealt(
    examples: Examples, y: np.ndarray, groups: np.ndarray | None, folds: int | None, seed: int
) -> tuple[list[Fold], str]:
    """Groups, or else rows with their copies, go out like cards: by class, the largest first."""
    notes = ["stratified"] if examples.task.classes else []
    rng = np.random.default_rng([seed, 0, 0])
    if (codes := groups) is None:
        codes = copies(replace(examples.data, x=_without_serials(examples)))
        notes += ["identical rows together"] if codes.max() + 1 < len(y) else []
    else:
        notes += [f"each of {codes.max() + 1:,} groups whole"]
    _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError("all rows are in one group, so none can be held out.")
    rarer = np.bincount(y).min() if examples.task.positive is not None else math.inf
    tenths = math.ceil(10 * max(JUDGED / len(y), JUDGED_APART / min(rarer, len(sizes))))
    are_enough = folds is None and len(y) > MANY_ROWS and tenths < 5
    strata = y[first] if examples.task.classes else np.zeros(len(first))
    order = np.lexsort([rng.random(len(sizes)), -sizes, strata])
    count = min(10 if are_enough else folds or 5, len(sizes))
    fold_of = (order.argsort() % count)[codes]
    if examples.task.classes and groups is None:  # A class is never held out whole.
        spread = np.bincount(np.unique(y.astype(int) * count + fold_of) // count)
        fold_of[spread[y] == 1] = -1
    used = range(tenths if are_enough else count)
    made = [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in used]
    made = [fold for fold in made if len(fold.held)]
    return made, ", ".join([f"{len(made)}{' of 10' * are_enough} folds", *notes])


def units(examples: Examples, held: np.ndarray) -> np.ndarray:
    """A random number from 0 for each `held` row, shared by those that may well err together."""
    codes = held
    if (groups := examples.extras.get("groups")) is not None:
        codes = _codes(groups)[held]
    if (time := examples.extras.get("time")) is not None:
        codes = _moments(time)[held].argsort().argsort() * PERIODS // len(held)
    dense = np.unique(codes if np.ptp(codes) else held, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(0).permutation(dense.max() + 1)[dense])


def _codes(groups: pd.Series) -> np.ndarray:
    """To keep two groups together by mistake is safe, so spellings are matched loosely."""
    return cells.strings(groups).str.lower().fillna("").factorize()[0]


def _without_serials(examples: Examples) -> np.ndarray:
    """The inputs, less any whole numbers that differ in every row, as an id of any name does."""
    x, encoding = examples.data.x, examples.encoding
    whole = [i for i, column in enumerate(encoding.used) if column.spelling.get("is_whole")]
    heads = {i: x[:1000, encoding.owners == i] for i in whole}
    serials = [i for i, head in heads.items() if len(np.unique(head, axis=0)) > 0.99 * len(head)]
    is_kept = ~np.isin(encoding.owners, serials)
    return np.asarray(x[:, is_kept] if serials and is_kept.any() else x)


def _moments(time: pd.Series) -> np.ndarray:
    """Each row's rank in time."""
    with located("time"):
        if guess(time)[0] == "date":
            moments = dates.Format.of(time)[1]
        else:
            moments = numbers.Format.of(time, time.to_frame())[1]
    ranks = pd.Series(moments).rank(method="min")
    if ranks.isna().any():
        row = int(ranks.isna().argmax())
        raise DataError(f"time has {time.iloc[row]!r} in row {row}, which is no date or number.")
    return ranks.to_numpy()


def _forward(time: pd.Series, count: int) -> list[Fold]:
    moments, judged = _moments(time), LATEST if count > 1 else 0.1
    starts = np.quantile(moments, 1 - judged * np.arange(count, 0, -1) / count, method="higher")
    edges = [*np.unique(starts[starts > 1]), np.inf]
    if len(edges) < 2:
        raise DataError(
            "nearly all rows have the same time, so there are no later ones to hold out."
        )
    return [
        Fold(np.flatnonzero(moments < start), np.flatnonzero((moments >= start) & (moments < end)))
        for start, end in itertools.pairwise(edges)
    ]
