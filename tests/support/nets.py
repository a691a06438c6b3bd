"""Short ways to write defs, and small problems to train on."""

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from jaxnet import Model, Net


def inputs(*shape):
    sy, sx, depth = (1, 1, *shape)[-3:]
    return {"type": "input", "out_sy": sy, "out_sx": sx, "out_depth": depth}


def fc(num_neurons, activation=None, **options):
    return {"type": "fc", "num_neurons": num_neurons, **options} | (
        {"activation": activation} if activation else {}
    )


def conv(sx, filters, **options):
    return {"type": "conv", "sx": sx, "filters": filters, **options}


def pool(sx, **options):
    return {"type": "pool", "sx": sx, **options}


def softmax(num_classes, **options):
    return {"type": "softmax", "num_classes": num_classes, **options}


def regression(num_neurons, **options):
    return {"type": "regression", "num_neurons": num_neurons, **options}


# Tests share these wherever they can, and so share compilations.
CLASSIFIER = Net([inputs(4), fc(8, "tanh"), softmax(3)])
REGRESSOR = Net([inputs(4), fc(8, "tanh"), regression(1)])
CONVNET = Net([inputs(6, 5, 1), conv(3, 2, activation="relu"), pool(2), softmax(3)])


def blobs(rows=200, seed=0):
    """Three well-separated classes in four dimensions."""
    y = np.arange(rows) % 3
    return (np.random.default_rng(seed).normal(size=(rows, 4)) + 5 * np.eye(3, 4)[y]) / 2, y


def line(rows=200, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 4))
    return x, x @ [0.5, -0.3, 0.2, 0.0]


def random_params(net, seed=0):
    """Like `net.init`, but with nothing to compile, and with biases that are not 0."""
    rng = np.random.default_rng(seed)
    return {
        layer: {
            name: rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))
            for name, shape in shapes.items()
        }
        for layer, shapes in net.param_shapes.items()
    }


def random_model(net, seed=0):
    return Model(net, random_params(net, seed), net.init_state())


def random_batch(net, rows=3, seed=1):
    rng, loss = np.random.default_rng(seed), net.loss_layer
    x = rng.normal(size=(rows, *net.in_shape))
    if loss.task == "classification":
        return x, rng.integers(loss.size, size=rows)
    y = rng.normal(size=(rows, loss.size))
    return x, y > 0 if loss.task == "multilabel" else y


def assert_close(actual, expected, tolerance=1e-10):
    jax.tree.map(
        lambda a, e: assert_allclose(a, e, rtol=tolerance, atol=tolerance), actual, expected
    )


def assert_same(actual, expected):
    jax.tree.map(assert_array_equal, actual, expected)
