"""MagicNet's promises, on real tables. Counts stand in for time limits, so that results repeat."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score, train_test_split

from jaxnet import MagicNet, tables
from tests.support.tables import QUICK, shop

pytestmark = pytest.mark.slow


def test_a_saved_model_gives_a_raw_rows_label_in_a_new_process(data, tmp_path):
    MagicNet(candidates=1).fit(data / "tables" / "car.data.txt", 6).save(tmp_path / "car")
    code = (
        "import jaxnet; print(*jaxnet.load('car').predict([['low', 'low', 4, 4, 'big', 'high']]))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "vgood\n"
    )


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_on_shuffled_labels_the_estimate_is_no_better_than_chance():
    table, gains = shop(), []
    for seed in range(5):
        labels = np.random.default_rng(seed).permutation(120) % 2
        magic = MagicNet(**QUICK | {"candidates": 40, "folds": 5}, metric="accuracy", seed=seed)
        gains.append(magic.fit(table, labels).estimate_["score"] - 0.5)
    assert np.mean(gains) < 2 * 0.5 / np.sqrt(5 * 120)


def test_grouped_by_country_the_estimate_is_that_for_new_countries(data):
    table = tables.read(data / "tables" / "gapminder.tsv")
    is_new = table["country"].factorize()[0] % 4 == 0
    magic = MagicNet(candidates=2, epochs=30).fit(table[~is_new], "lifeExp", groups="country")
    assert magic.estimate_["score"] == pytest.approx(
        magic.evaluate(table[is_new])["rmse"], rel=0.25
    )


def test_a_threshold_chosen_out_of_fold_finds_a_rare_class(data):
    train, test = train_test_split(tables.read(data / "tables" / "mammography.csv"), random_state=0)
    magic = MagicNet(candidates=1, metric="balanced_accuracy").fit(train, 6)
    assert magic.threshold_ < 0.2
    assert magic.evaluate(test)["balanced_accuracy"] > 0.85


def test_labels_that_end_in_a_dot_are_matched(data):
    magic = MagicNet(candidates=1, folds=2).fit(data / "tables" / "adult-train.csv", 14)
    assert magic.score(data / "tables" / "adult-test.csv") > 0.85


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_it_works_in_cross_val_score(scoring):
    table = shop(240)
    scores = cross_val_score(
        MagicNet(**QUICK), table.drop(columns="verdict"), table["verdict"], cv=2, scoring=scoring
    )
    assert scores.min() > (-0.5 if scoring else 0.8)
