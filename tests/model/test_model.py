import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics

import jaxnet
from jaxnet import Ensemble, Model, Net, fit
from jaxnet.errors import DataError, DefError
from tests.support.nets import (
    CLASSIFIER,
    REGRESSOR,
    assert_close,
    assert_same,
    blobs,
    fc,
    inputs,
    random_batch,
    random_model,
    random_params,
    regression,
    softmax,
)


def test_predictions_are_numpy_and_follow_the_formula():
    params, (x, _) = random_params(CLASSIFIER), blobs(5000)
    hidden = np.tanh(x @ params["fc1"]["w"] + params["fc1"]["b"])
    scores = np.exp(hidden @ params["fc2"]["w"] + params["fc2"]["b"])
    model = Model(CLASSIFIER, params)

    assert type(model.predict(x)) is np.ndarray
    assert_close(model.predict_proba(x), scores / scores.sum(axis=1, keepdims=True), 1e-5)
    assert_same(model.predict(x), scores.argmax(axis=1))
    assert random_model(REGRESSOR).predict(x).shape == (5000,)


def test_only_a_softmax_gives_probabilities():
    with pytest.raises(DefError, match="regression gives no probabilities"):
        random_model(REGRESSOR).predict_proba(blobs()[0])


@pytest.mark.parametrize("weights", [None, np.arange(200) % 5])
def test_classification_scores_match_scikit_learn(weights):
    model, (x, y) = random_model(CLASSIFIER), blobs()
    guesses, scores, kw = (
        model.predict(x),
        model.evaluate(x, y, weights),
        {"sample_weight": weights},
    )
    *by_class, _ = metrics.precision_recall_fscore_support(
        y, guesses, average=None, zero_division=0, **kw
    )
    prior = np.bincount(y, weights) / np.bincount(y, weights).sum()

    assert_close(scores["loss"], metrics.log_loss(y, model.predict_proba(x), **kw), 1e-5)
    assert_close(scores["accuracy"], metrics.accuracy_score(y, guesses, **kw))
    assert_close(scores["balanced_accuracy"], metrics.balanced_accuracy_score(y, guesses, **kw))
    assert_close(scores["macro_f1"], metrics.f1_score(y, guesses, average="macro", **kw))
    for name, expected in zip(("precision", "recall", "f1"), by_class, strict=True):
        assert_close(scores["per_class"][name], list(expected))
    assert scores["confusion"] == metrics.confusion_matrix(y, guesses).tolist()
    assert_close(scores["baseline"]["accuracy"], prior.max())
    assert_close(scores["baseline"]["loss"], -prior @ np.log(prior), 1e-5)


def test_regression_scores_match_scikit_learn():
    net = Net([inputs(4), regression(2)])
    model, (x, y) = random_model(net), random_batch(net, 50)
    values, scores = model.predict(x).astype(float), model.evaluate(x, y)

    assert_close(scores["loss"], metrics.mean_squared_error(y, values), 1e-5)
    assert_close(scores["rmse"] ** 2, metrics.mean_squared_error(y, values))
    assert_close(scores["mae"], metrics.mean_absolute_error(y, values))
    assert_close(scores["r2"], metrics.r2_score(y, values))
    assert_close(scores["baseline"]["rmse"] ** 2, y.var(axis=0).mean())
    one = model.evaluate(x, {"dim": [1] * 50, "val": y[:, 1]})
    assert_close(one["rmse"], scores["per_output"]["rmse"][1])


def test_many_batch_sizes_share_few_compilations(compilations):
    model = random_model(Net([inputs(2), softmax(7)]))
    for rows in [*range(1, 70), 300, 1000, 5000, 20_000]:
        model.predict(np.zeros((rows, 2)))
    assert 0 < len(compilations) <= 7


def test_memory_does_not_grow_with_the_rows_of_a_wide_net():
    model, x = random_model(Net([inputs(4), fc(8), softmax(2000)])), blobs(30_000)[0]
    model.predict(x[:5000])
    tracemalloc.start()
    model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 2000 * 4 / 8


def test_a_model_keeps_its_own_finite_copy_of_the_params():
    params, (x, _) = random_params(CLASSIFIER), blobs()
    model = Model(CLASSIFIER, params)
    before = model.predict_proba(x)
    params["fc1"]["w"][:] = np.nan

    assert_same(model.predict_proba(x), before)
    assert_same(pickle.loads(pickle.dumps(model)).predict_proba(x), before)
    with pytest.raises(DataError, match=r"params\['fc1'\]\['w'\] is not finite"):
        Model(CLASSIFIER, params)


def test_overflow_is_an_error_and_not_class_0():
    model = Model(Net([inputs(1), softmax(2)]), {"fc1": {"w": [[1e30, 2e30]], "b": [0, 0]}})
    with pytest.raises(DataError, match="row 1 is not finite"):
        model.predict([[1], [1e30]])


def test_an_ensemble_averages_members_of_one_task():
    a, b, (x, _) = random_model(CLASSIFIER, 1), random_model(CLASSIFIER, 2), blobs()
    mean = (a.predict_proba(x) + b.predict_proba(x)) / 2
    assert_close(Ensemble([a, b]).predict_proba(x), mean, 1e-6)
    with pytest.raises(DefError, match="member 1 has loss"):
        Ensemble([a, random_model(REGRESSOR)])


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["softmax", "multilabel"])
def test_an_ensemble_of_sure_members_gives_no_probability_above_1(loss):
    runtime = pytest.importorskip("onnxruntime")
    net, x = Net([inputs(1), {"type": loss, "num_classes": 2}]), np.ones((2, 1), np.float32)
    sure = Model(net, {"fc1": {"w": [[-50, 50]], "b": [0, 0]}})
    for shares in np.random.default_rng(0).random((8, 60)):
        whole = Ensemble([sure] * 60, shares)
        session = runtime.InferenceSession(jaxnet.onnx.to_onnx(whole).SerializeToString())
        for found in whole.predict_proba(x), whole.apply(x), session.run(None, {"x": x})[0]:
            assert 1 - 1e-5 < found.max() <= 1


def test_multilabel_scores_match_scikit_learn():
    net = Net([inputs(4), {"type": "multilabel", "num_classes": 3}])
    x = np.random.default_rng(0).normal(size=(300, 4))
    y = x[:, :3] + x[:, 3:] ** 2 > 1
    model, _ = fit(net, x, y, learning_rate=0.05)
    scores, guess, p = model.evaluate(x, y), model.predict(x), model.predict_proba(x)

    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(y, guess))
    assert scores["label_accuracy"] == pytest.approx(1 - metrics.hamming_loss(y, guess))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(y, guess, average="macro"))
    assert scores["loss"] == pytest.approx(3 * metrics.log_loss(y.ravel(), p.ravel()), rel=1e-4)
    with pytest.raises(DataError, match="row 0, column 0"):
        model.evaluate(x, y + 2)
