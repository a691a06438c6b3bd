import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

import jaxnet
from jaxnet import Ensemble, Model, Net, storage
from jaxnet.data import Classes, Labels, Values
from jaxnet.errors import DataError, DefError
from jaxnet.layers import SVM, Multilabel, Regression, Softmax
from tests.formats.test_onnx import run
from tests.support.nets import assert_same, inputs

TWO = Classes(Softmax(2), ("no", "yes"))


def drawn(rows, seed=0):
    """True probabilities of a rare yes, and outcomes."""
    rng = np.random.default_rng(seed)
    p = expit(2 * rng.normal(size=rows) - 2.5)
    return p, rng.random(rows) < p


def knowing(p, is_yes, weights=None, task=TWO):
    y = np.where(is_yes, task.positive, 1 - task.positive)
    outputs = np.stack([1 - p, p] if task.positive else [p, 1 - p], axis=1)
    return task.with_held_out(outputs.astype(np.float32), y, weights)


@pytest.mark.parametrize("goal", ["recall", "precision"])
def test_a_chosen_threshold_usually_holds_on_new_rows_and_wastes_little(goal):
    p, is_yes = drawn(100_000, 99)
    cuts = [
        knowing(*drawn(2000, seed)).with_threshold(**{goal: 0.7}).threshold for seed in range(60)
    ]
    found = np.array(
        [(is_yes[p > t] if goal == "precision" else p[is_yes] > t).mean() for t in cuts]
    )
    assert (found >= 0.7).mean() >= 0.7
    assert 0.71 < found.mean() < 0.76


def test_costs_give_the_threshold_of_decision_theory_even_from_distorted_probabilities():
    p, is_yes = drawn(50_000)
    assert knowing(p, is_yes).with_threshold(cost=(1, 4)).threshold == pytest.approx(0.2, abs=0.03)
    distorted = knowing(p**0.5, is_yes).with_threshold(cost=(1, 4))
    assert distorted.threshold**2 == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("classes", [("no", "yes"), ("ja", "nein")])
def test_the_expected_figures_are_those_of_the_weighted_held_out_rows(classes):
    (p, is_yes), weights = drawn(20_000), 1 + np.arange(20_000) % 3
    task = knowing(p, is_yes, weights, Classes(Softmax(2), classes))
    assert len(task.held_out[task.positive].curve.thresholds) <= 320
    for own in task, task.with_threshold(recall=0.995), task.with_threshold(precision=0.9):
        chosen = p > own.threshold if task.positive else 1 - p <= own.threshold
        scores = metrics.recall_score, metrics.precision_score
        expected = [score(is_yes, chosen, sample_weight=weights) for score in scores]
        assert own.expected()[task.positive] == pytest.approx(expected, abs=0.005)
    assert 0.995 < task.with_threshold(recall=0.995).expected()[task.positive][0] < 0.998


@pytest.mark.parametrize("goal", [{"recall": 0.6}, {"precision": 0.6}, {"cost": (1, 1)}])
def test_classes_that_lie_apart_are_cut_in_the_gap(goal):
    p = np.concatenate([np.linspace(0, 0.1, 50), np.linspace(0.7, 1, 50)])
    assert 0.1 < knowing(p, p > 0.5).with_threshold(**goal).threshold < 0.7


def test_what_cannot_be_promised_is_refused_with_what_can():
    p, is_yes = np.linspace(1, 0, 400), (np.arange(400) % 4 == 0) | (np.arange(400) < 4)
    task = knowing(p, is_yes)
    with pytest.raises(DataError, match=r"for 'yes': no threshold.*The most is 0\.4\d+, at a rec"):
        task.with_threshold(precision=0.7)
    with pytest.raises(DataError, match=r"103 held-out rows.*Ask for 0\.99 or less"):
        task.with_threshold(recall=1)
    assert task.with_threshold(recall=0.99).expected()[task.positive][0] == 1
    with pytest.raises(DataError, match="or none"):
        knowing(p, p > 2).with_threshold(recall=0.5)


@pytest.mark.parametrize(
    ("task", "given", "message"),
    [
        (TWO, {"threshold": 50}, "from 0 to 1"),
        (TWO, {"threshold": np.nan}, "finite"),
        (TWO, {}, "just one"),
        (TWO, {"recall": 0.9, "precision": 0.9}, "just one"),
        (TWO, {"recall": 90}, "from 0 to 1"),
        (TWO, {"cost": 5}, "a pair"),
        (TWO, {"cost": (0, 1)}, "false alarm must be above 0"),
        (TWO, {"recall": 0.9}, "no figures from held-out rows"),
        (Labels(Multilabel(3)), {"threshold": [0.1, 0.2]}, "each of the 3 outputs"),
        (Classes(Softmax(3)), {"threshold": 0.5}, "two classes"),
        (Classes(SVM(2)), {"threshold": 0.5}, "ends in svm"),
        (Values(Regression(1)), {"threshold": 0.5}, "ends in regression"),
    ],
)
def test_bad_thresholds_are_refused(task, given, message):
    with pytest.raises(DefError, match=message):
        task.with_threshold(**given)


@pytest.mark.parametrize("loss", ["softmax", "multilabel"])
def test_every_way_of_predicting_follows_the_threshold(loss, tmp_path):
    net = Net([inputs(2), {"type": loss, "num_classes": 2, "fc": False}])
    plain, rng = Model(net, {}), np.random.default_rng(0)
    x = rng.normal(size=(500, 2)).astype(np.float32)
    p = plain.predict_proba(x)
    y = rng.random((500, 2)) < p
    p, y = (p[:, 1], y[:, 1].astype(int)) if loss == "softmax" else (p, y)
    task = plain.task.with_held_out(plain.outputs(x), y).with_threshold(recall=0.9)
    model, expected = Ensemble([Model(net, {}, task=task)] * 3), (p > task.threshold).astype(int)
    assert (expected != plain.predict(x)).mean() > 0.1

    model.save(path := tmp_path / "model.jaxnet")
    assert {key[0] for key in storage.read(path)[1]} == {"0"}
    for one in model, jaxnet.load(path), pickle.loads(pickle.dumps(model)):
        assert_same(one.predict(x), expected)
        assert one.evaluate(x, y)["accuracy"] == metrics.accuracy_score(y, expected)
        assert one.task.with_threshold(0.5).with_threshold(recall=0.9).threshold == task.threshold
    assert_same(run(model, x)[1], expected)
    assert task.fitted(y, np.arange(500), standardize=False).held_out is None
