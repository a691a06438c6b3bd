import numpy as np
import pytest
from sklearn import metrics

from jaxnet.data import Classes, Labels, Values
from jaxnet.layers import Multilabel, Regression, Softmax
from jaxnet.magic import selection
from jaxnet.magic.judge import judge_of

CHANCE, LUCK, WEIGHTS = np.random.default_rng(0).random((3, 200))
Y, OUTPUTS = (LUCK < CHANCE**2).astype(int), np.stack([1 - CHANCE, CHANCE])
BOTH = np.column_stack([LUCK > CHANCE, Y]).astype(int)


@pytest.mark.parametrize(
    ("task", "metric", "theirs", "y", "found"),
    [
        (Classes(Softmax(2)), "loss", metrics.log_loss, Y, CHANCE),
        (Classes(Softmax(2)), "roc_auc", metrics.roc_auc_score, Y, CHANCE),
        (Classes(Softmax(2)), "average_precision", metrics.average_precision_score, Y, CHANCE),
        (Classes(Softmax(2)), "f1", metrics.f1_score, Y, CHANCE > 0.5),
        (
            Classes(Softmax(2)),
            "balanced_accuracy",
            metrics.balanced_accuracy_score,
            Y,
            CHANCE > 0.5,
        ),
        (Labels(Multilabel(2)), "roc_auc", metrics.roc_auc_score, BOTH, OUTPUTS.T),
        (Labels(Multilabel(2)), "accuracy", metrics.accuracy_score, BOTH, OUTPUTS.T > 0.5),
        (Values(Regression(2)), "mae", metrics.mean_absolute_error, BOTH, OUTPUTS.T),
        (Values(Regression(2)), None, metrics.r2_score, BOTH, OUTPUTS.T),
    ],
)
def test_each_metric_matches_scikit_learn(task, metric, theirs, y, found):
    ours = judge_of(task, metric, y, WEIGHTS, WEIGHTS).score(OUTPUTS, task.choose(OUTPUTS.T))
    assert ours == pytest.approx(theirs(y, found, sample_weight=WEIGHTS))


@pytest.mark.parametrize("copies", [1, 10])
def test_about_19_of_20_tests_lie_within_the_stated_error(copies):
    rng, ones, units = np.random.default_rng(0), np.ones(1200), np.arange(1200) // copies
    within = []
    for _ in range(100):
        y, new = rng.normal(size=(1200, 1))[units], rng.normal(size=400 // copies)
        judge = judge_of(Values(Regression(1)), "mae", y, ones, ones)
        found = selection.estimate(judge, 0 * y.T, 0 * y, units, leader=0)
        within.append(abs(np.abs(new).mean() - found["score"]) <= found["error"])
    assert 0.88 <= np.mean(within) < 1


def test_the_constant_guess_for_the_absolute_error_is_the_median():
    y, ones = np.array([[0.0], [0], [0], [8]]), np.ones(4)
    assert judge_of(Values(Regression(1)), "mae", y, ones, ones).baseline() == 2
