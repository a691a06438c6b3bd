"""Times training beside the peers: `python -m benchmarks.train [WORKLOAD ...]`.

Every measurement runs in a process of its own. The libraries take turns, so that a slow spell
of the machine falls on all of them.
"""

import argparse
import multiprocessing
import os
import pkgutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

from benchmarks.workloads import WORKLOADS

LIBRARIES = {
    "jaxnet": "with_jaxnet:fit",
    "PyTorch": "with_torch:eager",
    "compiled": "with_torch:compiled",
    "Keras": "with_keras:fit",
    "JAX-step": "with_jax:step_by_step",
}


def time_calls(library: str, workload: str, calls: int) -> list[float]:
    """Seconds for each of `calls` calls. The first includes compilation."""
    work = WORKLOADS[workload]
    train = pkgutil.resolve_name(f"benchmarks.peers.{LIBRARIES[library]}")(work)
    x, y = work.data()
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        train(x, y)
        seconds.append(time.perf_counter() - start)
    return seconds


def table_row(workload: str, libraries: list[str], rounds: int, calls: int) -> list[str]:
    first: dict[str, list[float]] = {library: [] for library in libraries}
    later: dict[str, list[float]] = {library: [] for library in libraries}
    for library in libraries * rounds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            warm_up, *timed = process.submit(time_calls, library, workload, 1 + calls).result()
        first[library].append(warm_up)
        later[library] += timed
    seconds = {library: statistics.median(later[library]) for library in libraries}
    cells = [
        f"{WORKLOADS[workload].rows / seconds[library] / 1000:.2f}"
        f" ({max(0, statistics.median(first[library]) - seconds[library]):.1f} s)"
        for library in libraries
    ]
    ours, *peers = seconds.values()
    return [workload, *cells, f"{min(peers) / ours:.2f}" if peers else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    peers = list(LIBRARIES)[1:]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rounds", type=int, default=1, help="processes per measurement")
    parser.add_argument("--calls", type=int, default=3, help="timed calls per process")
    args = parser.parse_args()

    os.environ["KERAS_BACKEND"] = "jax"
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy for the peers.
        os.environ.pop(name, None)

    libraries = ["jaxnet", *args.peers]
    print(f"jax {version('jax')}. Thousands of examples a second (and time to compile).\n")
    print("| Workload |", " | ".join(libraries), "| Over the fastest peer |")
    print("|---" * (len(libraries) + 2) + "|")
    for workload in args.workloads:
        cells = table_row(workload, libraries, args.rounds, args.calls)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
