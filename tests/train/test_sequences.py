"""Sequences, and targets at each position, through `fit` and models."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import jaxnet
from jaxnet import Net, Padded, Trainer, fit
from jaxnet.errors import DataError, DefError
from tests.support.nets import (
    assert_close,
    assert_same,
    conv,
    inputs,
    random_model,
    regression,
    softmax,
)
from tests.support.sequences import SIGNALS, TAGGER, layer, sentences, signal, signals

pytestmark = pytest.mark.filterwarnings("ignore:The model is no better")

X, Y = sentences()
MASKS = Net([inputs(6, 6, 1), softmax(2, each=True)])


def changed(rows, row, new):
    return [*rows[:row], new, *rows[row + 1 :]]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (changed(X, 7, [1, 5]), Y, "id 5 in row 7, step 1"),
        (changed(X, 7, [1, -1]), Y, "id -1 in row 7"),
        (changed(X, 7, [0.5]), Y, "id 0.5 in row 7"),
        (changed(X, 7, [1] * 13), Y, "13 steps in row 7, but the net's length is 12"),
        (changed(X, 7, []), Y, "no steps in row 7"),
        (changed(X, 7, "a cat"), Y, "row 7: x is text"),
        (Padded(np.ones((2, 3), int), np.array([3, 4])), Y, "length 4 in row 1"),
        (X[0], Y[0], r"pass \[x\]"),
        (changed(X, 7, [1, 2]), changed(Y, 7, [1]), "1 steps in row 7, but the net gives 2"),
        (changed(X, 7, [1, 2]), changed(Y, 7, [1, 2]), "row 7.*label 2 at position 1"),
        (X, [0] * len(X), "y must hold a sequence in each row"),
    ],
)
def test_bad_sequences_are_named_by_row(x, y, message):
    with pytest.raises(DataError, match=message):
        fit(TAGGER, x, y)


def test_a_newcomers_slips_are_named():
    padded, labels = Padded.of(signals([5, 3, 4], 2)), [0, 1, 0]
    with pytest.raises(DataError, match="the weights are the lengths"):
        fit(SIGNALS, [(padded.values, labels, padded.lengths)])
    with pytest.raises(DataError, match="a pair of arrays"):
        fit(SIGNALS, (padded.values, padded.lengths), labels)
    with pytest.raises(DataError, match="'each': True"):
        fit(SIGNALS, padded, [[0] * n for n in padded.lengths])
    with pytest.raises(DataError, match="no column names"):
        Padded.of([pd.DataFrame({"a": [1]})])


def test_nan_is_refused_in_a_signal_but_not_in_its_padding():
    model, x = random_model(SIGNALS), Padded.of(signals([5, 3, 4], 2))
    expected = model.outputs(x)
    x.values[1, 3:] = np.nan
    assert_same(model.outputs(x), expected)
    x.values[2, 3, 1] = np.nan
    with pytest.raises(DataError, match="nan in row 2"):
        model.outputs(x)


def test_a_taggers_scores_count_each_real_step_once(tmp_path):
    names = [np.array(["low", "high"])[tags] for tags in Y]
    options = {"validation": (X, names), "metrics": {"sure": lambda p, y: p.max(-1)}}
    model, history = fit(TAGGER, X, names, epochs=1, **options)
    model.save(tmp_path / "tagger.jaxnet")
    model, truth = jaxnet.load(tmp_path / "tagger.jaxnet"), np.concatenate(names)
    assert [len(tags) for tags in model.predict(X)] == [len(ids) for ids in X]
    chosen, chances = np.concatenate(model.predict(X)), np.concatenate(model.predict_proba(X))
    expected = {
        "loss": metrics.log_loss(truth, chances),
        "accuracy": metrics.accuracy_score(truth, chosen),
        "iou": metrics.jaccard_score(truth, chosen, average="macro"),
    }
    source = [(X[:50], names[:50]), (X[50:51], names[50:51]), (X[51:], names[51:])]
    for scores in model.evaluate(X, names), model.evaluate(source):
        assert_close({name: scores[name] for name in expected}, expected, 1e-5)
    found = [history[f"val_{name}"][0] for name in ("loss", "accuracy", "sure")]
    assert_close(found, [expected["loss"], expected["accuracy"], chances.max(1).mean()], 1e-5)
    assert_same(model.predict(lambda: [X[:50], X[50:]]), model.predict(X))


def test_a_source_a_checkpoint_and_a_list_train_alike(tmp_path):
    options = {"shuffle": False, "batch_size": 32, "learning_rate": 0.05}
    whole, _ = fit(TAGGER, X, Y, epochs=2, **options)
    batches = [(X[i : i + 8], Y[i : i + 8]) for i in range(0, len(X), 8)]
    assert_close(fit(TAGGER, batches, epochs=2, **options)[0].params, whole.params, 1e-5)
    for epochs in 1, 2:
        resumed, _ = fit(TAGGER, X, Y, epochs=epochs, checkpoint=tmp_path / "run", **options)
    assert_same(resumed.params, whole.params)


def test_a_trainer_takes_one_sequence_at_a_time():
    trainer = Trainer(start := random_model(TAGGER))
    expected = start.evaluate(X[:1], Y[:1])["loss"]
    assert_close(trainer.train(X[0], Y[0])["loss"], expected, 1e-5)


def test_signals_are_standardized_by_real_steps_and_matched_by_column():
    x = [pd.DataFrame(1e6 + one, columns=["a", "b"]) for one in signals([12, 2, 3, 7] * 4, 2)]
    model, _ = fit(SIGNALS, x, np.arange(16) % 2, standardize=True, epochs=1)
    assert_close(model.inputs.standard.std, pd.concat(x).std(ddof=0).to_numpy(), 1e-9)
    assert_same(model.outputs([one[["b", "a"]] for one in x]), model.outputs(x))


def test_your_own_loss_must_leave_padding_to_us():
    with pytest.raises(DefError, match="one value for each step"):
        fit(TAGGER, X, Y, loss=lambda logits, y: logits.sum(axis=(1, 2)))


@pytest.mark.parametrize(("size", "augment"), [(6, {"flip": True, "shift": 2}), (9, {"crop": 6})])
def test_masks_move_with_their_images(size, augment):
    y = np.random.default_rng(0).integers(2, size=(40, size, size))
    perfect = jaxnet.Model(MASKS, {"fc1": {"w": [[-40.0, 40.0]], "b": [20.0, -20.0]}})
    model, history = fit(perfect, 1.0 * y, y, augment=augment, learning_rate=0, validation=0.2)
    assert min(history["accuracy"] + history["val_accuracy"]) > 0.9999
    assert model.evaluate(1.0 * y, y)["iou"] == 1
    assert model.predict(1.0 * y).shape == (40, 6, 6)


def test_a_function_that_moves_images_must_move_their_masks():
    y = np.random.default_rng(0).integers(2, size=(40, 6, 6))
    with pytest.raises(DefError, match=r"\(key, x, y\)"):
        fit(MASKS, 1.0 * y, y, augment=lambda key, x: x[:, ::-1])
    both = lambda key, x, y: (x[:, ::-1], y[:, ::-1])  # noqa: E731
    _, history = fit(MASKS, 1.0 * y, y, augment=both, learning_rate=0.3)
    assert history["accuracy"][-1] > 0.9999


def test_class_weights_act_on_each_pixel():
    y, model = np.random.default_rng(0).random((32, 6, 6)) < 0.2, random_model(MASKS)
    x = np.random.default_rng(1).normal(size=y.shape)
    _, history = fit(model, x, y, class_weight=[1, 5], learning_rate=0, epochs=1)
    chances = model.predict_proba(x).reshape(-1, 2)
    expected = metrics.log_loss(y.ravel(), chances, sample_weight=1 + 4 * y.ravel())
    assert_close(history["loss"], [expected], 1e-5)


@pytest.mark.parametrize("shape", [(30, 6, 5), (30, 6, 5, 1)])
def test_values_come_back_in_the_shape_and_units_that_they_were_given_in(shape, tmp_path):
    net, x = (
        Net([inputs(6, 5, 1), regression(1, each=True)]),
        np.random.default_rng(0).random(shape),
    )
    model, _ = fit(net, x, 500 + 9 * x, standardize=True, learning_rate=0.05, epochs=200)
    model.save(tmp_path / "values.jaxnet")
    np.testing.assert_allclose(
        jaxnet.load(tmp_path / "values.jaxnet").predict(x), 500 + 9 * x, 1e-4
    )
    assert model.evaluate(x, 500 + 9 * x)["r2"] > 0.9999


def test_saliency_is_zero_in_the_padding():
    model, x = random_model(SIGNALS), Padded.of(signals([5, 3], 2))
    gradient = jax.grad(lambda values: model.apply(Padded(values, x.lengths))[:, 0].sum())
    assert jnp.abs(gradient(x.values)).sum(axis=2).astype(bool).sum(axis=1).tolist() == [5, 3]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("japanese_vowels", 0.96), ("gun_point", 0.97)])
def test_real_signals(data, name, least):
    arrays = np.load(data / "sequences" / f"{name}.npz")
    train, test = (
        (Padded(arrays[f"x_{part}"], arrays[f"lengths_{part}"]), arrays[f"y_{part}"])
        for part in ("train", "test")
    )
    norm = layer("batchnorm", activation="relu")
    stages = [d for step in (1, 3, 9) for d in (conv(7, 32, pad="same", dilation=step), norm)]
    ending = [layer("global_avgpool"), softmax(len(set(train[1])))]
    net = Net([signal(*arrays["x_test"].shape[1:]), *stages, *ending])
    options = {"standardize": True, "epochs": 100, "batch_size": 16, "average": 0.98}
    models = [fit(net, *train, seed=seed, **options)[0] for seed in range(3)]
    accuracies = [model.evaluate(*test)["accuracy"] for model in models]
    assert np.median(accuracies) >= least
