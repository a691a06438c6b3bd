"""Times several libraries on one job, fairly on a machine whose speed wanders.

Each library lives in a process of its own, and they take turns call by call.
"""

import multiprocessing
import os
import pkgutil
import resource
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

_job: list[Callable[[], object]] = []


class Result(NamedTuple):
    """The median call, what the first call took beyond that, and the process's peak memory."""

    seconds: float
    warm_up: float
    megabytes: float


def _prepare(maker: str, *args: Any) -> None:
    _job.append(pkgutil.resolve_name(f"benchmarks.peers.{maker}")(*args))


def _call() -> tuple[float, float]:
    start = time.perf_counter()
    _job[0]()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def race(makers: Mapping[str, str], args: tuple[Any, ...], calls: int) -> dict[str, Result]:
    """`makers` names, for each library, a function that takes `args` and returns the job."""
    os.environ["KERAS_BACKEND"] = "jax"
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy for the peers.
        os.environ.pop(name, None)
    times: dict[str, list[float]] = {library: [] for library in makers}
    peaks = {}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in makers}
        for ready in [processes[name].submit(_prepare, makers[name], *args) for name in makers]:
            ready.result()
        for library in [*makers] * (1 + calls):
            time.sleep(0.05)  # Lets the last library's threads stop spinning.
            seconds, peaks[library] = processes[library].submit(_call).result()
            times[library].append(seconds)
    medians = {library: statistics.median(times[library][1:]) for library in makers}
    return {
        library: Result(median, max(0, times[library][0] - median), peaks[library])
        for library, median in medians.items()
    }


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")
