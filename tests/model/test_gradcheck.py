from dataclasses import dataclass

import jax
import numpy as np
from hypothesis import given, settings

from jaxnet import Net, check_gradients, layers
from tests.support import strategies
from tests.support.nets import CONVNET, fc, inputs, random_batch, random_params, softmax


@layers.register("slightly_wrong")
@dataclass(frozen=True)
class SlightlyWrong(layers.Layer):
    """The identity, with a gradient of 0.999."""

    def apply(self, params, x):
        return 0.999 * x + jax.lax.stop_gradient(0.001 * x)


@settings(max_examples=settings().max_examples // 2)
@given(strategies.chains())
def test_random_nets_pass(net):
    report = check_gradients(net, random_params(net), *random_batch(net), samples=5)
    assert report.ok, report


def test_ties_and_kinks_raise_no_false_alarm():
    params = jax.tree.map(np.zeros_like, random_params(CONVNET))
    assert check_gradients(CONVNET, params, np.zeros((3, 6, 5)), [0, 1, 2])


def test_a_wrong_derivative_shows_in_the_layers_before_it():
    net = Net([inputs(3), fc(4, "tanh"), {"type": "slightly_wrong"}, softmax(2)])
    report = check_gradients(net, random_params(net), *random_batch(net))

    assert not report
    assert [name for name, error in report.items() if error > 1e-5] == ["input1", "fc1"]
    assert "WRONG" in repr(report)
