"""Each built-in layer in ONNX's operators, when predicting. Channels stay last between layers."""

import math
from typing import Any

import numpy as np

from jaxnet import layers
from jaxnet.errors import DefError
from jaxnet.formats.onnx.graph import Value
from jaxnet.layers import TRAINING_FIELDS, unknown_fields, volume
from jaxnet.net.graph import Node

Arrays = dict[str, np.ndarray]

PLAIN = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "fast_sigmoid": "Softsign"}
PLAIN |= {"softmax": "Softmax", "multilabel": "Sigmoid"}
PLAIN |= dict.fromkeys(["input", "linear", "svm", "regression", "huber"], "Identity")
WINDOWS = {"conv": "Conv", "pool": "MaxPool", "avgpool": "AveragePool"}
FIELDS = {
    *("out_sx", "out_sy", "out_depth", "num_neurons", "num_classes", "filters", "bias"),
    *("sx", "sy", "stride", "pad", "group_size", "scale", "slope", "eps", "k", "n", "alpha"),
    *("beta", "embedded", "levels", "most_one_hot", "groups", "dilation"),
    *("drop_prob", "momentum", "frequency", "label_smoothing", "delta", *TRAINING_FIELDS),
}
"""The fields that are written here, and then those that only training needs."""


def convert(node: Node, p: Arrays, x: Value) -> Value:
    """Adds one layer, whose params and state are `p`, and returns its output."""
    layer: Any = node.layer
    g, biases = x.graph, [p["b"]] if "b" in p else []
    if not type(layer).__module__.startswith("jaxnet."):
        raise DefError(f"ONNX cannot express {node.name!r}: {layer.type} is not a built-in layer.")
    if unknown := unknown_fields(layer, FIELDS):
        raise DefError(f"ONNX cannot express the {unknown[0]} of {node.name!r}.")
    if isinstance(layer, layers.Loss | layers.Dense):
        x = x.reshape(math.prod(node.in_shape))
    if layer.type in WINDOWS:
        return _window(node, x, *([p["w"].transpose(3, 2, 0, 1), *biases] if p else []))
    match layer.type:
        case "fc":
            return g("Gemm", x, p["w"], *biases)
        case "dropout":
            return x * float(layer.scale)
        case "leaky_relu":
            return g("LeakyRelu", x, alpha=float(layer.slope))
        case "silu":
            return x * g("Sigmoid", x)
        case "gelu":
            return x * 0.5 * (g("Erf", x / 2**0.5) + 1.0)
        case "maxout":
            kept = x[..., 0 : node.out_shape[-1] * layer.group_size]
            groups = kept.reshape(*node.out_shape, layer.group_size)
            return g("ReduceMax", groups, axes=[-1], keepdims=0)
        case "global_avgpool" | "global_maxpool":
            op = "ReduceMean" if layer.type == "global_avgpool" else "ReduceMax"
            return g(op, x.reshape(*volume(node.in_shape)), axes=[1, 2], keepdims=0)
        case "lrn":  # ONNX's own LRN has other rules for an even n.
            energy = (x * x) @ (layer.neighbours(node.in_shape[-1]) * (layer.alpha / layer.n))
            return x * g("Pow", energy + float(layer.k), -float(layer.beta))
        case "batchnorm":
            return g("Add", (x - p["mean"]) * (p["scale"] / (p["var"] + layer.eps) ** 0.5), p["b"])
        case "layernorm":
            return g("LayerNormalization", x, p["scale"], p["b"], epsilon=float(layer.eps))
        case "columns":
            return _columns(layer, node.in_shape[0] - len(layer.levels), p, x)
    return g(PLAIN[layer.type], x)


def _window(node: Node, x: Value, *weights: np.ndarray) -> Value:
    layer: Any = node.layer
    g, slides = x.graph, layer.slides(node.in_shape)
    y = g(
        WINDOWS[layer.type],
        g("Transpose", x.reshape(*volume(node.in_shape)), perm=[0, 3, 1, 2]),
        *weights,
        kernel_shape=[s.window for s in slides],
        strides=[layer.stride] * 2,
        # Runtimes refuse a margin that is wider than any window reaches.
        pads=[s.before for s in slides] + [s.least_after(s.stops) for s in slides],
        **{"group": layer.groups, "dilations": [layer.dilation] * 2} if weights else {},
    )
    return g("Transpose", y, perm=[0, 2, 3, 1]).reshape(*node.out_shape)


def _columns(layer: layers.Columns, numbers: int, p: Arrays, x: Value) -> Value:
    g, parts = x.graph, [x[..., 0:numbers] * p["scale"]] if numbers else []
    if count := layer.embedded:
        first = x[..., 0:count].reshape(count, 1, 1)
        turns = first * p["frequency"].T[:, None] + p["phase"].T[:, None]
        phase = turns - g("Round", turns)
        waves = phase * (g("Abs", phase) * -16.0 + 8.0)
        parts.append((waves @ p["mix"].T).reshape(count * len(p["mix"])))
    for i, levels in enumerate(layer.levels, start=numbers):
        code = g("Round", x[..., i : i + 1])
        if (vectors := p.get(f"vectors{i}")) is None:
            parts.append(g("Equal", code, np.arange(float(levels))).astype(np.float32))
        else:  # Any other code finds one of the rows of zeros round the vectors.
            row = (g("Clip", code, -1.0, float(levels)) + 1.0).astype(np.int64)
            found = g("Gather", np.pad(vectors, [(1, 1), (0, 0)]), row, dtype=np.float32)
            parts.append(found.reshape(vectors.shape[1]))
    return g.concat(parts)
