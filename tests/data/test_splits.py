"""No split parts the copies of a row, and rows that only meet by chance are no copies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxnet import fit
from jaxnet.data import Dataset
from jaxnet.data.splits import copies, hold_out
from jaxnet.magic.folds import split
from jaxnet.tables.examples import Examples
from tests.support.nets import CLASSIFIER, assert_close, blobs, random_model


def dataset(x, y):
    return Dataset(x, y, np.ones(len(x)), np.arange(len(x)))


@given(
    st.integers(0, 10**6),
    st.sampled_from(["float64", "uint8"]),
    st.sampled_from(["groups", "last"]),
)
def test_validation_never_holds_a_copy_of_a_training_row(seed, dtype, rule):
    rng = np.random.default_rng(seed)
    origin = rng.integers(100, size=300)
    x, y = rng.integers(256, size=(100, 7)).astype(dtype)[origin], origin % 3
    train, held = hold_out(dataset(x, y), y, 0.2, seed, rule)
    assert not set(origin[train.rows]) & set(origin[held.rows])
    assert 60 <= held.count < 70


@given(st.integers(0, 10**6), st.sampled_from(["Id", "Nummer", "x"]), st.sampled_from([1, 10**6]))
@pytest.mark.filterwarnings("ignore:.*only counts the rows")  # The target may follow it by chance.
def test_an_id_of_any_spelling_hides_no_copies_from_the_folds(seed, name, spread):
    rng = np.random.default_rng(seed)
    origin = rng.integers(60, size=200)
    table = pd.DataFrame(rng.normal(size=(60, 4))[origin]).add_prefix("c")
    table[name] = rng.choice(200 * spread, 200, replace=False)
    for train, held in split(Examples.of(table, origin % 2), 3, seed)[0]:
        assert not set(origin[train]) & set(origin[held])


def test_rows_of_few_values_or_of_several_targets_are_no_copies():
    rng = np.random.default_rng(0)
    few = rng.integers(5, size=(300, 2))
    assert len(set(copies(dataset(few, few[:, 0] % 2)))) == 300
    repeated = rng.normal(size=(50, 6)).repeat(4, axis=0)
    assert len(set(copies(dataset(repeated, np.arange(200) % 2)))) == 200


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_without_shuffling_the_last_rows_are_held_out():
    model, (x, y) = random_model(CLASSIFIER), blobs()
    _, history = fit(model, x, y, validation=0.1, shuffle=False, epochs=1, learning_rate=0)
    assert_close(history["val_loss"], [model.evaluate(x[180:], y[180:])["loss"]], 1e-6)
