"""`explain` beside SHAP's model-agnostic explainer: `python -m benchmarks.explain [TABLE ...]`.

SHAP explains the same ensemble, with its default settings and 100 training rows as background.
It gets only a few rows, and its time for all is worked out from those. Ours includes compiling.
"""

import argparse
import time
from typing import Any

import jax
import numpy as np
import pandas as pd
import shap
from sklearn import datasets

from benchmarks.race import print_header, print_row
from jaxnet import MagicNet, Model

TABLES = {
    "friedman": lambda: datasets.make_friedman1(3000, 15, noise=1, random_state=0),
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "hastie": lambda: datasets.make_hastie_10_2(4000, random_state=0),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
}


def by_shap(model: Model, x: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """SHAP's values for the first `count` rows, and its seconds for each once it has compiled."""

    def predict(rows: np.ndarray) -> Any:
        return model.outputs(rows)[:, model.task.positive or 0]

    background = np.random.default_rng(0).permutation(x)[:100]
    explainer = shap.Explainer(predict, background, seed=0)
    explainer(x[:2], silent=True)
    start = time.perf_counter()
    values = explainer(x[:count], silent=True).values
    return values, (time.perf_counter() - start) / count


def agreement(ours: np.ndarray, theirs: np.ndarray) -> list[str]:
    """The correlation, the relative distance, and how often the largest reason is the same."""
    correlation = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
    distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    is_same = np.abs(ours).argmax(axis=1) == np.abs(theirs).argmax(axis=1)
    return [f"{correlation:.3f}", f"{distance:.0%}", f"{is_same.mean():.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--rows", type=int, default=10_000, help="rows to explain")
    parser.add_argument("--shap-rows", type=int, default=20, help="those that SHAP explains")
    parser.add_argument("--candidates", type=int, help="search so many, in place of 30 seconds")
    args = parser.parse_args()
    search = {"candidates": args.candidates} if args.candidates else {"time_limit": 30}

    print(f"jax {jax.__version__}, shap {shap.__version__}. Seconds for {args.rows:,} rows.\n")
    times = "explain", "SHAP", "Times faster"
    print_header("Table", "Nets", *times, "Correlation", "Distance", "Same top reason")
    for name in args.names:
        x, y = TABLES[name]()
        model = MagicNet(**search).fit(x, y).model_
        table = pd.DataFrame(np.resize(x, (args.rows, x.shape[1])))
        jax.clear_caches()
        start = time.perf_counter()
        ours = model.explain(table).to_numpy()
        seconds = time.perf_counter() - start
        theirs, each = by_shap(model, x, args.shap_rows)
        figures = f"{seconds:.1f}", f"{each * args.rows:,.0f}", f"{each * args.rows / seconds:,.0f}"
        print_row(name, str(len(model.members)), *figures, *agreement(ours[: len(theirs)], theirs))


if __name__ == "__main__":
    main()
