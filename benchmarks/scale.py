"""Time and memory on large inputs, on Linux: `python -m benchmarks.scale`. It writes 4 GB."""

import re
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import jaxnet
from benchmarks.race import print_header, print_row
from benchmarks.workloads import WORKLOADS


def anonymous_megabytes() -> float:
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(job: str, call: Callable[[], object]) -> object:
    readings, done = [anonymous_megabytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            readings.append(anonymous_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    start, result = time.perf_counter(), call()
    done.set()
    print_row(job, f"{time.perf_counter() - start:.1f}", f"{max(readings) - readings[0]:.0f}")
    return result


def search() -> None:
    rng, magic = np.random.default_rng(0), jaxnet.MagicNet(time_limit=10)
    for rows in 30, 1_000_000:
        table = pd.DataFrame(rng.normal(size=(rows, 18))).assign(
            kind=rng.choice(list("abcd"), rows)
        )
        table["y"] = table[0] + table[1] * table[2] + (table["kind"] == "a") > 0
        measure(f"MagicNet, 10 s, {rows:,} x 20", lambda table=table: magic.fit(table, "y"))


def memory_map(folder: str) -> None:
    work = WORKLOADS["mnist"]
    (x, y), copies = work.data(), 145
    file = np.lib.format.open_memmap(
        f"{folder}/x.npy", "w+", x.dtype, (copies * len(x), *work.shape)
    )
    file.reshape(copies, *x.shape)[:] = x
    file.flush()
    y, tenth, net = np.tile(y, copies), len(file) // 10, jaxnet.Net(work.defs)

    def fit(x: np.ndarray) -> Callable[[], object]:
        options = {"method": work.method, "batch_size": work.batch_size, "epochs": 1}
        return lambda: jaxnet.fit(net, x, y[: len(x)], **options)

    fit(x)()
    measure(f"mnist, {tenth:,} rows in memory", fit(np.array(file[:tenth])))
    measure(f"mnist, {len(file):,} rows mapped from {file.nbytes / 1e9:.1f} GB", fit(file))


if __name__ == "__main__":
    print_header("Job", "Seconds", "Added anonymous MB")
    search()
    with tempfile.TemporaryDirectory() as scratch:
        memory_map(scratch)
