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

MANY_ROWS = 10_000
JUDGED, JUDGED_POSITIVES = 3000, 200
"""With many rows, only enough tenths are held out to judge so many. The time goes to training."""

LATEST = 0.3
"""The share of the rows, at the end of time, that the folds are judged on."""

PERIODS = 12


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
        return made, f"{len(made)} folds from {type(folds).__name__}"
    rarer = np.bincount(y).min() if examples.task.positive is not None else math.inf
    tenths = math.ceil(10 * max(JUDGED / len(y), JUDGED_POSITIVES / rarer))
    is_large = folds is None and len(y) > MANY_ROWS and tenths < 5
    if time is not None:
        made = _forward(time, 1 if is_large and len(y) > 6 * MANY_ROWS else folds or 5)
        how = f"{len(made)} folds in time order, each judged on later rows than it saw"
        return [*made, Fold(np.arange(len(y)), np.arange(0))], how

    count, rng = 10 if is_large else folds or 5, np.random.default_rng([seed, 0, 0])
    notes = ["stratified"] if examples.task.classes else []
    if codes is None:
        codes = copies(replace(examples.data, x=_without_serials(examples)))
        notes += ["identical rows together"] if codes.max() + 1 < len(y) else []
    else:
        notes += [f"each of {codes.max() + 1:,} groups whole"]
    _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError("all rows are in one group, so none can be held out.")
    # Groups are dealt out like cards: class by class, the largest first.
    strata = y[first] if examples.task.classes else np.zeros(len(first))
    order, count = np.lexsort([rng.random(len(sizes)), -sizes, strata]), min(count, len(sizes))
    fold_of = (order.argsort() % count)[codes]
    if examples.task.classes and groups is None:  # A class is never held out whole.
        spread = np.bincount(np.unique(y.astype(int) * count + fold_of) // count)
        fold_of[spread[y] == 1] = -1
    made = [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(count)]
    made = [fold for fold in made if len(fold.held)][: tenths if is_large else None]
    if sum(len(fold.held) for fold in made) < 2:
        raise DataError("no class has enough different rows to hold any out.")
    how = (
        f"{len(made)} of {count} folds" if len(made) < count and is_large else f"{len(made)} folds"
    )
    return made, ", ".join([how, *notes])


def units(examples: Examples, held: np.ndarray) -> np.ndarray:
    """A number for each of the `held` rows, shared by those that are likely to err together."""
    if (groups := examples.extras.get("groups")) is not None:
        return np.asarray(_codes(groups)[held])
    if (time := examples.extras.get("time")) is not None:
        return np.asarray(_moments(time)[held].argsort().argsort() * PERIODS // len(held))
    return np.arange(len(held))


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
