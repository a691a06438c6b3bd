import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import jaxnet
from jaxnet import Model, Net, tables
from jaxnet.errors import DataError, DefError
from jaxnet.model.scores import of_parts
from jaxnet.tables.examples import Examples
from tests.formats.test_onnx import run
from tests.support.nets import assert_close, random_params

A, B, C = np.random.default_rng(0).normal(size=(3, 200))
TABLE = pd.DataFrame({"a": A, "b": B, "c": C})
LABELS = {
    "state": np.where(A + B > 1, "gone", "stays"),
    "size": np.array(["l", "m", "s"])[np.digitize(B + C, [-0.5, 0.5])],
    "paid": A - C < 1,
}
VALUES = {"price": (1000 * np.abs(A + B)).round(2), "change": (B - C) / 100}


def untrained(examples):
    net = Net([*examples.encoding.defs(), examples.loss_def])
    return Model(net, random_params(net), inputs=examples.encoding, task=examples.task)


def reloaded(model, folder):
    model.save(folder / "model.jaxnet")
    return jaxnet.load(folder / "model.jaxnet")


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [
        (("no", "yes"), None, "no yes"),
        (("nein", "ja"), None, "nein ja"),
        (("bad", "good"), None, "good bad"),
        (("no", "yes"), "No", "yes no"),
    ],
)
def test_the_positive_class_is_as_told_or_a_yes_or_the_rarer(labels, positive, expected, tmp_path):
    examples = Examples.of(TABLE, np.where(A + B > 1, *labels), positive=positive)
    task = reloaded(untrained(examples), tmp_path).task
    assert f"{task.classes[1 - task.positive]} {task.classes[task.positive]}" == expected


@pytest.mark.parametrize("form", [list, "frame", "apart", "array", "rows"])
def test_every_form_of_several_targets_gives_the_same_examples(form):
    table, names = TABLE.assign(**LABELS), list(LABELS)
    x, y = {
        list: (table, names),
        "frame": (table, table[names]),
        "apart": (TABLE, table[names]),
        "array": (TABLE, table[names].to_numpy()),
        "rows": (TABLE, table[names].to_numpy().tolist()),
    }[form]
    examples = Examples.of(x, y)
    marks = [LABELS["state"] == "gone", *(LABELS["size"] == s for s in "lms"), LABELS["paid"]]
    assert (examples.data.y == np.transpose(marks)).all()
    assert examples.loss_def == {"type": "multilabel", "num_classes": 5, "groups": (1, 3, 1)}
    assert [column.name for column in examples.encoding.used] == ["a", "b", "c"]
    assert examples.encoding.targets == (tuple(names) if x is table else ())
    assert examples.task.decode(examples.data.y).tolist() == table[names].to_numpy().tolist()


def test_several_labels_are_predicted_scored_saved_and_exported(tmp_path):
    table = TABLE.assign(**LABELS)
    model = untrained(Examples.of(table, list(LABELS), positive={"paid": False}))
    model.task = model.task.with_threshold([0.3, None, None, None, 0.6])
    model = reloaded(model, tmp_path)
    assert model.task.names == ("state=gone", "size=l", "size=m", "size=s", "paid=False")
    assert model.task.threshold == (0.3, None, None, None, 0.6)

    p, predicted = model.predict_proba(TABLE), model.predict(TABLE)
    sizes = np.array(["l", "m", "s"])[p[:, 1:4].argmax(axis=1)]
    expected = zip(np.where(p[:, 0] > 0.3, "gone", "stays"), sizes, p[:, 4] <= 0.6, strict=True)
    assert predicted.tolist() == list(map(list, expected))
    assert_close(p[:, 1:4].sum(axis=1), np.ones(len(p)), 1e-6)
    exported = run(model, jaxnet.onnx.table_inputs(model, TABLE))
    assert_close(exported[0], p, 1e-5)
    assert (exported[1] == predicted.astype(str)).all()

    scores = model.evaluate(table)
    assert scores == model.evaluate(TABLE, table[["paid", "state", "size"]])
    assert scores["accuracy"] == (predicted == table[list(LABELS)].to_numpy()).all(axis=1).mean()
    each = json.loads(json.dumps(scores))["per_target"]
    assert each["size"]["accuracy"] == metrics.accuracy_score(table["size"], sizes)
    assert_close(each["paid"]["roc_auc"], metrics.roc_auc_score(~table["paid"], p[:, 4]))
    by_target = [
        metrics.log_loss(table["state"] == "gone", p[:, 0]),
        metrics.log_loss(table["size"], p[:, 1:4]),
        metrics.log_loss(~table["paid"], p[:, 4]),
    ]
    for same in model, jaxnet.Ensemble([model]):
        found = same.evaluate(table)
        assert_close(found["loss"], sum(by_target), 1e-4)
        expected = metrics.roc_auc_score(table["size"], p[:, 1:4], multi_class="ovr")
        assert_close(found["per_target"]["size"]["roc_auc"], expected, 1e-4)
    assert "state" in str(of_parts(model.evaluate(table[table["paid"]]), None))
    with pytest.raises(DataError, match="target 'size': the label 'xl' in row 0"):
        model.evaluate(table.assign(size="xl"))
    with pytest.raises(DataError, match="y has 1 targets, but the model predicts 3"):
        model.evaluate(table, "size")
    with pytest.raises(DefError, match="'size=l' is one of several classes"):
        model.task.with_threshold([0.5] * 5)


def test_labels_of_one_type_keep_it_and_each_gets_a_threshold_from_held_out_rows():
    y = np.stack([np.where(A + B > 1, 7, 3), B > C], axis=1)
    model = untrained(examples := Examples.of(TABLE, y))
    held = model.task.with_held_out(model.outputs(TABLE), examples.data.y)
    model.task = held.with_threshold(recall=0.8)
    predicted = model.predict(TABLE)
    recalls = [(predicted[y[:, i] == yes, i] == yes).mean() for i, yes in enumerate([7, 1])]
    assert [recall for recall, _ in model.task.expected().values()] == pytest.approx(recalls)
    assert min(recalls) > 0.8
    exported = run(model, jaxnet.onnx.table_inputs(model, TABLE))[1]
    np.testing.assert_array_equal(exported, predicted, strict=True)


def test_several_values_keep_their_own_scales_floors_and_spellings(tmp_path):
    prices = [f"{price:,.2f} €".translate({44: ".", 46: ","}) for price in VALUES["price"]]
    table, y = TABLE.assign(**VALUES | {"price": prices}), np.transpose([*VALUES.values()])
    examples = Examples.of(table, list(VALUES))
    assert_close(examples.data.y, y)
    assert_close(examples.task.standard.std, y.std(axis=0))

    model = reloaded(untrained(examples), tmp_path)
    predicted, scores = model.predict(TABLE), model.evaluate(table)
    assert model.task.names == model.inputs.targets == ("price", "change")
    lowest = model.task.restore(np.full(2, -9.0))
    assert lowest[0] == 0 > lowest[1]
    assert_close(scores["per_target"]["change"]["r2"], metrics.r2_score(y[:, 1], predicted[:, 1]))
    exported = run(model, jaxnet.onnx.table_inputs(model, TABLE))[0]
    assert_close(exported / y.std(axis=0), predicted / y.std(axis=0), 1e-4)
    assert model.examples(table[:1].assign(price="1.234 €")).y[0, 0] == 1234


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*gives the target")
def test_importance_counts_targets_of_any_size_alike():
    table = TABLE.assign(price=1e6 * A, rate=B)
    model, _ = tables.fit([], table, ["price", "rate"], epochs=100, learning_rate=0.03)
    # A shuffled copy explains -100% of one of the two targets, in place of all of it.
    found = model.importance(table)[[*"abc"]].tolist()
    assert found == pytest.approx([1, 1, 0], abs=0.15)


@pytest.mark.slow
def test_a_search_for_several_labels_estimates_the_loss_that_evaluate_gives():
    a, b, c = np.random.default_rng(1).normal(size=(3, 6000))
    table = pd.DataFrame({"a": a, "state": np.where(a + b > 1, "gone", "stays")})
    table["size"] = np.array([*"lms"])[np.digitize(a + c, [-0.5, 0.5])]
    magic = jaxnet.MagicNet(candidates=1).fit(table[:3000], ["state", "size"])
    assert_close(
        magic.estimate_["baseline"], magic.evaluate(table[:3000])["baseline"]["loss"], 1e-4
    )
    assert magic.estimate_["score"] == pytest.approx(magic.evaluate(table[3000:])["loss"], rel=0.05)
    assert "It says 'state=gone' where" in magic.verdict()


def test_gaps_and_leaks_are_found_in_each_target():
    table = TABLE.assign(**VALUES, copy=3 * VALUES["change"])
    table.loc[3, "price"], table.loc[[3, 8], "change"] = np.nan, np.nan
    with pytest.warns(UserWarning, match="target") as caught:
        assert Examples.of(table, list(VALUES)).data.count == 198
    first, second, leak = (str(warning.message) for warning in caught)
    assert "no target 'price'" in first
    assert "no target 'change' and are left out. The first is row 8" in second
    assert "'copy' gives the target 'change' away" in leak


def test_a_list_is_labels_or_columns_and_never_a_guess():
    assert Examples.of(TABLE, ["a", "b"] * 100).task.classes == ("a", "b")
    assert Examples.of(TABLE, ["a"]).encoding.target == "a"
    with pytest.raises(DataError, match="may name columns or be a label for each row"):
        Examples.of(TABLE.assign(d=A, e=B)[:4], list("abcd"))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["price", "paid"], {}, r"\['price'\] are values, but \['paid'\] are labels.*task="),
        (["price", "size"], {"task": "regression"}, "target 'size': no row has a number"),
        (["price", "cost"], {}, "no column 'cost'"),
        (["price", "Price"], {}, "twice"),
        (["x", "y", "x"], {}, "one value for each of the 200 rows"),
        (np.ones((5, 2)), {}, r"200 rows, but the targets have shape \(5, 2\)"),
        (["paid", "size"], {"class_weight": "balanced"}, "single target"),
        (["paid", "size"], {"positive": {"payed": True}}, "'payed', but the targets are"),
        ("size", {"positive": "l"}, "two classes, not 3"),
        ("price", {"positive": 1}, "holds values"),
        ("state", {"positive": "left"}, "'left', but the classes are"),
    ],
)
def test_targets_that_will_not_do_are_refused(y, options, message):
    with pytest.raises((DataError, DefError), match=message):
        Examples.of(TABLE.assign(**LABELS, **VALUES), y, **options)


@pytest.mark.parametrize(("y", "loss"), [("paid", "multilabel"), (["paid", "state"], "softmax")])
def test_a_loss_for_other_targets_is_refused(y, loss):
    with pytest.raises(DefError, match="but the targets need"):
        tables.fit([{"type": loss}], TABLE.assign(**LABELS), y)


@pytest.mark.slow
@pytest.mark.parametrize(("targets", "score"), [(LABELS, "accuracy"), (VALUES, "r2")])
def test_fit_learns_each_of_several_targets_from_a_file(targets, score, tmp_path):
    TABLE.assign(**targets)[:150].to_csv(path := tmp_path / "train.csv", index=False)
    hidden, held = (
        [{"type": "fc", "num_neurons": 32, "activation": "relu"}],
        TABLE.assign(**targets)[150:],
    )
    options = {"epochs": 100, "learning_rate": 0.01, "validation": (held, list(targets))}
    model, _ = tables.fit(hidden, path, list(targets), **options)
    assert min(own[score] for own in model.evaluate(held)["per_target"].values()) > 0.85
