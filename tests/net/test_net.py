import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given, settings

from jaxnet import Net
from jaxnet.errors import DataError, DefError
from tests.support import strategies
from tests.support.nets import (
    CLASSIFIER,
    CONVNET,
    REGRESSOR,
    assert_close,
    assert_same,
    conv,
    fc,
    inputs,
    random_batch,
    random_params,
    softmax,
)


@settings(max_examples=settings().max_examples // 2)
@given(strategies.chains())
def test_jit_vmap_and_jvp_agree_with_the_eager_result(float64, net):
    params, tangent, (x, _) = random_params(net), random_params(net, 1), random_batch(net)

    def apply(step):
        return net.apply(jax.tree.map(lambda p, t: p + step * t, params, tangent), x)

    @jax.jit
    def transformed(step):
        by_row = jax.vmap(lambda row: net.apply(params, row[None])[0])(x)
        return by_row, *jax.jvp(apply, (step,), (1.0,))

    by_row, jitted, slope = transformed(0.0)

    assert_close((by_row, jitted), (apply(0.0), apply(0.0)))
    assert_close(slope, (apply(1e-7) - apply(-1e-7)) / 2e-7, 1e-6)


def test_init_has_the_variance_and_biases_of_convnetjs():
    net = Net([inputs(8, 8, 20), conv(5, 40, activation="relu"), softmax(30)])
    params = jax.device_get(net.init(jax.random.key(0)))

    assert params["conv1"]["w"].shape == (5, 5, 20, 40)
    assert params["conv1"]["w"].std() == pytest.approx(500**-0.5, rel=0.02)
    assert params["fc1"]["w"].std() == pytest.approx(640**-0.5, rel=0.02)
    assert_close((params["conv1"]["b"], params["fc1"]["b"]), (0.1, 0), 1e-7)


def test_activations_run_from_the_input_to_the_output():
    params, (x, _) = random_params(CONVNET), random_batch(CONVNET)
    activations = CONVNET.activations(params, x)

    assert {name: a.shape[1:] for name, a in activations.items()} == {
        "input1": (6, 5, 1),
        "conv1": (4, 3, 2),
        "relu1": (4, 3, 2),
        "pool1": (2, 1, 2),
        "fc1": (3,),
        "softmax1": (3,),
    }
    assert_close(activations["fc1"], CONVNET.logits(params, x), 1e-5)


def test_dropout_acts_only_in_training_and_follows_the_key():
    net = Net([inputs(4), fc(8, "tanh", drop_prob=0.5), softmax(3)])
    params, (x, _) = random_params(net), random_batch(net)
    a, again, b = (net.train_logits(params, {}, x, jax.random.key(k))[0] for k in (0, 0, 1))

    assert_same(a, again)
    assert not np.allclose(a, b)
    assert_close(net.apply(params, x), CLASSIFIER.apply(params, x), 1e-6)


def test_row_weights_act_as_repeated_rows():
    params, (x, y), key = random_params(CLASSIFIER), random_batch(CLASSIFIER), jax.random.key(0)
    weighted, _ = CLASSIFIER.train_loss(params, {}, x, y, key, [2, 0, 1])
    assert_close(weighted, CLASSIFIER.loss(params, x[[0, 0, 2]], y[[0, 0, 2]]), 1e-6)


def test_targets_as_a_column_are_never_broadcast():
    params, (x, y) = random_params(REGRESSOR), random_batch(REGRESSOR)
    assert REGRESSOR.loss(params, x, y) == REGRESSOR.loss(params, x, y[:, 0])


@pytest.mark.parametrize("label", [-1, 3, 0.5])
def test_a_bad_label_in_compiled_code_gives_nan_and_not_a_plausible_loss(label):
    x, _ = random_batch(CLASSIFIER)
    assert np.isnan(CLASSIFIER.loss(random_params(CLASSIFIER), x, np.array([0, 1, label])))


def test_wrong_shapes_are_named():
    params = random_params(CLASSIFIER)
    with pytest.raises(DataError, match=r"\(batch, 4\), got \(4,\)"):
        CLASSIFIER.apply(params, np.ones(4))
    with pytest.raises(DefError, match=r"params\['fc2'\]\['b'\] must have shape \(1,\)"):
        REGRESSOR.apply(params, np.ones((2, 4)))


def test_importing_loads_no_heavy_library_and_starts_no_device():
    code = (
        "import sys, jax; from jaxnet import convnetjs, fit, load;"
        "jax.config.update('jax_num_cpu_devices', 2);"  # Raises once a backend has started.
        "print({'sklearn', 'pandas', 'matplotlib', 'tqdm', 'PIL', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
