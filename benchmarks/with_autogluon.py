"""AutoGluon on one pickled table. It runs in an environment of its own, without jaxnet."""

import pickle
import sys
import tempfile
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

path = Path(sys.argv[1])
is_classes, seconds, *tables = pickle.loads(path.read_bytes())
train, test = map(pd.DataFrame, tables)
kind = "binary" if train["y"].nunique() == 2 else "multiclass"
with tempfile.TemporaryDirectory() as folder:
    predictor = TabularPredictor(
        "y",
        problem_type=kind if is_classes else "regression",
        eval_metric="log_loss" if is_classes else "rmse",
        path=folder,
        verbosity=0,
        learner_kwargs={"label_count_threshold": 1},
    ).fit(
        train,
        time_limit=seconds,
        num_bag_folds=5,
        num_stack_levels=0,
        excluded_model_types=["FASTAI"],
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    found = (
        predictor.predict_proba(test).sort_index(axis=1) if is_classes else predictor.predict(test)
    )
path.write_bytes(pickle.dumps(found.to_numpy().tolist()))
