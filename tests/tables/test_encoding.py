import numpy as np
import onnxruntime
import pandas as pd
import pytest

import jaxnet
from jaxnet import tables
from jaxnet.errors import DataError, JaxnetWarning
from jaxnet.tables import Encoding
from jaxnet.tables.examples import Examples
from tests.support.tables import shop


def kinds(table, **options):
    return {
        column.name: column.kind for column in Encoding.of(tables.read(table), **options).columns
    }


def test_each_column_is_understood_and_can_be_overridden():
    table = shop().assign(empty=np.nan, remark=[f"remark {i}" for i in range(120)])
    with pytest.warns(JaxnetWarning, match="'remark' is ignored: it holds names or short"):
        found = kinds(table, target="verdict")
    assert found == {
        "id": "ignored",
        "price": "number",
        "verdict": "target",
        "town": "category",
        "day": "date",
        "member": "boolean",
        "shop": "ignored",
        "empty": "ignored",
        "remark": "ignored",
    }
    assert kinds(shop(), kinds={"ID": "number"})["id"] == "number"


def test_a_stray_word_counts_as_missing_and_is_named():
    table = shop().astype({"price": object})
    table.loc[3, "price"] = "ask"
    with pytest.warns(JaxnetWarning, match="'price', 'ask' in row 3"):
        assert Examples.of(table, "verdict").encoding.columns[1].kind == "number"


def test_repeated_names_stay_apart():
    table = tables.read(pd.DataFrame([[1, 5], [2, 4], [3, 9]], columns=["a", "a"]))
    assert list(table.columns) == ["a", "a (2)"]
    assert len(Encoding.of(table).used) == 2


def test_large_offsets_keep_their_differences():
    table = tables.read(pd.DataFrame({"stamp": 1.7e12 + np.arange(50) / 2}))
    assert (np.diff(Encoding.of(table).encode(table), axis=0) > 0).all()


def test_an_unseen_category_has_no_code_and_a_missing_column_is_an_error():
    encoding = Encoding.of(tables.read(shop()), "verdict")
    with pytest.warns(JaxnetWarning, match="'town' .* such as 'Lima'"):
        assert encoding.encode(encoding.read(shop(1).assign(town="Lima")))[0, -1] == -1
    with pytest.raises(DataError, match=r"lacks the columns \['price'\]"):
        encoding.encode(encoding.read(shop().drop(columns="price")))


@pytest.mark.parametrize("target", ["verdict", "price"])
def test_a_column_that_gives_the_target_away_is_named(target):
    table = shop().dropna()
    table["echo"] = table["price"] * 3 + 1 if target == "price" else table["verdict"].str.len() > 5
    with pytest.warns(JaxnetWarning, match="'echo' gives the target away"):
        Examples.of(table, target)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([10, 2, 10, 7] * 30, (2, 7, 10)),
        ([True, False] * 60, (False, True)),
        (["Yes", "no", "Yes", "YES "] * 30, ("Yes", "no")),
        (["Co", "CO", "Fe"] * 40, ("CO", "Co", "Fe")),
        (["042", "0042", "42"] * 40, ("0042", "042", "42")),
        (["a", "A"] * 60, ("A", "a")),
        (np.linspace(0, 1, 120), None),
    ],
)
def test_the_task_and_the_classes_come_from_the_target(y, classes):
    assert Examples.of(shop(), y).task.classes == classes


def test_rows_without_a_target_are_left_out_and_one_class_is_refused():
    with pytest.warns(JaxnetWarning, match="7 rows have no target"):
        assert len(Examples.of(shop(), "price").data.y) == 113
    with pytest.raises(DataError, match="only one class"):
        Examples.of(shop(), "shop")


def test_a_net_of_ones_own_trains_on_a_raw_table():
    defs = [{"type": "fc", "num_neurons": 16, "activation": "relu"}]
    model, _ = tables.fit(defs, shop(400), "verdict", epochs=30, learning_rate=0.01)
    assert model.evaluate(shop(seed=1))["accuracy"] > 0.9


def test_a_last_row_of_totals_is_left_out_and_an_emptied_column_is_named():
    table = shop().dropna()
    totals = pd.DataFrame({"town": ["Total"], "price": [table["price"].sum()]})
    with pytest.warns(JaxnetWarning, match="holds totals"):
        examples = Examples.of(pd.concat([table, totals]), "price")
    assert examples.data.y.max() == table["price"].max()
    with pytest.warns(JaxnetWarning, match="'town' is empty"):
        examples.encoding.encode(examples.encoding.read(table.assign(town="")))


def test_other_units_are_noticed():
    encoding = Encoding.of(tables.read({"share": ["45%", "12%", "80%"]}))
    with pytest.warns(JaxnetWarning, match="such as 45, but in training it ran from 0.12 to 0.8"):
        encoding.encode(encoding.read({"share": ["45", "12"]}))


def test_labels_that_spell_a_missing_value_can_be_kept():
    table = shop().assign(sign=["up", "-", "NA", "down"] * 30)
    with pytest.warns(JaxnetWarning, match="row 1, with '-'"):
        assert Examples.of(table, "sign").task.classes == ("down", "up")
    kept = Examples.of(table, "sign", kinds={"sign": "category"}).task.classes
    assert kept == ("-", "NA", "down", "up")


@pytest.mark.parametrize(
    ("y", "taken"), [([1, 2, 3, 4, 5] * 24, "classes"), ([0] * 90 + [1, 1, 2] * 10, "classes")]
)
def test_counts_and_ratings_get_a_word_on_how_they_were_taken(y, taken):
    with pytest.warns(JaxnetWarning, match=f"taken as {taken}.*task='regression'"):
        Examples.of(shop().drop(columns="id"), np.random.default_rng(0).permutation(y))


def test_gaps_in_a_column_that_had_none_are_named():
    encoding = Encoding.of(tables.read(shop()), "verdict")
    with pytest.warns(JaxnetWarning, match="'town' had no gaps in training"):
        encoding.check(shop(3).assign(town=["Oslo", None, "Oslo"]))


@pytest.mark.parametrize("name", ["PassengerId", "Kundennummer", "row_no", ""])
def test_an_id_is_known_whatever_its_name(name):
    table = shop().rename(columns={"id": name})
    assert Examples.of(table, "verdict").encoding.columns[0].kind == "ignored"


def test_a_category_of_many_levels_is_learned_and_exported():
    rng = np.random.default_rng(0)
    codes = rng.integers(600, size=9000)
    table = pd.DataFrame({"shop": [f"s{code}" for code in codes], "y": rng.normal(size=600)[codes]})
    model, _ = tables.fit([], table, "y", learning_rate=0.03, batch_size=256)
    assert model.evaluate(table)["r2"] > 0.95

    new = pd.DataFrame({"shop": ["s7", "nowhere"]})
    session = onnxruntime.InferenceSession(jaxnet.onnx.to_onnx(model).SerializeToString())
    with pytest.warns(JaxnetWarning, match="never saw"):
        x, expected = jaxnet.onnx.table_inputs(model, new), model.outputs(new)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], expected, atol=1e-5)


@pytest.mark.parametrize("labels", [(0, 1), (0.5, 2.5), (False, True), ("NA", "EU")])
def test_labels_of_any_type_are_found_again_in_a_text_file(labels, tmp_path):
    table = pd.DataFrame({"x": np.arange(8) % 4 / 3, "y": labels * 4})
    table.to_csv(tmp_path / "t.csv", index=False)
    examples = Examples.of(table, "y", task="classification", kinds={"y": "category"})
    found = examples.encoding.labelled(tmp_path / "t.csv", None, None, examples.task)
    assert examples.task.check(found.y, 8).tolist() == examples.data.y.tolist()
