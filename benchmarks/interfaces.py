"""Times the other ways in: `python -m benchmarks.interfaces [step trainer predict files]`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.race import print_header, print_row, race
from benchmarks.workloads import WORKLOADS


def compare(job: str, count: int, ours: str, peers: dict[str, str], *args: Any) -> None:
    """One row: the milliseconds for each of `count` items."""
    results = race({"jaxnet": f"with_jaxnet:{ours}"} | peers, args, calls=3)
    times = {name: 1000 * result.seconds / count for name, result in results.items()}
    others = ", ".join(
        f"{name} {times[name]:.3g} ({times[name] / times['jaxnet']:.2f}x)" for name in peers
    )
    print_row(job, f"{times['jaxnet']:.3g}", f"{results['jaxnet'].warm_up:.1f}", others)


def step(folder: str) -> None:
    peers = {"PyTorch": "with_torch:eager", "JAX": "with_jax:step_by_step"}
    for name in "tiny", "mnist":
        work = replace(WORKLOADS[name], rows=200 * WORKLOADS[name].batch_size)
        compare(f"Your own step, {name}", 200, "own_step", peers, work)


def trainer(folder: str) -> None:
    peers = {"PyTorch": "with_torch:eager", "ConvNetJS": "with_others:convnetjs"}
    for name, rows in ("tiny", 1000), ("wide", 100), ("mnist", 200), ("cifar4", 50):
        work = replace(WORKLOADS[name], batch_size=1, rows=rows)
        compare(f"`Trainer.train`, {name}", rows, "one_by_one", peers, work)


def predict(folder: str) -> None:
    sizes = [
        ("tiny", 1),
        ("small", 1),
        ("wide", 1),
        ("wide", 10_000),
        ("mnist", 10_000),
        ("cifar4", 4_000),
    ]
    for name, batch in sizes:
        work, peers = (
            replace(WORKLOADS[name], batch_size=batch, rows=max(batch, 2000)),
            {"PyTorch": "with_torch:predict"},
        )
        compare(
            f"`predict`, {name}, {batch:,} at a time", work.rows // batch, "predict", peers, work
        )


def files(folder: str) -> None:
    rng, peers = np.random.default_rng(0), {"PyTorch": "with_torch:save_and_load"}
    for name in "tiny", "wide":
        compare(f"Save and load, {name}", 1, "save_and_load", peers, WORKLOADS[name], folder)
    compare("Export to ONNX, vgg", 1, "export", {}, WORKLOADS["vgg"], folder)
    for rows in 1000, 300_000:
        np.savetxt(path := f"{folder}/table.csv", rng.normal(size=(rows, 10)), "%.6f", ",")
        compare(
            f"Read a CSV, {rows:,} x 10",
            1,
            "read_table",
            {"pandas": "with_others:read_table"},
            path,
        )
    for count, size, suffix in (1000, (64, 64), "png"), (10, (4000, 3000), "jpg"):
        Path(folder, suffix, "class").mkdir(parents=True)
        picture = Image.fromarray(rng.integers(256, size=(48, 64, 3), dtype=np.uint8)).resize(size)
        for i in range(count):
            picture.save(Path(folder, suffix, "class", f"{i}.{suffix}"))
        job, peers = f"Load a {size[0]}x{size[1]} {suffix}", {"Pillow": "with_others:read_images"}
        compare(job, count, "read_images", peers, f"{folder}/{suffix}")


if __name__ == "__main__":
    print_header("Job", "Our ms", "Seconds to warm up", "Peers' ms (and our lead)")
    with tempfile.TemporaryDirectory() as scratch:
        for group in step, trainer, predict, files:
            if group.__name__ in sys.argv or len(sys.argv) == 1:
                group(scratch)
