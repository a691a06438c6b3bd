"""Which rows are held out together, and a fraction of them for validation."""

import math
from typing import Any, Literal

import jax
import numpy as np

from jaxnet.backend import BLOCK_VALUES, slices
from jaxnet.data.dataset import Dataset
from jaxnet.errors import DefError
from jaxnet.layers import unpadded

Rule = Literal["groups", "rows", "last"]
"""Copies of a row go together; or each row goes by itself; or the last rows are held out."""

CHANCE = 0.1
"""A row is a copy if independent columns would repeat it less often than this in the table."""

COMPARED_ROWS, COMPARED_COLUMNS = 10_000, 1024


def copies(data: Dataset) -> np.ndarray:
    """A number for each of `data.rows`, shared by those that are equal in inputs and targets.

    Rows with few possible values meet by chance, as will new ones, and so are no copies.
    """
    x, both = hashes(data)
    _, first, groups, sizes = np.unique(
        both, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) == data.count:
        return np.arange(data.count)
    _, alike, targets = np.unique(x[first], return_inverse=True, return_counts=True)
    is_copied = (sizes > 1) & (targets[alike] == 1)
    is_copied[is_copied] = data.count * _chances(data, data.rows[first[is_copied]]) < CHANCE
    leaders = np.where(is_copied[groups], first[groups], np.arange(data.count))
    return np.unique(leaders, return_inverse=True)[1]


def hashes(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's inputs, and of those with its targets."""
    values, lengths = unpadded(data.x)
    both = x = _hashes(values, data.rows)
    for y in jax.tree.leaves((data.y, lengths)):
        both = (both ^ both >> 29) * (2 * _hashes(y, data.rows) + 1) + both * both
    return x, both


def _hashes(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    size = math.prod(array.shape[1:]) * array.itemsize
    word = np.dtype(f"u{math.gcd(size, 8)}")
    factors = np.random.default_rng(0).bit_generator.random_raw(size // word.itemsize) | 1

    def of(part: slice) -> np.ndarray:
        words = (
            np.ascontiguousarray(array[rows[part]]).reshape(-1, size // array.itemsize).view(word)
        )
        return np.asarray(np.einsum("rw,w->r", words ^ words >> 4 * word.itemsize, factors))

    return np.concatenate(list(map(of, slices(len(rows), 1 + BLOCK_VALUES // size))))


def _chances(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the product of the shares that its values have in their columns."""
    rng, shape = np.random.default_rng(0), data.x.shape[1:]
    compared = np.sort(rng.permutation(data.rows)[:COMPARED_ROWS])
    chances = np.ones(len(rows))
    for place in rng.permutation(math.prod(shape))[:COMPARED_COLUMNS]:
        index: Any = (slice(None), *np.unravel_index(place, shape))
        column = unpadded(data.x)[0][index]
        seen, own = np.sort(column[compared]), column[rows]
        chances *= np.maximum(1, seen.searchsorted(own, "right") - seen.searchsorted(own)) / len(
            seen
        )
        if chances.max(initial=0) * data.count < CHANCE:
            break
    return chances


def hold_out(
    data: Dataset, strata: np.ndarray | None, fraction: float, seed: int, rule: Rule = "groups"
) -> tuple[Dataset, Dataset]:
    """Holds out a `fraction`. At random, it is the same of each class, and never a whole one."""
    groups = np.arange(data.count) if rule == "rows" else copies(data)
    first = np.unique(groups, return_index=True)[1]
    if rule == "last":
        places = np.where(first > 0, -first, np.inf)
    else:
        labels = np.zeros(len(first), int) if strata is None else strata[data.rows[first]]
        places = _places(labels, seed)
    order = np.argsort(places, kind="stable")[: np.isfinite(places).sum()]
    if not len(order):
        raise DefError(f"{data.count} rows are too few to hold any out for validation.")
    count = 1 + np.bincount(groups)[order].cumsum().searchsorted(round(fraction * data.count))
    is_held = np.isin(groups, order[:count])
    return data.only(data.rows[~is_held]), data.only(data.rows[is_held])


def _places(labels: np.ndarray, seed: int) -> np.ndarray:
    """Each one's turn to be held out, spread evenly over its class. The last of each has none."""
    shuffled = np.random.default_rng([seed, 0]).permutation(len(labels))
    order, counts = shuffled[np.argsort(labels[shuffled], kind="stable")], np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    size = counts[labels[order]]
    turns = np.argsort(np.argsort((rank + 0.5) / size, kind="stable"))
    return np.asarray(np.where(rank < size - 1, turns, np.inf)[np.argsort(order)])
