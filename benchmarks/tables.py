"""MagicNet beside other learners on real tables: `python -m benchmarks.tables [TABLE ...]`.

AutoGluon needs an environment of its own. Name that environment's Python with --autogluon.
"""

import argparse
import pickle
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, neural_network, pipeline, preprocessing
from sklearn.metrics import log_loss

from benchmarks.race import print_header, print_row
from benchmarks.table_data import TUNING, UNSEEN, C, R, split
from jaxnet import MagicNet

TREES = ["lgbm", "xgboost", "xgb_limitdepth", "rf", "extra_tree"]
"""FLAML's learners. Its linear ones fail with the newest scikit-learn."""


def plain_inputs(x: pd.DataFrame, x_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Imputed, standardized numbers and one-hot categories, for the peers."""
    numbers = [impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()]
    steps = compose.make_column_transformer(
        (pipeline.make_pipeline(*numbers), compose.make_column_selector(dtype_include="number")),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return steps.fit_transform(x), steps.transform(x_test)


def peers(task: str, seconds: float) -> dict[str, Any]:
    from flaml import AutoML

    kind, metric = ("Classifier", "log_loss") if task == C else ("Regressor", "rmse")
    mlp = getattr(neural_network, f"MLP{kind}")(random_state=0)
    if task == R:
        mlp = compose.TransformedTargetRegressor(mlp, transformer=preprocessing.StandardScaler())
    return {
        "Boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
        "Forest": getattr(ensemble, f"RandomForest{kind}")(300, n_jobs=-1, random_state=0),
        "MLP": mlp,
        "FLAML": AutoML(
            task=task, metric=metric, time_budget=seconds, estimator_list=TREES, verbose=0, seed=0
        ),
    }


def autogluon(python: str, task: str, seconds: float, x: Any, y: Any, x_test: Any) -> np.ndarray:
    """Its outputs for the raw test rows. Lists cross over, as its pandas is another."""
    tables = (table.to_dict("list") for table in (x.assign(y=y), x_test))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        path.write_bytes(pickle.dumps((task == C, seconds, *tables)))
        script = Path(__file__).with_name("with_autogluon.py")
        subprocess.run([python, "-P", script, path], check=True)
        return np.array(pickle.loads(path.read_bytes()))


def outputs_of(model: Any, task: str, x: Any) -> np.ndarray:
    return model.predict_proba(x) if task == C else model.predict(x)


def test_loss(outputs: np.ndarray, task: str, y: np.ndarray) -> float:
    """Log-loss; or RMSE over the targets' standard deviation."""
    return log_loss(y, outputs) if task == C else np.sqrt(np.mean((outputs - y) ** 2)) / y.std()


def coverage(magic: MagicNet, x: Any, y: np.ndarray) -> str:
    """Of the 90% intervals: in all, and in the worst third of the rows by their predictions."""
    low, high = magic.predict_interval(x).T
    is_covered = ((low <= y) & (y <= high))[magic.predict(x).argsort()]
    return f"{is_covered.mean():.1%}, {min(map(np.mean, np.array_split(is_covered, 3))):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(UNSEEN), help=f"also {list(TUNING)}")
    parser.add_argument("--autogluon", metavar="PYTHON")
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--split", type=int, default=0, help="the seed of the test split")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    names = [] if args.alone else [*peers(C, 0), *["AutoGluon"] * bool(args.autogluon)]
    print_header("Table", "Rows", *names, "MagicNet", "Over the best", "Estimate", "Covered", "s")
    ratios = []
    for name in args.tables:
        task, (x, x_test, y, y_test) = split(name, args.split)
        plain, plain_test = plain_inputs(x, x_test)
        found = []
        for peer in peers(task, args.seconds).values() if names else ():
            peer.fit(plain, y)
            found.append(outputs_of(peer, task, plain_test))
        if "AutoGluon" in names:
            found.append(autogluon(args.autogluon, task, args.seconds, x, y, x_test))
        start = time.perf_counter()
        magic = MagicNet(task, args.seconds, progress=False).fit(x, y)
        seconds = time.perf_counter() - start
        losses = [test_loss(own, task, y_test) for own in [*found, outputs_of(magic, task, x_test)]]
        ratios.append(losses[-1] / min(losses[:-1], default=np.nan))
        unit, covered = (y_test.std(), coverage(magic, x_test, y_test)) if task == R else (1, "")
        estimate = " ± ".join(f"{magic.estimate_[key] / unit:.3f}" for key in ("score", "error"))
        cells = *(f"{v:.4f}" for v in losses), f"{ratios[-1]:.3f}", estimate, covered
        print_row(name, f"{len(x):,}", *cells, f"{seconds:.1f}")
    if args.alone:
        return
    wins, mean = sum(ratio < 1 for ratio in ratios), statistics.geometric_mean(ratios)
    print(
        f"\nLowest on {wins} of {len(ratios)}. Geometric mean {mean:.3f}, worst {max(ratios):.3f}."
    )


if __name__ == "__main__":
    main()
