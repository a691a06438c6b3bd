"""Running compiled code over any number of rows, with few compilations and little memory."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)

XLA_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,  # Or half of a 512-bit unit stays idle.
    "xla_cpu_copy_insertion_use_region_analysis": True,  # Or each step copies some weights.
}
compiled = functools.partial(jax.jit, compiler_options=XLA_OPTIONS)
"""`jax.jit` for our outermost calls."""


def _compiled_with(**options: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """These options are experimental, so only the versions known to have them get them."""
    is_known = jax.__version_info__ < (0, 13)
    return functools.partial(jax.jit, compiler_options=XLA_OPTIONS | (options if is_known else {}))


compiled_small = _compiled_with(xla_cpu_experimental_ynn_fusion_type="")
"""`compiled`, with the matrix kernels that start sooner and suit small dense nets."""

compiled_in_order = _compiled_with(xla_cpu_scheduler_type="CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED")
"""`compiled`, for calls so brief that waking other threads for their branches is a loss."""

BLOCK_VALUES = 2**20
"""How many numbers to handle at a time: enough to hide a call's cost, few enough for the cache."""


def float_type() -> np.dtype[Any]:
    """JAX's default float type: float32, or float64 under `jax.enable_x64`."""
    return _FLOATS[jax.config.jax_enable_x64]


def bucket(rows: int) -> int:
    """The size that a batch of `rows` is padded to: the next power of 4."""
    return 1 << 2 * math.ceil((rows - 1).bit_length() / 2)


def block_rows(row_size: int) -> int:
    """How many rows of `row_size` numbers make a block. A power of 2, at most 4,096."""
    return min(4096, 1 << max(0, round(math.log2(BLOCK_VALUES / row_size / 2))))


def slices(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def take(tree: Any, rows: slice | np.ndarray | jax.Array) -> Any:
    """The same rows of each array in `tree`."""
    return jax.tree.map(lambda array: array[rows], tree)


def in_threads(function: Callable[[T], None], items: Sequence[T]) -> None:
    """Calls `function` on each item. On a CPU, whole calls use its cores better than XLA does."""
    if len(items) < 2 or jax.default_backend() != "cpu":
        for item in items:
            function(item)
        return
    is_x64 = float_type() == np.float64

    def call(item: T) -> None:
        with jax.enable_x64(is_x64):  # The setting belongs to the caller's thread.
            function(item)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(call, items))


def on_padded(function: Callable[..., Any], size: int, *arrays: Any) -> np.ndarray:
    """``function(*arrays)``, computed on `size` rows by repeating the last one."""
    rows = len(arrays[0])
    if rows < size:
        arrays = take(arrays, np.minimum(np.arange(size), rows - 1))
    return np.asarray(function(*arrays))[:rows]
