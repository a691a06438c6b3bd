import numpy as np
import pytest

import jaxnet
from benchmarks.workloads import MNIST
from tests.support.nets import inputs, softmax

pytestmark = pytest.mark.slow


def test_the_demo_convnet_learns_mnist_in_five_epochs_with_the_defaults(data):
    mnist = np.load(data / "images" / "mnist.npz")
    net = jaxnet.Net([inputs(28, 28, 1), *MNIST, softmax(10)])
    model, _ = jaxnet.fit(net, mnist["x_train"], mnist["y_train"], epochs=5)
    assert model.evaluate(mnist["x_test"], mnist["y_test"])["accuracy"] >= 0.975
