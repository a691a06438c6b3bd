"""Explanations, against the terms that made the data and against exact Shapley values."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jaxnet
from jaxnet import Ensemble, Model, Net, tables
from jaxnet.data import task_of
from jaxnet.data.inputs import Standard
from jaxnet.errors import DataError, DefError
from jaxnet.tables import reasons
from jaxnet.tables.stand_ins import unpacked
from tests.support.nets import CLASSIFIER, fc, random_model, random_params, regression, softmax
from tests.support.tables import shop
from tests.support.texts import reviews

SHOP = shop().drop(columns="verdict")


@pytest.fixture(scope="module")
def encoding():
    return tables.Encoding.of(SHOP)


def untrained(encoding, defs, seed=0, **meaning):
    net = Net([*encoding.defs(), *defs])
    task = replace(task_of(net), **meaning)
    return Model(net, random_params(net, seed), inputs=encoding, task=task)


def terms(rows, seed=0):
    """A table, and what each of its columns adds to a target."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-2, 2, (rows, 4)), columns=["wave", "bowl", "line", "noise"])
    table["town"] = rng.choice(["Oslo", "Bern", "Riga"], rows, p=[0.6, 0.3, 0.1])
    table.loc[::5, "line"] = np.nan
    added = {"wave": np.sin(2 * table.wave), "bowl": table.bowl**2, "line": table.line.fillna(1)}
    added |= {"noise": 0.0, "town": table.town.map({"Oslo": 0, "Bern": 1, "Riga": -2})}
    return table, pd.DataFrame(added)


def shapley(predict, rows, background):
    """By the definition, with each coalition's other columns from the `background`."""
    count = rows.shape[1]
    mixed = background.iloc[np.tile(np.arange(len(background)), len(rows))].reset_index(drop=True)
    own = rows.iloc[np.arange(len(rows)).repeat(len(background))].reset_index(drop=True)
    values = pd.DataFrame(0.0, rows.index, rows.columns)
    for size in range(count + 1):
        for known in itertools.combinations(rows.columns, size):
            worth = predict(mixed.assign(**own[list(known)])).reshape(len(rows), -1).mean(axis=1)
            for name in rows.columns:
                sign, others = (1, size - 1) if name in known else (-1, size)
                values[name] += sign * worth / count / math.comb(count - 1, others)
    return values


def assert_adds_up(frame, predicted):
    assert_allclose(frame.sum(axis=1) + frame.attrs["baseline"], predicted, rtol=1e-5, atol=1e-5)


def test_a_row_adds_up_to_the_probability_of_the_class_that_is_asked_for(magic):
    model, table = magic.model_, shop().set_axis(list("abc") * 40)
    frame, proba = model.explain(table), model.predict_proba(table)
    assert list(frame.columns) == ["price", "town", "day", "member"]
    assert frame.index.equals(table.index)
    assert_adds_up(frame, proba[:, model.task.positive])
    assert frame.attrs["baseline"] == pytest.approx(proba[:, model.task.positive].mean(), abs=0.06)
    assert set(frame.abs().mean().nlargest(2).index) == {"price", "town"}
    first, second = (model.explain(table, output=name) for name in model.classes)
    assert_adds_up(first, proba[:, 0])
    assert_allclose(first, -second, atol=1e-5)
    with pytest.raises(DefError, match="Use one of .*'no, thanks'"):
        model.explain(table, output="no thanks")


def test_a_row_gets_the_same_numbers_alone_and_from_a_file(magic, tmp_path):
    magic.model_.save(tmp_path / "model.jaxnet")
    loaded, table = jaxnet.load(tmp_path / "model.jaxnet"), shop(600, seed=1)
    parts = pd.concat([loaded.explain(table[:1]), loaded.explain(table[1:])])
    whole = magic.model_.explain(table)
    assert_frame_equal(parts, whole, check_exact=True)
    assert parts.attrs == whole.attrs


def test_members_count_by_their_shares_and_in_their_own_units(encoding):
    standards = [Standard(np.array([5.0]), np.array([unit])) for unit in (1.0, 10.0)]
    members = [untrained(encoding, [regression(1)], i, standard=standards[i]) for i in range(2)]
    ensemble = Ensemble(members, [3, 1])
    expected = shapley(ensemble.predict, SHOP[:6], SHOP)[["price", "town", "day", "member"]]
    assert np.linalg.norm(ensemble.explain(SHOP[:6]) - expected) < 0.1 * np.linalg.norm(expected)


def test_members_that_share_a_call_predict_as_they_do_alone(encoding):
    heads = [[regression(2)], [fc(3, "tanh"), regression(2)], [regression(2)]]
    members = [untrained(encoding, head, seed, floor=0.0) for seed, head in enumerate(heads)]
    mean = np.average([member.predict(SHOP) for member in members], axis=0, weights=[1, 2, 4])
    assert_allclose(Ensemble(members, [1, 2, 4]).predict(SHOP), mean, atol=1e-6)


def test_of_several_targets_one_is_named_and_its_floor_holds(encoding):
    free = untrained(encoding, [regression(2)], targets=("cost", "weight"))
    floor = float(np.median(free.predict(SHOP)[:, 1]))
    model = untrained(encoding, [regression(2)], targets=("cost", "weight"), floor=floor)
    frame, used = model.explain(SHOP, output="weight"), ["price", "town", "day", "member"]
    assert_adds_up(frame, model.predict(SHOP)[:, 1])
    expected = shapley(lambda rows: model.predict(rows)[:, 1], SHOP[:8], SHOP)[used]
    assert np.linalg.norm(frame[:8] - expected) < 0.3 * np.linalg.norm(expected)
    with pytest.raises(DefError, match="'cost', 'weight'"):
        model.explain(SHOP)


def test_among_three_classes_each_row_explains_its_own(encoding):
    model = untrained(encoding, [softmax(3)], classes=("a", "b", "c"))
    frame, predicted = model.explain(SHOP), model.predict(SHOP)
    assert len(set(predicted)) > 1
    baselines = pd.Series(predicted).map(pd.concat([frame[:9], frame[9:]]).attrs["baseline"])
    assert_allclose(frame.sum(axis=1) + baselines, model.predict_proba(SHOP).max(axis=1), atol=1e-5)
    rows = predicted == predicted[0]
    assert_frame_equal(frame[rows], model.explain(SHOP, output=predicted[0])[rows])


def test_arrays_and_nets_that_read_codes_as_numbers_are_refused(encoding):
    with pytest.raises(DefError, match="needs a model of a table"):
        random_model(CLASSIFIER).explain(np.zeros((1, 4)))
    bypass = regression(1, inputs=["input1", "columns1"], merge="concat")
    with pytest.raises(DefError, match="to a columns layer, and to no other"):
        untrained(encoding, [bypass]).explain(SHOP)


def test_stand_ins_keep_correlations_and_gaps_but_are_no_training_rows():
    z = np.random.default_rng(0).normal(size=(3, 1000))
    table = pd.DataFrame({"a": z[0], "b": -0.8 * z[0] + 0.6 * z[1], "c": np.exp(z[2])})
    table.loc[::4, "c"] = np.nan
    columns = tables.Encoding.of(table).columns
    made_up = pd.DataFrame({column.name: unpacked(column.stand_ins[0]) for column in columns})
    assert_allclose(made_up.corr("spearman"), table.corr("spearman"), atol=0.2)
    assert_allclose(made_up.median(), table.median(), atol=0.02)
    assert made_up.c.isna().mean() == 0.25
    assert made_up.merge(table).empty


def test_reasons_name_the_largest_parts_with_their_cells():
    cells = {"age": [61.0, np.nan], "note": ["a\nb" * 30, "short"], "pay": [2500000.0, 0.125]}
    table = pd.DataFrame(cells | {"day": pd.Timestamp("2024-03-05")}, [7, 3])
    parts = [[0.123, -0.05, 0.0, 0.001], [-23456.0, 0.0, 4.0, 5.0]]
    frame = pd.DataFrame(parts, table.index, table.columns)
    texts = reasons(frame, table)
    assert list(texts.loc[7]) == [
        "age = 61 (+0.12)",
        f"note = {'a b' * 12}a... (-0.05)",
        "day = 2024-03-05 (+0.001)",
    ]
    assert list(texts.loc[3, ::2]) == ["age = missing (-23,000)", "pay = 0.125 (+4)"]
    assert reasons(frame, table, 9).loc[7, "reason_4"] == "pay = 2500000 (+0)"
    with pytest.raises(DataError, match="1 rows, but 2"):
        reasons(frame, table[:1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Column 'town' has values")
@pytest.mark.parametrize("file", ["v1/table", "v1/magicnet", "v2/table"])
def test_older_files_explain_gaps_and_unseen_categories(file):
    loaded = jaxnet.load(Path(__file__).parents[1] / "formats" / "saved" / f"{file}.jaxnet")
    model, rows = getattr(loaded, "model_", loaded), SHOP.assign(town=["Riga", "Oslo"] * 60)
    frame = model.explain(rows)
    assert_adds_up(frame, model.outputs(rows)[:, model.task.positive or 0])
    assert frame.town[1::2].abs().mean() > 0


@pytest.mark.slow
def test_each_term_of_a_sum_is_recovered():
    table, added = terms(2500)
    model = jaxnet.MagicNet(candidates=2).fit(table, 100 + added.sum(axis=1)).model_
    rows, expected = terms(500, seed=1)
    frame = model.explain(rows)
    errors = ((frame - (expected - added.mean())) ** 2).mean() ** 0.5
    assert errors.max() < 0.1
    assert errors["noise"] < 0.02
    assert frame.attrs["baseline"] == pytest.approx(100 + added.sum(axis=1).mean(), abs=0.1)


@pytest.mark.slow
def test_a_product_is_shared_out_as_by_shapley():
    table = terms(1500)[0][["wave", "bowl", "town"]]
    y = table.wave * table.bowl + (table.town == "Oslo") * table.wave
    defs = [fc(32, "silu"), fc(32, "silu")]
    model = Ensemble([tables.fit(defs, table, y, epochs=30, seed=seed)[0] for seed in range(2)])
    expected = shapley(model.predict, table[:30], table)
    assert np.linalg.norm(model.explain(table[:30]) - expected) < 0.15 * np.linalg.norm(expected)


@pytest.mark.slow
def test_a_text_is_one_column(tmp_path):
    table = reviews().assign(size=np.random.default_rng(1).normal(size=200))
    tables.fit([], table, "mood", epochs=60)[0].save(tmp_path / "model.jaxnet")
    model = jaxnet.load(tmp_path / "model.jaxnet")
    frame, is_good = model.explain(table, output="good"), table.mood == "good"
    assert list(frame.columns) == ["review", "size"]
    assert ((frame.review > 0) == is_good).all()
    assert frame["size"].abs().mean() < 0.2 * frame.review.abs().mean()
    assert frame.attrs["baseline"] == pytest.approx(is_good.mean(), abs=0.1)
