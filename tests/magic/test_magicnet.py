import pickle
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

import jaxnet
from jaxnet import MagicNet
from jaxnet.data import Classes, Values
from jaxnet.errors import DefError, JaxnetWarning
from jaxnet.layers import Regression, Softmax
from jaxnet.magic.host import BETA2
from jaxnet.magic.judge import VALUE_METRICS, Judge
from jaxnet.magic.space import METHODS
from tests.support.nets import assert_close, assert_same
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


@pytest.mark.parametrize("method", METHODS)
def test_the_host_trains_exactly_as_the_candidates_own_net_would(magic, method):
    search = magic._search
    host, data = search.validation.host, search.validation.data
    x, y = data.x[:32], data.y[:32]
    changes = {
        "method": method,
        "depth": 1,
        "neurons": 8,
        "drop_prob": 0,
        "activation": "tanh",
        "frequency": 1,
    }
    one = replace(search.space.candidate(0, 0), **changes)
    options = {"adam": (one.momentum, BETA2), "nesterov": (one.momentum,), "windowgrad": (BETA2,)}
    halfway = one.learning_rate / 2  # The rate has then been annealed that far.
    optimizer = jaxnet.optim.METHODS[method](halfway, *options[method])
    net, settings = host.net_of(one), jaxnet.train.Settings(optimizer, one.l1_decay, one.l2_decay)
    hosted, step = host.start(one, 0), jax.jit(jaxnet.train.step)
    alone = jaxnet.train.init(net, settings, hosted.key, host.extract(net, hosted.params))
    for _ in range(3):
        hosted, _ = step(host.net, host.settings(one, progress=0.5), hosted, x, y)
        alone, _ = step(net, settings, alone, x, y)
    assert_close(host.extract(net, hosted.params), alone.params, 1e-4)


def test_a_candidate_without_waves_never_grows_any(magic):
    plain = next(trial for trial in magic._search.trials if trial.candidate.frequency == 0)
    assert not np.any([params["columns1"]["mix"] for params in plain.params])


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
    space = QUICK["space"] | {"method": "nesterov", "learning_rate": (0.01, 1e12)}
    magic = MagicNet(**QUICK | {"candidates": 20, "space": space}).fit(shop(), "verdict")
    diverged = magic.leaderboard_.query("diverged")
    assert len(diverged) > 0 == diverged["share"].sum()
    assert np.isfinite(magic.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        ("loss", lambda y, p, **w: metrics.log_loss(y, p.T, **w)),
        ("roc_auc", lambda y, p, **w: metrics.roc_auc_score(y, p[1], **w)),
        ("f1", lambda y, p, **w: metrics.f1_score(y, p.argmax(0), **w)),
        (
            "balanced_accuracy",
            lambda y, p, **w: metrics.balanced_accuracy_score(y, p.argmax(0), **w),
        ),
        ("mae", lambda y, p, **w: metrics.mean_absolute_error(y, p[0], **w)),
        ("r2", lambda y, p, **w: metrics.r2_score(y, p[0], **w)),
    ],
)
def test_each_metric_matches_scikit_learn(metric, theirs):
    chance, luck, weights = np.random.default_rng(0).random((3, 200))
    y, outputs = (luck < chance**2).astype(int), np.stack([1 - chance, chance])
    if metric in VALUE_METRICS:
        ours = Judge(Values(Regression(1)), metric, y[:, None], weights, weights).score(outputs[:1])
    else:
        ours = Judge(Classes(Softmax(2)), metric, y, weights, weights).score(
            outputs, outputs.argmax(0)
        )
    assert ours == pytest.approx(theirs(y, outputs, sample_weight=weights))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "rmse", "task": "classification"}, "unknown metric for classes"),
        ({"space": {"neuron": 3}}, "Did you mean 'neurons'"),
        ({"space": {"momentum": (0.9, 0.1)}}, "the lowest and the highest"),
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
    assert magic.predict(table).min() == 0


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_a_search_that_was_cut_short_says_so():
    options = QUICK | {"time_limit": 0.01, "epochs": 10**5}
    with pytest.warns(JaxnetWarning, match="time limit let no net"):
        MagicNet(**options).fit(shop(), "verdict")
