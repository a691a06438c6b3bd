"""Training does what it was told, with users' losses, codes, threads and processes."""

import gc
import multiprocessing
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxnet import Net, backend, fit
from jaxnet.backend import options
from jaxnet.errors import DefError, JaxnetError
from tests.support.nets import (
    CLASSIFIER,
    REGRESSOR,
    assert_close,
    blobs,
    conv,
    fc,
    inputs,
    line,
    random_model,
    random_params,
    regression,
    softmax,
)

MAPS = Path("/proc/self/maps")
LINEAR = Net([inputs(4), regression(1)])


def test_a_loss_that_compares_rows_sees_only_real_ones():
    def spread(z, y):
        return jnp.full(len(z), (z - y).std())

    model, (x, y) = random_model(REGRESSOR), line(40)
    still = {"epochs": 1, "shuffle": False, "learning_rate": 0}
    _, history = fit(model, x, y, loss=spread, validation=(x[:7], y[:7]), **still)
    errors = model.predict(x) - y
    assert_close(history["loss"], [(32 * errors[:32].std() + 8 * errors[32:].std()) / 40], 1e-5)
    assert_close(history["val_loss"], [errors[:7].std()], 1e-5)


def test_a_loss_gets_the_targets_as_given_when_standardizing():
    x, y = line(2000)
    options = {"standardize": True, "learning_rate": 0.02, "epochs": 20}
    counts = np.random.default_rng(0).poisson(np.exp(2 + y))
    model, _ = fit(LINEAR, x, counts, loss=lambda z, y: jnp.exp(z) - y * z, **options)
    assert np.abs(model.predict(x) - 2 - y).mean() < 0.1

    model, history = fit(LINEAR, x, y := 1e6 + 1e5 * y, loss=lambda z, y: abs(z - y), **options)
    assert 100 < history["loss"][-1] < 5000 > model.evaluate(x, y)["mae"]


def test_a_frozen_layer_has_no_gradient_in_a_users_own_loop():
    net = Net([inputs(4), fc(8, "tanh", frozen=True), softmax(3)])
    grads = jax.jit(jax.grad(net.loss))(random_params(net), *blobs(5))
    assert [bool(grads[name]["w"].any()) for name in ("fc1", "fc2")] == [False, True]


@pytest.mark.parametrize(
    ("dtype", "levels", "options"),
    [
        ("uint8", 200, {}),
        ("int64", 200, {"standardize": True}),
        ("int64", 700, {"precision": "bfloat16"}),
    ],
)
def test_codes_are_never_scaled_or_rounded(dtype, levels, options):
    codes = np.arange(4200) % levels
    x = np.stack([codes % 3, codes], axis=1).astype(dtype)
    net = Net([inputs(2), {"type": "columns", "levels": [levels]}, softmax(2)])
    model, _ = fit(net, x, codes % 2, epochs=5, learning_rate=0.05, **options)
    assert model.evaluate(x, codes % 2)["accuracy"] == 1


def test_augmenting_refuses_to_part_an_image_from_its_mask():
    net = Net([inputs(4, 4, 1), conv(1, 1), {"type": "multilabel", "fc": False}])
    x = np.random.default_rng(0).random((8, 4, 4, 1))
    with pytest.raises(DefError, match="augment moves each image but not its targets"):
        fit(net, x, (x > 0.5).reshape(8, 16), augment={"flip": True})


def test_the_callers_settings_reach_our_threads():
    seen = []
    with jax.default_matmul_precision("high"), jax.numpy_rank_promotion("warn"):
        config = jax.config
        backend.in_threads(
            lambda _: seen.append(
                (config.jax_default_matmul_precision, config.jax_numpy_rank_promotion)
            ),
            range(3),
        )
    assert seen == [("high", "warn")] * 3


@pytest.mark.skipif(not MAPS.exists(), reason="needs Linux's list of a process's memory")
def test_compiled_code_is_let_go_of(monkeypatch):
    monkeypatch.setattr(options, "KEPT", 2)
    call = backend.Compiled(lambda function, x: function(x))

    def maps_after(calls):
        for _ in range(calls):
            call(jax.tree_util.Partial(lambda x: jnp.sin(x) @ x), np.ones(9))
        gc.collect()
        return len(MAPS.read_text().splitlines())

    settled = maps_after(5)
    assert maps_after(20) - settled < 20


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_an_error():
    def predict():
        with pytest.raises(JaxnetError, match="forked"):
            model.predict(blobs(3)[0])

    model = random_model(CLASSIFIER)
    child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


NEEDS_A_RATE = "adabelief adafactor adagrad adamax adamw adan amsgrad fromage lamb lars lion nadam"
NEEDS_A_RATE += " novograd optimistic_adam_v2 polyak_sgd radam rmsprop rprop sign_sgd sm3 yogi"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The model is no better")
@pytest.mark.parametrize("name", NEEDS_A_RATE.split())
def test_each_optax_optimizer_trains_and_resumes(name, tmp_path):
    method, data = getattr(optax, name)(0.01), blobs()
    fit(CLASSIFIER, *data, method=method, epochs=2, checkpoint=tmp_path / "run")
    _, history = fit(CLASSIFIER, *data, method=method, epochs=4, checkpoint=tmp_path / "run")
    assert history == fit(CLASSIFIER, *data, method=method, epochs=4)[1]
    assert history["loss"][-1] < history["loss"][0]
