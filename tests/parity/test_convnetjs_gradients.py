import itertools

import jax
import numpy as np
import pytest

from jaxnet import Net, convnetjs, forward
from tests.support.nets import assert_close
from tests.support.reference import each_case, in_convnetjs_order, read

pytestmark = pytest.mark.usefixtures("float64")


def example(case):
    model, y = convnetjs.load(case["net"]), case["y"]
    y = {key: np.array([y[key]]) for key in y} if isinstance(y, dict) else np.array([y])
    return model.net, model.params, np.reshape(case["x"], (1, *model.net.in_shape)) * 1.0, y


def keeping_probability(net):
    """The same net, with a factor of 1 - drop_prob after each dropout."""
    factors = [
        {"scale": 1 - layer.drop_prob} if layer.type == "dropout" else {} for layer in net.layers
    ]
    return Net([d | factor for d, factor in zip(net.defs, factors, strict=True)])


def assert_gradients(net, grads, expected):
    if expected.get("manual_gradient_agrees_with_finite_difference", False) is False:
        theirs = expected["finite_difference_param_grads"], expected["finite_difference_input_grad"]
        tolerance = 1e-8
    else:
        theirs = [entry["grads"] for entry in expected["param_grads"]], expected["input_grad"]
        tolerance = 1e-10
    assert_close(in_convnetjs_order(net, grads[0]), np.concatenate(theirs[0]), tolerance)
    assert_close(grads[1].ravel(), np.array(theirs[1]), tolerance)


@each_case("convnetjs_gradients", is_training=False)
def test_activations_loss_and_gradients_when_predicting(case):
    net, params, x, y = example(case)

    @jax.jit
    def run(params, x):
        return net.activations(params, x), jax.value_and_grad(net.loss, (0, 1))(params, x, y)

    activations, (loss, grads) = jax.device_get(run(params, x))

    for node, theirs in zip(net.nodes, case["out_act"], strict=True):
        assert_close(activations[node.name].ravel(), np.array(theirs))
    assert_close(loss, case["loss"])
    assert_gradients(net, grads, case)


SCALED = [case for case in read("convnetjs_gradients") if "with_keep_probability_scaling" in case]


@pytest.mark.parametrize("case", SCALED, ids=lambda case: case["name"])
def test_dropout_with_the_factor_that_convnetjs_meant(case):
    net, params, x, y = example(case)
    net, expected = keeping_probability(net), case["with_keep_probability_scaling"]

    loss, grads = jax.jit(jax.value_and_grad(net.loss, (0, 1)))(params, x, y)

    assert_close(net.apply(params, x)[0], np.array(expected["output"]))
    assert_close(loss, expected["loss"])
    assert_gradients(net, grads, expected)


@each_case("convnetjs_gradients", is_training=True)
def test_training_with_the_recorded_masks(case, monkeypatch):
    net, params, x, y = example(case)
    net, key = keeping_probability(net), jax.random.key(0)
    masks = itertools.cycle(
        np.equal(case["dropped"][i], 0) for i in sorted(case["dropped"], key=int)
    )
    monkeypatch.setattr(
        "jaxnet.layers._dropout.survivors", lambda key, p, shape: next(masks).reshape(shape)
    )

    activations, _ = forward.run(net.nodes, params, {}, x, forward.Training(key, np.ones(1, bool)))
    gradient = jax.value_and_grad(net.train_loss, (0, 2), has_aux=True)
    (loss, _), grads = jax.jit(gradient)(params, {}, x, y, key)

    for ours, theirs in zip(activations.values(), case["out_act"], strict=True):
        assert_close(ours.ravel(), np.array(theirs))
    assert_close(loss, case["loss"])
    assert_gradients(net, grads, case)
