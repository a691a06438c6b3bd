import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

import jaxnet
from jaxnet import MagicNet
from jaxnet.errors import DefError, JaxnetWarning
from jaxnet.magic import search
from tests.support.nets import assert_same
from tests.support.tables import QUICK, shop

NEW = shop(200, seed=1)


def test_it_learns_and_gives_labels_back_as_they_were(magic):
    assert np.mean(magic.predict(NEW) == NEW["verdict"]) == magic.score(NEW) > 0.8
    assert list(magic.classes_) == ["=1+1", "no, thanks"]
    assert magic.estimate_["score"] < magic.estimate_["baseline"]
    assert set(magic.importance(NEW).index[:2]) == {"price", "town"}


def test_counts_and_a_seed_fix_the_model_and_more_candidates_compile_nothing(magic, compilations):
    first = MagicNet(**QUICK | {"candidates": 1}).fit(shop(), "verdict").search_more(candidates=1)
    assert_same(first.model_.to_saved()[1], magic.model_.to_saved()[1])
    compilations.clear()
    assert len(first.search_more(candidates=10).leaderboard_) == 12
    assert compilations == []


def test_a_file_and_a_pickle_hold_it_all(magic, tmp_path):
    magic.save(tmp_path / "magic")
    for copy in jaxnet.load(tmp_path / "magic"), pickle.loads(pickle.dumps(magic)):
        assert_same(copy.predict_proba(NEW), magic.predict_proba(NEW))
        assert copy.summary() == magic.summary()
        assert copy.leaderboard_.equals(magic.leaderboard_)
    assert jaxnet.Net(magic.best_defs_).in_shape == magic.model_.check_inputs(NEW).shape[1:]


def test_ctrl_c_leaves_the_best_ensemble_so_far():
    def interrupt(row):
        if row["candidate"] > 2:
            raise KeyboardInterrupt

    magic = MagicNet(**QUICK | {"candidates": 50}, callback=interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        magic.fit(shop(), "verdict")
    assert caught.value.model is magic
    assert magic.score(NEW) > 0.7


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_a_candidate_that_diverges_is_recorded_and_dropped():
    space = QUICK["space"] | {"method": "nesterov", "learning_rate": (0.1, 1e12)}
    magic = MagicNet(**QUICK | {"candidates": 20, "space": space}).fit(shop(), "verdict")
    diverged = magic.leaderboard_.query("diverged")
    assert len(diverged) > 0 == diverged["share"].sum()
    assert np.isfinite(magic.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "rmse", "task": "classification"}, "unknown metric for classes"),
        ({"space": {"neuron": 3}}, "Did you mean 'neurons'"),
        ({"space": {"momentum": (0.9, 0.1)}}, "the lowest and the highest"),
        ({"space": {"link": "log"}}, "a log link needs values"),
        ({"time_limit": 0}, "time_limit must be above 0"),
        ({"kinds": {"town": "categorical"}}, "Did you mean 'category'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(DefError, match=message):
        clone(MagicNet(**options)).fit(shop(), "verdict")


def test_it_has_the_attributes_that_scikit_learn_expects(magic):
    check_is_fitted(magic)
    assert list(magic.feature_names_in_) == list(NEW.drop(columns="verdict"))
    assert magic.n_features_in_ == 6


@pytest.mark.slow
def test_class_weights_change_the_model_and_not_what_its_estimate_means():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    y = x.sum(axis=1) + rng.normal(size=6000) > 2.5
    options = QUICK | {"class_weight": "balanced", "metric": "f1", "epochs": 10}
    magic = MagicNet(**options).fit(x[:3000], y[:3000])
    delivered = metrics.f1_score(y[3000:], magic.predict(x[3000:]))
    assert magic.estimate_["score"] == pytest.approx(delivered, abs=0.08)
    assert magic.predict_proba(x)[:, 1].mean() > 2 * y.mean()


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_with_time_the_newest_rows_are_learned_and_no_amount_is_negative():
    x = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"when": range(400), "x": x, "y": x.clip(0) + 5 * (np.arange(400) >= 385)})
    magic = MagicNet(**QUICK | {"epochs": 200}).fit(table, "y", time="when")
    assert magic.predict(table[-5:]).min() > 3
    assert magic.predict(table).min() >= 0 == magic.model_.task.floor


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_a_search_that_was_cut_short_says_so():
    options = QUICK | {"time_limit": 0.01, "epochs": 10**5}
    with pytest.warns(JaxnetWarning, match="time limit let no net"):
        MagicNet(**options).fit(shop(), "verdict")


def test_the_threshold_can_be_set_or_chosen_and_a_file_keeps_it(magic, tmp_path):
    magic = pickle.loads(pickle.dumps(magic))
    magic.threshold_ = 0.9
    second = magic.predict_proba(NEW)[:, 1]
    assert_same(magic.predict(NEW) == magic.classes_[1], second > 0.9)
    magic.choose_threshold(recall=0.95).save(tmp_path / "magic")
    copy, positive = jaxnet.load(tmp_path / "magic"), magic.classes_[magic.model_.task.positive]
    assert copy.threshold_ == magic.threshold_ != 0.9
    assert metrics.recall_score(NEW["verdict"], copy.predict(NEW), pos_label=positive) > 0.9
    with pytest.raises(DefError, match="intervals are for values"):
        magic.predict_interval(NEW)
    for place in 0, 1:
        magic.model_ = magic.model_.with_task(replace(magic.model_.task, interest=place))
        is_said = magic.choose_threshold(0.2).predict(NEW) == magic.classes_[place]
        assert_same(is_said, magic.predict_proba(NEW)[:, place] > 0.2)


@pytest.mark.slow
def test_later_candidates_repeat_whatever_the_threads_order(monkeypatch):
    options = QUICK | {"candidates": 30, "epochs": 5}
    monkeypatch.setattr(search, "cpu_count", lambda: 1)
    alone = MagicNet(**options).fit(shop(), "verdict")
    monkeypatch.setattr(search, "cpu_count", lambda: 4)
    many = (
        MagicNet(**options | {"candidates": 20}).fit(shop(), "verdict").search_more(candidates=10)
    )
    boards = (magic.leaderboard_.drop(columns="seconds") for magic in (alone, many))
    pd.testing.assert_frame_equal(*boards)


@pytest.mark.slow
def test_several_labels_are_learned_at_once_and_come_back_as_they_were():
    table, new = (t.assign(dear=(t["price"] > 0.7) & t["member"]) for t in (shop(400), NEW))
    targets = ["verdict", "dear"]
    magic = MagicNet(**QUICK, metric="f1").fit(table, targets)
    assert (magic.predict(new) == new[targets].to_numpy()).mean(axis=0).min() > 0.85
    assert len(magic.threshold_) == 2
    assert magic.estimate_["score"] == pytest.approx(magic.evaluate(new)["macro_f1"], abs=0.1)


def test_a_longer_search_keeps_the_threshold_that_was_asked_for():
    magic = MagicNet(**QUICK, positive="=1+1").fit(shop(), "verdict")
    magic.threshold_ = 0.8
    assert magic.search_more(candidates=1).threshold_ == 0.8
    assert "It says '=1+1' where the chance of that is above 0.2." in magic.verdict()
    assert magic.model_.with_threshold(0.25).task.threshold == 0.75
    magic.choose_threshold(recall=0.97).search_more(candidates=1)
    assert magic.model_.task.expected()[magic.model_.task.positive][0] >= 0.97


def test_a_metric_for_classes_does_not_turn_a_quantity_into_classes():
    with pytest.raises(DefError, match="numbers with fractions"):
        MagicNet(metric="roc_auc").fit(pd.concat([shop().dropna()] * 3), "price")
