import numpy as np
import optax
import pytest

import jaxnet
from benchmarks.workloads import MNIST, RESIDUAL
from tests.support.nets import inputs, softmax

pytestmark = pytest.mark.slow


def test_the_demo_convnet_learns_mnist_in_five_epochs_with_the_defaults(data):
    mnist = np.load(data / "images" / "mnist.npz")
    net = jaxnet.Net([inputs(28, 28, 1), *MNIST, softmax(10)])
    model, _ = jaxnet.fit(net, mnist["x_train"], mnist["y_train"], epochs=5)
    assert model.evaluate(mnist["x_test"], mnist["y_test"])["accuracy"] >= 0.975


def test_a_short_residual_convnet_reaches_99_percent_on_mnist(data):
    mnist = np.load(data / "images" / "mnist.npz")
    defs = [inputs(28, 28, 1), *RESIDUAL, softmax(10, label_smoothing=0.05)]
    rate = optax.cosine_onecycle_schedule(3 * 60_000 // 64, 0.01)
    model, _ = jaxnet.fit(
        jaxnet.Net(defs),
        mnist["x_train"],
        mnist["y_train"],
        learning_rate=rate,
        batch_size=64,
        epochs=3,
    )
    assert model.evaluate(mnist["x_test"], mnist["y_test"])["accuracy"] >= 0.99
