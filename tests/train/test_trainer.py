import time

import numpy as np
import pytest

from jaxnet import Net, Trainer
from jaxnet.errors import DataError, DefError, DivergenceError
from jaxnet.train import trainer as trainer_module
from tests.support.nets import (
    CLASSIFIER,
    REGRESSOR,
    assert_same,
    blobs,
    inputs,
    random_model,
    softmax,
)

X, Y = blobs()


def test_it_learns_and_reports_the_statistics_of_convnetjs():
    trainer = Trainer(CLASSIFIER, l2_decay=0.001)
    stats = [trainer.train(x, y) for x, y in zip(X, Y, strict=True)][-1]

    assert trainer.model.evaluate(X, Y)["accuracy"] > 0.95
    assert stats["softmax_loss"] == stats["cost_loss"] == stats["loss"] - stats["l2_decay_loss"]
    assert len(stats) == 7


def test_a_steps_time_is_split_by_that_of_a_forward_pass_alone(monkeypatch):
    trainer, clock = Trainer(CLASSIFIER), [0.0]

    def slow_down(part, seconds):
        real = getattr(trainer_module.online, part)

        def slow(*args):
            clock[0] += seconds
            return real(*args)

        monkeypatch.setattr(trainer_module.online, part, slow)

    slow_down("forward", 2)
    slow_down("accumulate_and_update", 7)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    stats = trainer.train(X[0], Y[0])
    assert (stats["fwd_time"], stats["bwd_time"]) == (2000, 5000)


def test_the_rate_changes_between_calls_without_compiling(compilations):
    trainer = Trainer(CLASSIFIER, momentum=0)
    trainer.train(X[0], Y[0])
    before = trainer.model
    compilations.clear()

    trainer.learning_rate = 0
    trainer.train(X[1], Y[1])
    assert_same(trainer.model.params, before.params)
    trainer.learning_rate = 0.1
    trainer.train(X[1], Y[1])
    assert not np.allclose(trainer.model.params["fc1"]["w"], before.params["fc1"]["w"])
    assert not compilations


def test_mistakes_are_named_and_change_nothing():
    trainer = Trainer(CLASSIFIER)
    before = trainer.model
    with pytest.raises(DefError, match="Did you mean 'learning_rate'"):
        trainer.learning_rte = 0.1
    with pytest.raises(DataError, match=r"one example of shape \(4,\), got \(200, 4\)"):
        trainer.train(X, Y)
    with pytest.raises(DataError, match="label 3"):
        trainer.train(X[0], 3)
    with pytest.raises(DataError, match="nan"):
        trainer.train([0, np.nan, 0, 0], 1)
    assert_same(trainer.model.params, before.params)


def test_divergence_keeps_the_last_finite_weights():
    trainer = Trainer(REGRESSOR)
    trainer.train(X[0], 1.0)
    before = trainer.model
    with pytest.raises(DivergenceError, match="step 2") as caught:
        trainer.train(X[0], 1e30)
    assert_same(caught.value.model.params, before.params)
    assert np.isfinite(trainer.train(X[0], 1.0)["loss"])


def test_it_drops_what_thresholds_did_with_the_old_weights():
    model = random_model(Net([inputs(4), softmax(2)]))
    model.task = model.task.with_held_out(np.eye(2), np.arange(2))
    assert model.task.expected() == {1: (1, 1)}
    with pytest.raises(DefError, match="no figures from held-out rows"):
        Trainer(model).model.task.expected()
