"""Each built-in layer in ONNX's operators, when predicting. Channels stay last between layers."""

import math
from typing import Any

import numpy as np

from jaxnet import layers
from jaxnet.errors import DefError
from jaxnet.formats.onnx.graph import FLOAT, Graph
from jaxnet.graph import Node
from jaxnet.layers import Shape, volume

Arrays = dict[str, np.ndarray]

PLAIN = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "fast_sigmoid": "Softsign"}
PLAIN |= {"softmax": "Softmax", "multilabel": "Sigmoid"}
PLAIN |= dict.fromkeys(["input", "linear", "svm", "regression", "huber"], "Identity")
WINDOWS = {"conv": "Conv", "pool": "MaxPool", "avgpool": "AveragePool"}


def convert(g: Graph, node: Node, p: Arrays, x: str) -> str:
    """Adds one layer, whose params and state are `p`, and returns its output."""
    layer: Any = node.layer
    if isinstance(layer, layers.Loss | layers.Dense):
        x = g.reshape(x, math.prod(node.in_shape))
    if layer.type in PLAIN:
        return g(PLAIN[layer.type], x)
    if layer.type in WINDOWS:
        return _window(g, node, p, x)
    match layer.type:
        case "fc":
            return g("Gemm", x, p["w"], *[p[name] for name in p if name == "b"])
        case "dropout":
            return g("Mul", x, float(layer.scale))
        case "leaky_relu":
            return g("LeakyRelu", x, alpha=float(layer.slope))
        case "silu":
            return g("Mul", x, g("Sigmoid", x))
        case "gelu":
            return g("Mul", g("Mul", x, 0.5), g("Add", g("Erf", g("Div", x, 2**0.5)), 1.0))
        case "maxout":
            kept = g.columns(x, 0, node.out_shape[-1] * layer.group_size)
            groups = g.reshape(kept, *node.out_shape, layer.group_size)
            return g("ReduceMax", groups, axes=[-1], keepdims=0)
        case "global_avgpool" | "global_maxpool":
            op = "ReduceMean" if layer.type == "global_avgpool" else "ReduceMax"
            return g(op, g.reshape(x, *volume(node.in_shape)), axes=[1, 2], keepdims=0)
        case "lrn":  # ONNX's own LRN has other rules for an even n.
            near = layer.neighbours(node.in_shape[-1])
            energy = g("MatMul", g("Mul", x, x), near * (layer.alpha / layer.n))
            return g("Mul", x, g("Pow", g("Add", energy, float(layer.k)), -float(layer.beta)))
        case "batchnorm":
            gain = p["scale"] / np.sqrt(p["var"] + layer.eps)
            return g("Add", g("Mul", g("Sub", x, p["mean"]), gain), p["b"])
        case "layernorm":
            return g("LayerNormalization", x, p["scale"], p["b"], epsilon=float(layer.eps))
        case "columns":
            return _columns(g, layer, node.in_shape, p, x)
    raise DefError(f"ONNX cannot express {node.name!r}: {layer.type} is not a built-in layer.")


def _window(g: Graph, node: Node, p: Arrays, x: str) -> str:
    layer: Any = node.layer
    slides = layer.slides(node.in_shape)
    # Runtimes refuse a margin that is wider than any window reaches.
    after = [s.least_after(s.stops) for s in slides]
    weights = [p["w"].transpose(3, 2, 0, 1), *[p[n] for n in p if n == "b"]] if p else []
    y = g(
        WINDOWS[layer.type],
        g("Transpose", g.reshape(x, *volume(node.in_shape)), perm=[0, 3, 1, 2]),
        *weights,
        kernel_shape=[s.window for s in slides],
        strides=[layer.stride] * 2,
        pads=[s.before for s in slides] + after,
    )
    return g.reshape(g("Transpose", y, perm=[0, 2, 3, 1]), *node.out_shape)


def _columns(g: Graph, layer: layers.Columns, in_shape: Shape, p: Arrays, x: str) -> str:
    numbers = in_shape[0] - len(layer.levels)
    parts = [g("Mul", g.columns(x, 0, numbers), p["scale"])] if numbers else []
    if count := layer.embedded:
        first = g.reshape(g.columns(x, 0, count), count, 1, 1)
        turns = g("Add", g("Mul", first, p["frequency"].T[:, None]), p["phase"].T[:, None])
        phase = g("Sub", turns, g("Round", turns))
        waves = g("Mul", phase, g("Sub", 8.0, g("Mul", g("Abs", phase), 16.0)))
        parts.append(g.reshape(g("MatMul", waves, p["mix"].T), count * len(p["mix"])))
    for i, levels in enumerate(layer.levels, start=numbers):
        marks = g("Equal", g("Round", g.columns(x, i, i + 1)), np.arange(float(levels)))
        parts.append(g("Cast", marks, to=FLOAT))
    return g.concat(parts)
