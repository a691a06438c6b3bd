"""Running compiled code over any number of rows, with few compilations and little memory."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

BLOCK_VALUES = 2**20
"""How many numbers to handle at a time: enough to hide a call's cost, few enough for the cache."""


def bucket(rows: int) -> int:
    """The size that a batch of `rows` is padded to: the next power of 4."""
    return 1 << 2 * math.ceil((rows - 1).bit_length() / 2)


def block_rows(row_size: float) -> int:
    """How many rows of `row_size` numbers make a block. A power of 2, at most 4,096."""
    return min(4096, 1 << max(0, round(math.log2(BLOCK_VALUES / row_size / 2))))


def slices(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def take(tree: Any, rows: Any) -> Any:
    """The same rows of each array in `tree`."""
    return jax.tree.map(lambda array: array[rows], tree)


def on_padded(function: Callable[..., Any], size: int, *arrays: Any) -> Any:
    """``function(*arrays)``, computed on `size` rows by repeating the last one."""
    rows = len(arrays[0])
    if rows < size:
        arrays = take(arrays, np.minimum(np.arange(size), rows - 1))
    return jax.tree.map(lambda result: np.asarray(result)[:rows], function(*arrays))
