import numpy as np
import pytest
from sklearn.model_selection import KFold, RepeatedKFold

from jaxnet.errors import DataError
from jaxnet.magic.folds import split
from jaxnet.magic.judge import judge_of
from jaxnet.magic.trials import CrossValidation
from jaxnet.tables.examples import Examples
from tests.support.tables import shop


def folds_of(table, y="verdict", folds=None, **extras):
    return split(Examples.of(table, y, **extras), folds, seed=0)


def test_folds_are_stratified_and_keep_identical_rows_together():
    table = shop().iloc[np.arange(240) % 120]
    folds, how = folds_of(table.drop(columns="id"))
    assert how == "5 folds, stratified, identical rows together"
    assert sorted(np.concatenate([fold.held for fold in folds])) == list(range(240))
    assert np.ptp([(table["verdict"].iloc[fold.held] == "=1+1").sum() for fold in folds]) <= 2
    assert not any(set(fold.train % 120) & set(fold.held % 120) for fold in folds)


def test_identical_rows_part_when_they_would_starve_a_fold():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 25)
    assert [len(fold.held) for fold in folds_of(x, x[:, 0] ^ x[:, 1])[0]] == [20] * 5


def test_a_class_with_one_row_is_always_trained_on():
    table = shop()
    table.loc[7, "verdict"] = "maybe"
    assert all(7 in fold.train for fold in folds_of(table)[0])


def test_groups_stay_whole_and_are_no_input():
    table = shop()
    for train, held in folds_of(table, groups="town")[0]:
        assert not set(table["town"][train]) & set(table["town"][held])
    assert "town" not in [
        c.name for c in Examples.of(table, "verdict", groups="town").encoding.used
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_with_time_each_fold_is_judged_on_later_rows(as_text):
    table = shop()
    folds, _ = folds_of(table.astype(str) if as_text else table, time="day")
    *folds, last = folds
    assert (len(folds), len(last.train), len(last.held)) == (5, 120, 0)
    assert all(table["day"][train].max() < table["day"][held].min() for train, held in folds)


def test_any_splitter_serves():
    folds, how = folds_of(shop(), folds=KFold(3))
    assert (folds[1].held.tolist(), how) == (list(range(40, 80)), "3 folds from KFold")


def validated(examples, folds):
    weights = examples.sample_weight
    judge = judge_of(examples.task, None, examples.data.y, weights, weights)
    return CrossValidation(examples, split(examples, folds, 0)[0], judge, {}, 0)


def test_a_large_table_that_is_sorted_by_class_is_judged_in_even_parts():
    x = np.random.default_rng(0).normal(size=(30_000, 2))
    validation = validated(Examples.of(x, np.arange(30_000) >= 15_000), None)
    assert [len(fold.held) for fold in validation.folds] == [3000]
    shares = [validation.judge.y[rows].mean() for rows in validation.subsets]
    assert shares == pytest.approx([0.5] * 3, abs=0.05)


def test_a_large_table_with_few_groups_is_judged_on_all_of_them():
    x = np.random.default_rng(0).normal(size=(30_000, 2))
    examples = Examples.of(x[:, :1], x[:, 1], groups=np.arange(30_000) % 8)
    assert len(np.unique(validated(examples, None).units)) == 8


def test_a_row_that_is_held_out_again_stays_in_its_part():
    x = np.random.default_rng(0).normal(size=(60, 2))
    validation = validated(Examples.of(x[:, :1], x[:, 1]), RepeatedKFold(n_repeats=2))
    assert len(validation.distinct) == len(np.unique(validation.units)) == 60
    for rows in validation.subsets[:-1]:
        assert not set(validation.held[rows]) & set(validation.held[~rows])


def test_too_few_later_rows_are_refused():
    with pytest.raises(DataError, match="too few different rows"):
        split(Examples.of([[1], [3], [2], [5]], [1.5, 2.5, 3.1, 4.2], time=range(4)), None, 0)
