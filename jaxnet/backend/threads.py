"""Compiled calls from several threads. On a CPU, whole calls use its cores better than XLA does."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

T = TypeVar("T")


def in_threads(function: Callable[[T], None], items: Sequence[T]) -> None:
    """Calls `function` on each item."""
    if len(items) < 2 or jax.default_backend() != "cpu":
        for item in items:
            function(item)
        return
    is_x64 = jax.config.jax_enable_x64

    def call(item: T) -> None:
        with jax.enable_x64(is_x64):  # The setting belongs to the caller's thread.
            function(item)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(call, items))
