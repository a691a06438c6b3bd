"""Keras on its JAX backend, with many steps per call where that is faster."""

import functools
from collections.abc import Callable

import keras
import numpy as np

from benchmarks.peers import Job, body, wired
from benchmarks.peers.with_jax import stock
from benchmarks.workloads import Workload
from jaxnet import Net
from jaxnet.net.graph import Node

OPTIMIZERS = {
    "sgd": lambda: keras.optimizers.SGD(0.01, momentum=0.9),
    "adam": lambda: keras.optimizers.Adam(0.001),
    "adamw": lambda: keras.optimizers.AdamW(0.001, weight_decay=0.01),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0, rho=0.95, epsilon=1e-8),
}


class Positions(keras.Layer):
    def build(self, shape: tuple[int, ...]) -> None:
        self.w = self.add_weight(shape=shape[1:], initializer="random_normal")

    def call(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return x + self.w


def translate(node: Node) -> Callable:
    layer, kinds = node.layer, keras.layers

    def spatial(kind: str) -> type[keras.Layer]:
        return getattr(kinds, f"{kind}{len(node.in_shape) - 1}D")

    match layer.type:
        case "fc" if layer.each:
            return kinds.Dense(layer.num_neurons)
        case "fc":
            return lambda x: kinds.Dense(layer.num_neurons)(kinds.Flatten()(x))
        case "conv":
            window = layer.sx, layer.stride, "same" if layer.pad else "valid"
            if layer.groups > 1:
                return spatial("DepthwiseConv")(*window, use_bias=layer.bias)
            return spatial("Conv")(layer.filters, *window, use_bias=layer.bias)
        case "deconv":
            return kinds.Conv2DTranspose(layer.filters, layer.sx, layer.stride)
        case "pool" | "avgpool":
            pool = spatial("MaxPooling" if layer.type == "pool" else "AveragePooling")
            return pool(layer.sx, layer.stride)
        case "global_avgpool":
            return spatial("GlobalAveragePooling")()
        case "gru" | "lstm":  # It gives only the last step, which is all that a workload uses.
            return getattr(kinds, layer.type.upper())(layer.num_neurons)
        case "last":
            return kinds.Identity()
        case "embedding":
            return kinds.Embedding(layer.vocabulary, layer.num_neurons)
        case "positions":
            return Positions()
        case "attention":
            attend = kinds.MultiHeadAttention(layer.heads, node.in_shape[-1] // layer.heads)
            return lambda x: attend(x, x, use_causal_mask=layer.causal)
        case "layernorm":
            return kinds.LayerNormalization(epsilon=layer.eps)
        case "batchnorm":
            return kinds.BatchNormalization()
        case "dropout":
            return kinds.Dropout(layer.drop_prob)
        case "lrn" | "maxout":  # Keras has neither.
            return kinds.Lambda(functools.partial(stock, node, None), node.out_shape)
    return kinds.Activation(layer.type)


def build(work: Workload) -> keras.Model:
    dtype = "int32" if Net(work.defs).input_layer.vocabulary else "float32"
    nodes, x = body(work), keras.Input(work.shape, dtype=dtype)
    layers = [translate(node) for node in nodes]
    return keras.Model(x, wired(nodes, layers, x, lambda parts: keras.ops.concatenate(parts, -1)))


def fit(work: Workload) -> Job:
    model = build(work)
    model.compile(
        OPTIMIZERS[work.method](),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=50 if work.is_dense else 1,
    )

    def train(x: np.ndarray, y: np.ndarray) -> object:
        model.fit(x, y, batch_size=work.batch_size, epochs=1, verbose=0)
        return model.get_weights()

    return functools.partial(train, *work.data())
