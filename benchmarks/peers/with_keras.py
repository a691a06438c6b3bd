"""Keras on its JAX backend, with many steps per call where that is faster."""

import functools
from collections.abc import Callable

import keras
import numpy as np

from benchmarks.peers import Job, body, wired
from benchmarks.peers.with_jax import stock
from benchmarks.workloads import Workload
from jaxnet.net.graph import Node

OPTIMIZERS = {
    "sgd": lambda: keras.optimizers.SGD(0.01, momentum=0.9),
    "adam": lambda: keras.optimizers.Adam(0.001),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0, rho=0.95, epsilon=1e-8),
}


def translate(node: Node) -> Callable:
    layer, kinds = node.layer, keras.layers
    match layer.type:
        case "fc":
            return lambda x: kinds.Dense(layer.num_neurons)(kinds.Flatten()(x))
        case "conv":
            padding = "same" if layer.pad else "valid"
            return kinds.Conv2D(layer.filters, layer.sx, layer.stride, padding, use_bias=layer.bias)
        case "pool" | "avgpool":
            pool = kinds.MaxPool2D if layer.type == "pool" else kinds.AveragePooling2D
            return pool(layer.sx, layer.stride)
        case "batchnorm":
            return kinds.BatchNormalization()
        case "dropout":
            return kinds.Dropout(layer.drop_prob)
        case "lrn" | "maxout":  # Keras has neither.
            return kinds.Lambda(functools.partial(stock, node, None), node.out_shape)
    return kinds.Activation(layer.type)


def build(work: Workload) -> keras.Model:
    nodes, x = body(work), keras.Input(work.shape)
    layers = [translate(node) for node in nodes]
    return keras.Model(x, wired(nodes, layers, x, lambda parts: keras.ops.concatenate(parts, -1)))


def fit(work: Workload) -> Job:
    model = build(work)
    model.compile(
        OPTIMIZERS[work.method](),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=50 if len(work.shape) == 1 else 1,
    )

    def train(x: np.ndarray, y: np.ndarray) -> object:
        model.fit(x, y, batch_size=work.batch_size, epochs=1, verbose=0)
        return model.get_weights()

    return functools.partial(train, *work.data())
