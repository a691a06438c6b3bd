import jax
import numpy as np
import pytest

from jaxnet import Net, layers, train
from jaxnet.train.options import make_settings
from tests.support.nets import assert_close
from tests.support.reference import arrays, batch_of, each_case


@each_case("pytorch")
def test_outputs_and_running_statistics_match_pytorch(case, float64):
    options, params = dict(case["def"]), arrays(case["params"])
    layer = layers.REGISTRY[options.pop("type")](**options)
    state, train = layer.init_state(np.shape(case["calls"][0]["x"])[1:]), jax.jit(layer.train)
    for call in case["calls"]:
        x = np.array(call["x"])
        if call["training"]:
            y, state = train(params, x, layers.Context(None, state, np.ones(len(x), bool)))
        else:
            y = jax.jit(layer.apply)(params | state, x)
        assert_close((y, state), (np.array(call["y"]), arrays(call["state"])))


def assert_matches(case, tolerance):
    net, params, x, y = Net(case["defs"]), *(arrays(case[key]) for key in ("params", "x", "y"))
    state, key = net.init_state(), jax.random.key(0)

    def loss(params, x):
        logits, new_state = net.train_logits(params, state, batch_of(case, x), key)
        value, _ = net.train_loss(params, state, batch_of(case, x), y, key)
        return value, {"logits": logits, "loss": value, "state": new_state}

    (grads, dx), found = jax.jit(jax.grad(loss, (0, 1), has_aux=True, allow_int=True))(params, x)

    found |= {"grads": grads} | ({"dx": dx} if case["dx"] else {})
    assert_close(found, {name: arrays(case[name]) for name in found}, tolerance)


@each_case("pytorch_nets", ["encoder_unequal", "both_ways_unequal", "along_time_unequal", "mobile"])
def test_outputs_losses_and_gradients_match_pytorch(case, float64):
    # PyTorch's slope of hard_sigmoid is 1 / 6 in float32.
    assert_matches(case, 1e-8 if case["name"] == "mobile" else 1e-10)


@pytest.mark.slow
@each_case("pytorch_nets")
def test_they_match_in_float32_too_where_the_kernels_run(case):
    assert_matches(case, 1e-4)


@each_case("pytorch_steps")
def test_adamw_and_clipping_take_pytorchs_steps(case, float64):
    net, options = Net(case["defs"]), dict(case["options"])
    settings, step = make_settings(options.pop("method"), options, 6), jax.jit(train.step)
    current = train.init(net, settings, jax.random.key(0), arrays(case["params"]))
    # When it clips, PyTorch adds 1e-6 to the gradient's length.
    tolerance = 1e-6 if "clip_norm" in options else 1e-10
    assert {recorded["norm"] > 1 for recorded in case["steps"]} == {True, False}
    for recorded in map(arrays, case["steps"]):
        current, _ = step(net, settings, current, recorded["x"], recorded["y"])
        assert_close(current.params, recorded["params"], tolerance)
