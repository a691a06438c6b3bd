import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from jaxnet import Model, Net
from jaxnet.data import Classes, Curve, Labels, choices
from jaxnet.layers import Multilabel, Softmax

RNG = np.random.default_rng(0)
WEIGHTS = [None, RNG.integers(4, size=300) * RNG.random(300)]


def scores_of(task, logits, y, weights=None):
    logits = np.array(logits, np.float32)
    blocks = [(rows, logits[rows]) for rows in (slice(0, 2), slice(2, None))]
    return task.scores(blocks, np.array(y), np.ones(len(y)) if weights is None else weights)


def assert_areas(scores, truths, probabilities, weights):
    for name in ("roc_auc", "average_precision"):
        reference = getattr(metrics, f"{name}_score")
        for ours, given in (scores, probabilities), (scores["baseline"], 0 * probabilities):
            assert ours[name] == pytest.approx(reference(truths, given, sample_weight=weights))


@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_curve_with_ties_matches_scikit_learn(weights):
    rng, kw = np.random.default_rng(1), {"sample_weight": weights}
    y = rng.random(300) < 0.3
    scores = (y + rng.normal(size=300)).round(1)
    curve = Curve.of(y, scores, weights)
    alarms, recall, thresholds = metrics.roc_curve(y, scores, drop_intermediate=False, **kw)

    np.testing.assert_allclose(curve.thresholds, thresholds)
    np.testing.assert_allclose([curve.false_positive_rate, curve.recall], [alarms, recall])
    precision = metrics.precision_recall_curve(y, scores, **kw)[0]
    np.testing.assert_allclose(curve.precision, precision[::-1])
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(y, scores, **kw))
    expected = metrics.average_precision_score(y, scores, **kw)
    assert curve.average_precision == pytest.approx(expected)
    assert np.isnan(Curve.of(np.zeros(300, bool), scores, weights).roc_auc)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_areas_are_the_mean_over_the_classes_or_labels_that_occur(weights):
    rng = np.random.default_rng(2)
    y = rng.integers(3, size=300)
    logits = rng.normal(size=(40, 4)).astype(np.float32)[rng.integers(20, size=300) + 10 * y]
    truths = np.eye(4)[y]

    scores = scores_of(Classes(Softmax(4)), logits, y, weights)
    assert_areas(scores, truths[:, :3], softmax(logits.astype(float), axis=1)[:, :3], weights)
    scores = scores_of(Labels(Multilabel(4)), logits, truths, weights)
    assert_areas(scores, truths[:, :3], expit(logits.astype(float))[:, :3], weights)


@pytest.mark.parametrize(
    ("classes", "positive"), [(None, 1), (("ja", "nein"), 0), ((False, True), 1), (("b", "a"), 1)]
)
def test_two_classes_are_scored_by_the_positive_one(classes, positive):
    rng, task = np.random.default_rng(3), Classes(Softmax(2), classes)
    logits, y = rng.normal(size=(300, 2)), (rng.random(300) < 0.2).astype(int)
    assert task.positive == positive
    probabilities = softmax(logits, axis=1)[:, positive]
    assert_areas(scores_of(task, logits, y), y == positive, probabilities, None)


@pytest.mark.parametrize("size", [2, 3])
def test_rows_are_ranked_where_float32_probabilities_are_all_1(size):
    logits = np.zeros((4, size))
    logits[:, 1] = [200, 300, 400, 500]
    assert scores_of(Classes(Softmax(size)), logits, [0, 0, 1, 1])["roc_auc"] == 1


def test_areas_are_left_out_where_undefined_or_too_large(monkeypatch):
    task, logits = Classes(Softmax(3)), np.eye(3)
    assert "roc_auc" in scores_of(task, logits, [0, 1, 1])
    scores = scores_of(task, logits, [1, 1, 1])
    assert not {"roc_auc", "average_precision"} & {*scores, *scores["baseline"]}
    monkeypatch.setattr(choices, "MAX_RANKED", 8)
    assert "roc_auc" not in scores_of(task, logits, [0, 1, 1])


def test_a_task_at_each_step_has_no_areas():
    first = {"type": "input", "length": 3, "out_depth": 2}
    model = Model(
        Net([first, {"type": "softmax", "num_classes": 2, "each": True, "fc": False}]), {}
    )
    scores = model.evaluate(np.eye(2)[[[0, 1, 1]]], [[0, 1, 1]])
    assert scores["accuracy"] == 1
    assert "roc_auc" not in scores
