import numpy as np
import optax
import pytest

from jaxnet import Net, fit, optim
from jaxnet.data import Dataset
from jaxnet.data.splits import hold_out
from jaxnet.errors import DataError, DefError, DivergenceError, JaxnetWarning
from jaxnet.train import chunks
from tests.support.nets import (
    CLASSIFIER,
    REGRESSOR,
    assert_close,
    assert_same,
    blobs,
    fc,
    inputs,
    line,
    random_model,
    regression,
    softmax,
)

X, Y = blobs()
brief = pytest.mark.filterwarnings("ignore:The model is no better")


@pytest.mark.parametrize("method", [*optim.METHODS, optax.adamw(0.01)], ids=lambda m: str(m)[:14])
def test_every_method_learns(method):
    model, history = fit(
        CLASSIFIER, X, Y, method=method, epochs=200 if method == "adadelta" else 80
    )
    assert model.evaluate(*blobs(seed=1))["accuracy"] > 0.95
    assert history["loss"][-1] < history["loss"][0] / 2


@brief
@pytest.mark.parametrize("batch_size", [32, 10**9])
def test_each_row_counts_once_however_the_last_batch_falls(batch_size):
    model, held = random_model(CLASSIFIER), blobs(77, seed=1)
    _, history = fit(model, X, Y, learning_rate=0, epochs=1, batch_size=batch_size, validation=held)

    for prefix, scores in (("", model.evaluate(X, Y)), ("val_", model.evaluate(*held))):
        assert_close(history[f"{prefix}loss"], [scores["loss"]], 1e-6)
        assert_close(history[f"{prefix}accuracy"], [scores["accuracy"]], 1e-6)


def test_the_seed_fixes_every_bit_and_chunks_change_none(monkeypatch):
    net = Net([inputs(4), fc(8, "tanh", drop_prob=0.2), softmax(3)])
    model, history = fit(net, X, Y, validation=0.2, epochs=20)
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 0)
    again, same_history = fit(net, X, Y, validation=0.2, epochs=20)

    assert_same(again.params, model.params)
    assert same_history == history != fit(net, X, Y, validation=0.2, epochs=20, seed=1)[1]


@brief
def test_compilations_do_not_grow_with_epochs_rows_or_settings(compilations):
    defs = [inputs(4), fc(5, "relu"), softmax(3)]
    fit(Net(defs), X, Y, epochs=1, validation=0.1)
    assert compilations
    compilations.clear()

    fit(Net(defs), *blobs(5003), epochs=3, validation=0.3, learning_rate=0.1, l2_decay=0.1, seed=7)
    fit(Net(defs), *blobs(33), validation=0.1, class_weight="balanced", standardize=True)
    assert not compilations


def test_the_split_is_stratified_and_keeps_rare_classes_for_training():
    y = np.repeat([0, 1, 2], [180, 19, 1])
    train, held = hold_out(Dataset(X, y, np.ones(200), np.arange(200)), y, 0.1, seed=0)
    assert np.bincount(y[held.rows], minlength=3).tolist() == [18, 2, 0]
    assert sorted([*train.rows, *held.rows]) == list(range(200))


def test_early_stopping_restores_the_best_epoch():
    held = X, np.where(np.arange(200) % 4, Y, (Y + 1) % 3)  # Punishes growing confidence.
    model, history = fit(
        CLASSIFIER, X, Y, learning_rate=0.01, epochs=99, validation=held, patience=3
    )

    assert len(history["val_loss"]) == np.argmin(history["val_loss"]) + 1 + 3 < 99
    assert_close(model.evaluate(*held)["loss"], min(history["val_loss"]), 1e-6)


@brief
@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({}, [0.75, 0.25]),
        ({"class_weight": "balanced"}, [0.5, 0.5]),
        ({"class_weight": {1: 9}}, [0.25, 0.75]),
        ({"sample_weight": [0, 0, 1, 4]}, [0.2, 0.8]),
    ],
)
def test_weights_move_the_best_constant_prediction(weights, expected):
    net, x = Net([inputs(1), softmax(2)]), np.zeros((4, 1))
    model, _ = fit(net, x, [0, 0, 0, 1], method="sgd", learning_rate=0.3, epochs=150, **weights)
    assert_close(model.predict_proba(x)[0], np.array(expected), 2e-3)


@brief
def test_a_users_loss_replaces_the_nets():
    x, y = np.zeros((5, 1)), [0, 1, 2, 3, 100]
    model, _ = fit(
        Net([inputs(1), regression(1)]),
        x,
        y,
        loss=lambda values, y: abs(values - y).sum(axis=1),
        learning_rate=optax.cosine_decay_schedule(0.1, 200),
        epochs=200,
    )
    assert model.predict(x)[0] == pytest.approx(np.median(y), abs=0.02)


def test_each_row_may_target_one_output():
    x, y = line(600)
    dim = np.arange(600) % 2
    targets = {"dim": dim, "val": np.where(dim, y, -y)}
    model, _ = fit(Net([inputs(4), regression(2)]), x, targets, learning_rate=0.02, epochs=20)
    assert_close(model.predict(x), np.stack([-y, y], axis=1), 0.01)


def test_standardizing_uses_training_rows_and_is_undone_on_predictions():
    x, y = line()
    x, y = x * [1, 1e3, 1e-3, 0] + 50, y * 1e4 + 1e9
    model, _ = fit(REGRESSOR, x, y, standardize=True, learning_rate=0.02, validation=(x + 9, y))

    assert_close(model.inputs.standard.mean, x.mean(axis=0))
    assert np.abs(model.predict(x) - y).mean() < y.std() / 5


def test_a_callback_may_be_annotated_with_types_that_are_not_imported():
    def callback(model: Model, history: History):  # noqa: F821
        return True

    assert len(fit(CLASSIFIER, X, Y, learning_rate=0.05, callback=callback)[1]["loss"]) == 1


def test_the_callback_sees_each_epoch_and_can_stop_the_run():
    seen = []

    def callback(model, history):
        seen.append(model)
        return len(history["loss"]) == 3

    model, _ = fit(CLASSIFIER, X, Y, learning_rate=0.02, callback=callback)
    assert len(seen) == 3
    assert_same(model.params, seen[-1].params)


def test_training_a_model_leaves_it_and_the_data_unchanged():
    start, x = random_model(CLASSIFIER), X.astype(np.float32)
    x.flags.writeable = False
    fit(start, x, Y, learning_rate=0.02)
    assert_same(start.params, random_model(CLASSIFIER).params)


def test_the_progress_bar_goes_to_standard_error_only_when_wanted(capsys):
    fit(CLASSIFIER, X, Y)
    assert capsys.readouterr() == ("", "")
    fit(CLASSIFIER, X, Y, validation=0.1, progress=True)
    out, err = capsys.readouterr()
    assert (out, "epoch 10/10" in err, "val_acc" in err) == ("", True, True)


@brief
def test_divergence_names_the_step_and_keeps_the_last_finite_weights():
    net, options = Net([inputs(4), regression(1)]), {"method": "sgd", "learning_rate": 30}
    x, y = line(32)
    with pytest.raises(DivergenceError, match=r"diverged at step \d+") as caught:
        fit(net, np.tile(x, (50, 1)), np.tile(y, 50), shuffle=False, **options)

    before, _ = fit(net, x, y, shuffle=False, epochs=caught.value.step - 1, **options)
    assert_same(caught.value.model.params, before.params)
    with pytest.raises(DivergenceError):
        fit(net, x, y, shuffle=False, epochs=caught.value.step, **options)


def test_ctrl_c_carries_the_model_so_far():
    def interrupt(model, history):
        if len(history["loss"]) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="last_value") as caught:
        fit(CLASSIFIER, X, Y, epochs=50, callback=interrupt)
    model, history = fit(CLASSIFIER, X, Y, epochs=10)
    assert_same(caught.value.model.params, model.params)
    assert caught.value.history == history


def test_a_fit_no_better_than_a_constant_says_why():
    x, y = line()
    with pytest.warns(
        JaxnetWarning, match="no better than a constant.*inputs are unscaled"
    ) as said:
        fit(REGRESSOR, x * 1e3 + 1e5, y)
    assert said[0].filename == __file__
    with pytest.warns(JaxnetWarning, match="targets are unscaled"):
        fit(REGRESSOR, x, y + 1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "adamm"}, "Did you mean 'adam'"),
        ({"learning_rte": 0.1}, "Did you mean 'learning_rate'"),
        ({"weight_decay": 0.1}, "adamw.*l2_decay is not that"),
        ({"optimizer": "sgd"}, "Did you mean 'method'"),
        ({"method": optax.lookahead(optax.sgd(0.1), 3, 0.5)}, "lookahead needs a loop of your own"),
        ({"method": optax.contrib.schedule_free_adamw(0.1)}, "schedule_free"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"method": optax.adam}, "an optimizer such as"),
        ({"method": optax.adam(0.1), "learning_rate": 0.2}, "would be ignored"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"momentum": 1}, "momentum must be in"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"seed": 2**32 + 1}, "seed must be at most"),
        ({"validation": 20}, "validation must be a fraction"),
        ({"validation": (X[:, :2], Y)}, "validation: x must have shape"),
        ({"patience": 2}, "Pass validation"),
        ({"class_weight": {3: 1}}, "classes are 0 to 2"),
        ({"sample_weight": -np.ones(200)}, "below 0"),
        ({"sample_weight": np.zeros(200)}, "weight of zero"),
        ({"loss": lambda logits, y: logits.mean()}, "one value for each example"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((DefError, DataError), match=message):
        fit(CLASSIFIER, X, Y, **options)


@brief
def test_reading_ahead_changes_nothing_and_a_callback_may_still_change_the_data():
    ahead, _ = fit(CLASSIFIER, X, Y, epochs=3)
    in_turn, _ = fit(CLASSIFIER, X, Y, epochs=3, callback=lambda *_: None)
    assert_same(ahead.params, in_turn.params)

    x = X.copy()
    _, history = fit(CLASSIFIER, x, Y, epochs=2, learning_rate=0, callback=lambda *_: x.fill(0))
    assert history["loss"][1] == pytest.approx(np.log(CLASSIFIER.out_shape[0]))
