import pickle

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxnet import NetClassifier, NetRegressor, load, optim
from tests.support.nets import assert_same, conv, inputs

X, Y = load_wine(return_X_y=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxnet.errors.JaxnetWarning")
@parametrize_with_checks([NetClassifier(), NetRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_over_the_learning_rate_compiles_once_and_the_result_pickles(compilations):
    grid = GridSearchCV(NetClassifier(epochs=30), {"learning_rate": [1e-3, 3e-3, 1e-2]}, cv=2)
    grid.fit(X, names := Y.astype(str))
    assert sum("_run_chunk" in str(details) for details in compilations) == 1
    assert grid.best_score_ > 0.9
    assert_same(pickle.loads(pickle.dumps(grid)).predict(X), grid.predict(X))
    assert set(grid.predict(X)) == set(names)


@pytest.mark.slow
def test_a_pipeline_is_searched_in_two_processes():
    pipeline = make_pipeline(MinMaxScaler(), NetRegressor(patience=10))
    grid = GridSearchCV(pipeline, {"netregressor__drop_prob": [0, 0.2]}, n_jobs=2, cv=2)
    assert grid.fit(*load_diabetes(return_X_y=True)).best_score_ > 0.35


def test_any_defs_serve():
    defs = [inputs(13, 1, 1), conv(1, 2, sy=3)]
    classifier = NetClassifier(defs=defs, class_weight="balanced", learning_rate=0.03)
    assert classifier.fit(X / X.max(axis=0), Y).score(X / X.max(axis=0), Y) > 0.9


@pytest.mark.parametrize("names", [("red", "Red", "rosé"), (3, 1, 2), (10.0, 20.0, 30.0)])
def test_the_model_inside_gives_the_labels_as_they_were_given(names, tmp_path):
    y = np.array(names)[Y]
    NetClassifier(epochs=30).fit(X, y).model_.save(tmp_path / "wine.jaxnet")
    assert np.mean(load(tmp_path / "wine.jaxnet").predict(X) == y) > 0.9


def test_a_full_batch_optimizer_gets_all_rows():
    classifier = NetClassifier(method=optim.Rprop(), batch_size=20, epochs=30)
    assert classifier.fit(X, Y).score(X, Y) > 0.9
