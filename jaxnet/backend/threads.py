"""Compiled calls from several threads. On a CPU, whole calls use its cores better than XLA does."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jax

SETTINGS = (
    *("enable_x64", "default_matmul_precision", "default_device", "default_prng_impl"),
    *("threefry_partitionable", "numpy_rank_promotion", "numpy_dtype_promotion"),
    *("debug_nans", "debug_infs", "disable_jit"),
)
"""JAX's context managers, which hold only for the thread that enters them."""


def with_settings[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """`function`, to be called in any thread under the JAX settings of this one."""
    values = {name: getattr(jax.config, f"jax_{name}") for name in SETTINGS}

    def call(*arguments: P.args, **options: P.kwargs) -> T:
        with ExitStack() as stack:
            for name, value in values.items():
                if value != getattr(jax.config, f"jax_{name}"):
                    stack.enter_context(getattr(jax, name)(value))
            return function(*arguments, **options)

    return call


def in_threads[T](function: Callable[[T], None], items: Sequence[T]) -> None:
    """Calls `function` on each item."""
    if len(items) < 2 or jax.default_backend() != "cpu":
        for item in items:
            function(item)
        return
    with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
        list(pool.map(with_settings(function), items))
