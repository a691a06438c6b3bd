"""Times whole processes from a cold start: `python -m benchmarks.cold`. It needs JAXNET_DATA."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.race import print_header, print_row

DATA = Path(os.environ["JAXNET_DATA"])
GOAL = 0.975
RATE = 0.003
Learner = tuple[Callable[[Any, Any], object], Callable[[Any], Any]]
"""A function that trains on some digits, and one that gives their classes."""


def with_jaxnet() -> Learner:
    import jaxnet
    from benchmarks.workloads import WORKLOADS

    models = [jaxnet.Net(replace(WORKLOADS["mnist"], shape=(28, 28, 1)).defs)]

    def train(x: Any, y: Any) -> None:
        models[0], _ = jaxnet.fit(models[0], x, y, learning_rate=RATE, epochs=1)

    return train, lambda x: models[0].predict(x)


def with_torch() -> Learner:
    """The peers spell the net out, as translating the workload would charge them for jaxnet."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    net = nn.Sequential(
        *(nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3)),
        *(nn.Flatten(), nn.Linear(256, 10)),
    ).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(net.parameters(), RATE, fused=True)

    def batches(x: Any, size: int) -> Any:
        return torch.tensor(x).permute(0, 3, 1, 2).split(size)

    def train(x: Any, y: Any) -> None:
        for images, labels in zip(batches(x, 32), torch.tensor(y).split(32), strict=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(images), labels).backward()
            optimizer.step()

    @torch.inference_mode()
    def predict(x: Any) -> Any:
        return torch.cat([net(images).argmax(1) for images in batches(x, 128)]).numpy()

    return train, predict


def with_keras() -> Learner:
    import keras
    from keras.layers import Conv2D, Dense, Flatten, MaxPool2D

    keras.utils.set_random_seed(0)
    conv = functools.partial(Conv2D, kernel_size=5, padding="same", activation="relu")
    net = keras.Sequential([conv(8), MaxPool2D(2), conv(16), MaxPool2D(3), Flatten(), Dense(10)])
    net.compile(keras.optimizers.Adam(RATE), keras.losses.SparseCategoricalCrossentropy(True))
    train = functools.partial(net.fit, batch_size=32, verbose=0)
    return train, lambda x: net.predict(x, 256, verbose=0).argmax(1)


LEARNERS = {"jaxnet": with_jaxnet, "PyTorch": with_torch, "Keras": with_keras}


def to_the_goal(library: str) -> None:
    """Trains the mnist net with adam, and tests it after each 20,000 digits until it is good."""
    import numpy as np

    (train, predict), data = LEARNERS[library](), np.load(DATA / "images" / "mnist.npz")
    x, x_test = (data[name][..., None] / np.float32(255) for name in ("x_train", "x_test"))
    y, y_test = data["y_train"].astype(int), data["y_test"]
    for third in [0, 1, 2] * 5:
        train(x[third::3], y[third::3])
        if np.mean(predict(x_test) == y_test) >= GOAL:
            return
    sys.exit(f"{library} did not reach the goal.")


def letters(library: str) -> None:
    """Prints the seconds of one `fit` on letter.csv, with the same net, batches and epochs."""
    import pandas as pd
    from sklearn.neural_network import MLPClassifier

    import jaxnet

    x = pd.read_csv(DATA / "tables" / "letter.csv")
    y = x.pop("letter")
    model = jaxnet.NetClassifier() if library == "jaxnet" else MLPClassifier(n_iter_no_change=200)
    start = time.perf_counter()
    model.fit((x - x.mean()) / x.std(), y)
    print(time.perf_counter() - start)


def seconds(*command: str, runs: int = 3, reported: bool = False) -> float:
    times = []
    for _ in range(runs):
        start, variables = time.perf_counter(), os.environ | {"KERAS_BACKEND": "jax"}
        done = subprocess.run(
            [sys.executable, *command], env=variables, check=True, capture_output=True
        )
        times.append(float(done.stdout) if reported else time.perf_counter() - start)
    return statistics.median(times)


def row(job: str, ours: float, **peers: float) -> None:
    print_row(
        job, f"{ours:.2f}", ", ".join(f"{k} {v:.2f} ({v / ours:.2f}x)" for k, v in peers.items())
    )


def main() -> None:
    print_header("Job", "Our seconds", "Peers' seconds (and our lead)")
    ours, theirs = (
        seconds("-c", code, runs=7) for code in ("from jaxnet import fit", "import jax, optax")
    )
    row("`from jaxnet import fit`", ours, **{"jax and optax": theirs})
    row("`jaxnet --help`", seconds("-m", "jaxnet", "--help"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JAXNET_CACHE"] = folder  # The median is of runs that find compiled code there.
        table, model = str(DATA / "tables" / "penguins_raw.csv"), f"{folder}/m.jaxnet"
        train = "train", table, "--target", "Species", "--time-limit", "10", "-o", model
        row("`jaxnet train --time-limit 10`, penguins", seconds("-m", "jaxnet", *train))
        row("`jaxnet predict`, penguins", seconds("-m", "jaxnet", "predict", model, table))
        row(
            "`jaxnet report`, penguins",
            seconds("-m", "jaxnet", "report", model, table, "-o", f"{folder}/r.html"),
        )
    own = "-m", "benchmarks.cold"
    times = {k: seconds(*own, "to_the_goal", k) for k in LEARNERS}
    row("From start to 97.5% on MNIST", times.pop("jaxnet"), **times)
    ours, theirs = (seconds(*own, "letters", k, reported=True) for k in ("jaxnet", "sklearn"))
    row("`NetClassifier().fit`, letter", ours, MLPClassifier=theirs)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2]) if len(sys.argv) > 1 else main()
