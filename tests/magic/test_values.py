"""What MagicNet does for values: its losses, links and intervals."""

import numpy as np
import pandas as pd
import pytest

import jaxnet
from jaxnet import MagicNet
from jaxnet.errors import DefError
from tests.support.nets import assert_close, assert_same

pytestmark = pytest.mark.slow


def noisy(rows, seed):
    """The noise in y grows tenfold with b, which says nothing of its mean. In z it is even."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((rows, 3)), columns=[*"abc"])
    y = 3 * np.sin(6 * table["a"]) + 0.1 * 10 ** table["b"] * rng.normal(size=rows)
    return table.assign(y=y, z=1e4 * (table["c"] + 0.1 * rng.normal(size=rows)))


@pytest.fixture(scope="module")
def both():
    return MagicNet(candidates=2).fit(noisy(3000, 0), ["y", "z"])


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_as_asked(both, coverage):
    new = noisy(20_000, 1)
    ends, truth = both.predict_interval(new, coverage), new[["y", "z"]].to_numpy()
    covered = (ends[..., 0] <= truth) & (truth <= ends[..., 1])
    assert covered.mean(axis=0) == pytest.approx(coverage, abs=0.03 if coverage < 0.99 else 0.008)


def test_intervals_are_wider_where_the_data_is_noisier(both):
    new = noisy(6000, 1)
    (low, high), is_noisy = both.predict_interval(new)[:, 0].T, new["b"] > 2 / 3
    assert ((low <= new["y"]) & (new["y"] <= high))[is_noisy].mean() > 0.85
    assert (high - low)[is_noisy].mean() > 3 * (high - low)[new["b"] < 1 / 3].mean()


def test_intervals_lean_away_from_the_bounds_of_the_target():
    def two_humps(rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.beta(1, 1.5, (rows, 1))
        is_high = rng.random(rows) < x[:, 0]
        return x, np.where(is_high, rng.normal(15, 2, rows), rng.gamma(3, 1, rows))

    magic, (x, y) = MagicNet(candidates=1, folds=3).fit(*two_humps(8000, 0)), two_humps(9000, 1)
    low, high = magic.predict_interval(x).T
    thirds = ((low <= y) & (y <= high))[x[:, 0].argsort()].reshape(3, -1)
    assert thirds.mean(axis=1) == pytest.approx(0.9, abs=0.03)


def test_rows_of_ten_groups_that_err_together_are_worth_about_ten():
    rng, groups = np.random.default_rng(0), np.repeat(range(10), 60)
    table = pd.DataFrame({"x": rng.random(600), "y": rng.normal(size=10)[groups], "g": groups})
    table["y"] += 5 * table["x"] + 0.1 * rng.normal(size=600)
    magic = MagicNet(candidates=1, folds=5).fit(table, "y", groups="g")
    assert 10 <= magic._intervals.worth < 20


def test_targets_of_any_size_count_alike_and_a_file_keeps_their_intervals(both, tmp_path):
    new = noisy(2000, 1)
    assert both.estimate_["metric"] == "r2"
    assert min(both.evaluate(new)["per_output"]["r2"]) > 0.87  # The noise allows 0.95 and 0.89.
    both.save(tmp_path / "both")
    assert_same(jaxnet.load(tmp_path / "both").predict_interval(new), both.predict_interval(new))
    with pytest.raises(DefError, match="coverage is a share"):
        both.predict_interval(new, 90)


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize(("metric", "factor"), [("rmse", 1), ("mae", np.log(2))])
def test_each_metric_gets_its_own_best_guess_the_mean_or_the_median(metric, factor, link):
    rng = np.random.default_rng(0)
    x = rng.random((4000, 1))
    magic = MagicNet(candidates=1, folds=2, metric=metric, space={"link": link})
    magic.fit(x, rng.exponential(np.exp(2 * x[:, 0])))
    assert np.mean(magic.predict(x) / np.exp(2 * x[:, 0])) == pytest.approx(factor, rel=0.07)
    assert magic.predict_interval(x).min() >= 0


def test_every_kind_of_member_exports_and_explains():
    runtime = pytest.importorskip("onnxruntime")
    table = noisy(300, 0).assign(y=lambda t: np.exp(t["y"] / 2)).drop(columns="z")
    space = {"kind": "prototypes", "link": "log"}
    magic = MagicNet(candidates=2, folds=2, epochs=30, space=space).fit(table, "y")
    session = runtime.InferenceSession(jaxnet.onnx.to_onnx(magic).SerializeToString())
    (values,) = session.run(None, {"x": jaxnet.onnx.table_inputs(magic, table)})
    assert_close(values[:, 0], magic.predict(table), 1e-4)
    parts = magic.explain(table)
    assert_close(parts.sum(axis=1).to_numpy() + parts.attrs["baseline"], magic.predict(table), 1e-4)
    assert parts.abs().mean().idxmax() == "a"
