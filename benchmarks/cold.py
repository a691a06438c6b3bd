"""Times whole processes from a cold start: `python -m benchmarks.cold`. It needs JAXNET_DATA."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.race import print_header, print_row

DATA = Path(os.environ["JAXNET_DATA"])
GOAL = 0.975


def to_the_goal(library: str) -> None:
    """Trains the mnist net with adam, and tests it after each 20,000 digits until it is good."""
    import numpy as np

    from benchmarks.workloads import WORKLOADS

    work, data = (
        replace(WORKLOADS["mnist"], shape=(28, 28, 1)),
        np.load(DATA / "images" / "mnist.npz"),
    )
    x, x_test = (data[name][..., None] / np.float32(255) for name in ("x_train", "x_test"))
    y, y_test, rate = data["y_train"].astype(int), data["y_test"], 0.003
    thirds = [(x[i::3], y[i::3]) for i in range(3)] * 5
    if library == "jaxnet":
        import jaxnet

        model = jaxnet.Net(work.defs)
        for part in thirds:
            model, _ = jaxnet.fit(model, *part, learning_rate=rate, epochs=1)
            if np.mean(model.predict(x_test) == y_test) >= GOAL:
                return
    elif library == "PyTorch":
        import torch

        from benchmarks.peers.with_torch import as_tensor, build

        torch.manual_seed(0)
        net = build(work)
        optimizer = torch.optim.Adam(net.parameters(), rate, fused=True)
        for inputs, labels in thirds:
            for batch in zip(
                as_tensor(inputs.copy()).split(32), torch.tensor(labels).split(32), strict=True
            ):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(net(batch[0]), batch[1]).backward()
                optimizer.step()
            with torch.inference_mode():
                if np.mean(net(as_tensor(x_test)).argmax(1).numpy() == y_test) >= GOAL:
                    return
    else:
        import keras

        from benchmarks.peers.with_keras import build

        keras.utils.set_random_seed(0)
        net = build(work)
        net.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(True))
        for part in thirds:
            net.fit(*part, batch_size=32, verbose=0)
            if np.mean(net.predict(x_test, 256, verbose=0).argmax(1) == y_test) >= GOAL:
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
        table, model = str(DATA / "tables" / "penguins_raw.csv"), f"{folder}/m.jaxnet"
        train = "train", table, "--target", "Species", "--time-limit", "10", "-o", model
        row("`jaxnet train --time-limit 10`, penguins", seconds("-m", "jaxnet", *train, runs=1))
        row("`jaxnet predict`, penguins", seconds("-m", "jaxnet", "predict", model, table))
        row(
            "`jaxnet report`, penguins",
            seconds("-m", "jaxnet", "report", model, table, "-o", f"{folder}/r.html", runs=1),
        )
    own = "-m", "benchmarks.cold"
    times = {k: seconds(*own, "to_the_goal", k, runs=1) for k in ("jaxnet", "PyTorch", "Keras")}
    row("From start to 97.5% on MNIST", times.pop("jaxnet"), **times)
    ours, theirs = (
        seconds(*own, "letters", k, runs=1, reported=True) for k in ("jaxnet", "sklearn")
    )
    row("`NetClassifier().fit`, letter", ours, MLPClassifier=theirs)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2]) if len(sys.argv) > 1 else main()
