"""What a training loop is expected to offer: averages, metrics, callbacks, and targets' forms."""

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from sklearn import metrics

from jaxnet import Trainer, fit, images
from jaxnet.errors import DefError
from tests.support.nets import (
    CLASSIFIER,
    CONVNET,
    REGRESSOR,
    assert_close,
    assert_same,
    blobs,
    line,
    random_model,
)

pytestmark = pytest.mark.filterwarnings("ignore:The model is no better")

X, Y = blobs(96)


def test_the_average_weighs_each_steps_weights_and_resumes(tmp_path):
    seen, options = [], {"batch_size": 96, "learning_rate": 0.1}
    fit(CLASSIFIER, X, Y, epochs=3, callback=lambda m, _: seen.append(m.params), **options)
    expected = jax.tree.map(lambda a, b, c: (a + 2 * b + 4 * c) / 7, *seen)
    for epochs in 2, 3:
        how = {"average": 0.5, "checkpoint": tmp_path / "run", "validation": (X, Y)}
        model, history = fit(CLASSIFIER, X, Y, epochs=epochs, **how, **options)
    assert_close(model.params, expected, 1e-5)
    assert_close(history["val_loss"][-1], model.evaluate(X, Y)["loss"], 1e-5)


def test_weight_decay_shrinks_weights_and_spares_biases():
    start, flat = random_model(CLASSIFIER), lambda logits, y: 0 * logits[:, 0]
    options = {"method": "adamw", "learning_rate": 0.1, "weight_decay": 0.5, "epochs": 1}
    model, _ = fit(start, X, Y, loss=flat, **options)
    assert_close(model.params["fc1"]["w"], start.params["fc1"]["w"] * 0.95**3, 1e-6)
    assert_same(model.params["fc1"]["b"], start.params["fc1"]["b"])
    with pytest.raises(DefError, match="needs method='adamw'"):
        Trainer(CLASSIFIER, weight_decay=0.1)


def test_metrics_see_real_rows_in_their_own_units():
    def mae(outputs, y):
        return abs(outputs - y).mean()

    x, y = line(70)
    options = {"metrics": [mae], "validation": (x, 9 * y), "standardize": True, "epochs": 1}
    model, history = fit(REGRESSOR, x, 9 * y, learning_rate=0, **options)
    expected = metrics.mean_absolute_error(9 * y, model.predict(x))
    assert_close([*history["mae"], *history["val_mae"]], [expected] * 2, 1e-5)


def test_a_step_is_traced_once_and_its_figures_follow_the_augmented_targets():
    traced = []

    def paired(key, x, y):
        traced.append(x.shape)
        return x, jax.numpy.stack([y, y[::-1]], axis=1)

    _, history = fit(
        CLASSIFIER, X, Y, augment=paired, loss=lambda z, y: z[:, 0] * y[:, 1], epochs=1
    )
    assert (traced, list(history)) == ([(32, 4)], ["loss"])


def rate(step):
    return 0.1 / (1 + step)


@pytest.mark.parametrize(
    "options", [{"learning_rate": rate}, {"method": optax.inject_hyperparams(optax.sgd)(rate)}]
)
def test_a_callback_may_ask_where_the_run_stands(options):
    seen = []
    fit(CLASSIFIER, X, Y, epochs=2, callback=lambda model, history, at: seen.append(at), **options)
    assert_close([tuple(at[:3]) for at in seen], [(1, 3, 0.1 / 3), (2, 6, 0.1 / 6)], 1e-6)
    assert seen[1].opt_state[0] == 6


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_names_are_found_in_the_labels(form):
    names = np.array(["c", "a", "b"])[Y].tolist()
    model, _ = fit(CLASSIFIER, X, form(names), learning_rate=0.05)
    assert model.classes == ("a", "b", "c")
    assert np.mean(model.predict(X) == names) > 0.95


def test_images_pass_whole():
    x = np.random.default_rng(0).integers(256, size=(9, 6, 5, 1), dtype=np.uint8)
    found = images.Images(x, np.array([*"abc"] * 3))
    model, history = fit(CONVNET, found, validation=found, epochs=1)
    assert_close(model.evaluate(found)["loss"], history["val_loss"][0], 1e-5)
    assert_same(model.predict(found), model.predict(x))


def test_soft_targets_are_learned_from_arrays_and_from_sources():
    y = 0.1 + 0.7 * np.eye(3)[Y]
    model, _ = fit(CLASSIFIER, X, y, learning_rate=0.03, epochs=100)
    chances = model.predict_proba(X)
    assert np.median(np.abs(chances - y)) < 0.02
    assert_close(model.evaluate(X, y)["loss"], -(y * np.log(chances)).sum(axis=1).mean(), 1e-5)
    _, history = fit(model, [(X, y), (X, np.eye(3)[Y])], batch_size=32, epochs=1)
    assert history["accuracy"][0] > 0.95


def test_mixup_mixes_one_hot_rows_and_never_indices():
    def mixup(key, x, y):
        return (x + x[::-1]) / 2, (y + y[::-1]) / 2

    x, y = X[Y != 1], Y[Y != 1]
    model, _ = fit(CLASSIFIER, x, np.eye(3, dtype=int)[y], augment=mixup, learning_rate=0.05)
    assert model.predict_proba(mixup(None, x, y)[0])[:, 1].max() < 0.1
    with pytest.raises(DefError, match="give one-hot y"):
        fit(CLASSIFIER, x, y, augment=mixup)


def test_keywords_are_no_third_argument(capsys):
    seen = []
    fit(CLASSIFIER, X, Y, epochs=1, callback=lambda model, history, **rest: seen.append(rest))
    fit(CLASSIFIER, X, Y, epochs=1, callback=print, augment=lambda key, x, **rest: x)
    assert seen == [{}]
    assert capsys.readouterr().out.startswith("<Model")
