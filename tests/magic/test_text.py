import numpy as np
import pytest

import jaxnet
from jaxnet.errors import JaxnetWarning
from jaxnet.magic.folds import split
from jaxnet.magic.screen import idle_texts, screened
from jaxnet.tables.examples import Examples
from tests.support.tables import QUICK
from tests.support.texts import reviews


def visits(rows=300, seed=0):
    """The tip follows the bill and the review's mood. The remark is another visit's."""
    table, rng = reviews(rows, seed), np.random.default_rng(seed)
    bill = rng.normal(size=rows)
    tip = bill + 2 * (table.pop("mood") == "good") + rng.normal(0, 0.1, rows)
    return table.assign(remark=reviews(rows, seed + 100)["review"], bill=bill, tip=tip)


def test_a_text_that_says_nothing_is_dropped_with_its_inputs():
    examples = Examples.of(visits(), "tip")
    with pytest.warns(JaxnetWarning, match="'remark' is ignored: its text seems to add nothing"):
        left = screened(examples, split(examples, 3, 0)[0])
    assert list(left.encoding.texts) == ["review"]
    np.testing.assert_array_equal(left.data.x, left.encoding.check(visits()))


def test_a_fold_judges_a_text_by_its_own_rows_alone():
    table = visits(400)
    table.loc[:199, "review"] = table["review"][200:].to_numpy()
    examples = Examples.of(table, "tip", kinds={"review": "text", "remark": "ignored"})
    assert idle_texts(examples, np.arange(200)) == ["review"]
    assert idle_texts(examples, np.arange(200, 400)) == []


@pytest.mark.slow
def test_text_and_numbers_count_together_and_a_share_of_0_is_deaf_to_text():
    table, new = visits().drop(columns="remark"), visits(seed=1)
    magic = jaxnet.MagicNet(**QUICK | {"candidates": 5}).fit(table, "tip")
    assert magic.score(new) > 0.9  # Either column alone explains half.
    deaf = jaxnet.MagicNet(**QUICK | {"space": {"text": 0}}).fit(table, "tip")
    np.testing.assert_array_equal(deaf.predict(new), deaf.predict(new.assign(review=new["remark"])))


@pytest.mark.slow
def test_text_that_says_nothing_promises_nothing():
    table = reviews(400).assign(mood=reviews(400, seed=1)["mood"])
    table["review"] += [f" ticket {i:o} {i * 7919:x}" for i in range(400)]
    with pytest.warns(JaxnetWarning, match="no better than a constant"):
        magic = jaxnet.MagicNet(**QUICK).fit(table, "mood")
    assert magic.estimate_["score"] > 0.68


@pytest.mark.slow
def test_banking_questions_are_sorted_as_well_as_promised(data):
    train, test = (data / "sequences" / f"banking77-{part}.csv" for part in ("train", "test"))
    magic = jaxnet.MagicNet(candidates=1, metric="accuracy").fit(train, "category")
    assert magic.score(test) > max(0.9, magic.estimate_["score"] - 0.01)
