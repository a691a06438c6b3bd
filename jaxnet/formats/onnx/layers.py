"""Each layer in ONNX's operators, when predicting. Channels stay last between layers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from jaxnet import layers
from jaxnet.errors import DefError
from jaxnet.formats.onnx import sequences, windows
from jaxnet.formats.onnx.graph import Value, Weights
from jaxnet.formats.onnx.padding import filled, mean_of_real, whole_lengths
from jaxnet.layers import TRAINING_FIELDS, is_built_in, unknown_fields
from jaxnet.net.graph import Node

PLAIN = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "fast_sigmoid": "Softsign"}
PLAIN |= {"hard_swish": "HardSwish", "softmax": "Softmax", "multilabel": "Sigmoid"}
PLAIN |= dict.fromkeys(["input", "linear", "svm", "regression", "huber"], "Identity")
WINDOW = "sx sy stride pad"
FIELDS = {
    "input": "out_sx out_sy out_depth length vocabulary",
    "fc": "num_neurons bias each",
    "conv": f"{WINDOW} filters bias groups dilation",
    "deconv": f"{WINDOW} filters bias",
    "upsample": "factor mode",
    "reshape": "shape",
    "maxout": "group_size",
    "dropout": "drop_prob scale",
    "leaky_relu": "slope",
    "lrn": "k n alpha beta",
    "batchnorm": "eps momentum",
    "layernorm": "eps",
    "groupnorm": "eps groups",
    "columns": "embedded levels frequency most_one_hot curves steps scale_levels",
    "prototypes": "num_neurons drop_prob",
    "exp": "highest",
    "embedding": "num_neurons vocabulary",
    "attention": "heads causal",
    **dict.fromkeys(["pool", "avgpool"], WINDOW),
    **dict.fromkeys(["gru", "lstm"], "num_neurons bidirectional"),
    **dict.fromkeys(["softmax", "svm", "multilabel"], "num_classes each label_smoothing groups"),
    **dict.fromkeys(["regression", "huber"], "num_neurons each delta"),
}
"""The fields that are written here, or that only training needs."""


def convert(node: Node, p: Weights, x: Value, lengths: Value | None) -> Value:
    """Adds one layer, whose params and state are `p`, and returns its output."""
    layer = node.layer
    if not is_built_in(type(layer)):
        return _own(node, p, x, lengths)
    if unknown := unknown_fields(layer, (*FIELDS.get(layer.type, "").split(), *TRAINING_FIELDS)):
        raise DefError(f"its {layer.type} layer has no {unknown[0]}.")
    if layer.type in sequences.LAYERS:
        ends = whole_lengths(x) if lengths is None else lengths
        return sequences.LAYERS[layer.type](layer, node.in_shape, p, x, ends)
    if layer.type in windows.LAYERS:
        return windows.LAYERS[layer.type](layer, node.in_shape, p, x, lengths)
    if isinstance(layer, layers.Loss | layers.Dense) and not layer.each:
        x = x.reshape(math.prod(node.in_shape))
    return _other(layer, node.in_shape, p, x, lengths)


def _own(node: Node, p: Weights, x: Value, lengths: Value | None) -> Value:
    """A user's `onnx` stands for `apply`, and `onnx_along` for `along`."""
    layer, cls = node.layer, type(node.layer)
    ends = [] if lengths is None or cls.along is layers.Layer.along else [lengths]
    method = "onnx_along" if ends else "onnx"
    # An inherited method would not know what a subclass has changed.
    computing = {method, "apply", "compose", *["along"] * len(ends)}
    latest = next(base for base in cls.__mro__ if computing & vars(base).keys())
    if method not in vars(latest):
        raise DefError(
            f"{layer.type} is not a built-in layer. Give {cls.__name__} a method "
            f"{method}(self, params, x{', lengths' * len(ends)}) that returns its output, made of "
            "x's operators and x.graph('Op', ...)."
        )
    shape = (
        node.in_shape if lengths is None or layer.sees == "whole" else ("steps", node.in_shape[1])
    )
    y = getattr(layer, method)(p, replace(x, shape=("batch", *shape)), *ends)
    if not isinstance(y, Value):
        raise DefError(f"{method} must return a value made from x, got {type(y).__name__}.")
    return y


def _other(layer: Any, in_shape: layers.Shape, p: Weights, x: Value, ends: Value | None) -> Value:
    g, (*places, depth) = x.graph, in_shape
    axes, unchanged = range(1, len(in_shape)), [0] * len(places)
    match layer.type:
        case "fc":
            return x @ p["w"] + p["b"] if layer.bias else x @ p["w"]
        case "multilabel" if exclusive := layer.exclusive:
            parts = [g("Softmax" if r in exclusive else "Sigmoid", x[..., r]) for r in layer.runs]
            return g.concat(parts)
        case "reshape":
            return x.reshape(*layer.out_shape(in_shape))
        case "dropout":
            return x * float(layer.scale)
        case "leaky_relu":
            return g("LeakyRelu", x, alpha=float(layer.slope))
        case "hard_sigmoid":
            return g("HardSigmoid", x, alpha=1 / 6)
        case "silu":
            return x * g("Sigmoid", x)
        case "exp":
            return g("Exp", x.clip(None, float(layer.highest)))
        case "prototypes":
            squares = x @ (-2 * p["centres"]) + (p["centres"] ** 2).sum(axis=0)
            squares = (squares + (x * x).mean(1) * float(depth)).clip(0.0)
            near = g("Softmax", g("Sqrt", squares + layer.blur) * -layer.sharpness)
            return g("Mul", near, layer.total)
        case "gelu":
            return x * 0.5 * (g("Erf", x / 2**0.5) + 1.0)
        case "maxout":
            count, size = depth // layer.group_size, layer.group_size
            groups = x[..., 0 : count * size].reshape(*unchanged, count, size)
            return g("ReduceMax", groups, axes=[-1], keepdims=0)
        case "global_avgpool":
            return mean_of_real(lambda a: a.mean(*axes), x, ends).reshape(depth) if axes else x
        case "global_maxpool":
            return g("ReduceMax", x, axes=[*axes], keepdims=0) if axes else x
        case "lrn":  # ONNX's own LRN has other rules for an even n.
            energy = (x * x) @ (layer.neighbours(depth) * (layer.alpha / layer.n))
            return x * g("Pow", energy + layer.k, -float(layer.beta))
        case "l2norm":
            return x / g("ReduceL2", x, axes=[-1]).clip(1e-12)
        case "batchnorm":
            return g("Add", (x - p["mean"]) * (p["scale"] / (p["var"] + layer.eps) ** 0.5), p["b"])
        case "layernorm":
            return g("LayerNormalization", x, p["scale"], p["b"], epsilon=float(layer.eps))
        case "groupnorm":
            y = _standardized_groups(layer, depth, x.reshape(-1, depth), ends)
            return g("Reshape", y * p["scale"] + p["b"], g("Shape", x, dtype=np.int64))
        case "columns":
            return _columns(layer, depth - len(layer.levels), p, x)
    if layer.type not in PLAIN:
        raise DefError(f"it has no {layer.type} layer.")
    return g(PLAIN[layer.type], x)


def _standardized_groups(layer: Any, depth: int, x: Value, lengths: Value | None) -> Value:
    channels = np.arange(depth) // (depth // layer.groups)

    def average(values: Value) -> Value:
        by_channel = mean_of_real(lambda a: a.mean(1), filled(values, lengths), lengths)
        by_group = by_channel.reshape(1, layer.groups, -1).mean(3).reshape(1, -1)
        return x.graph("Gather", by_group, channels, axis=2)

    centred = x - average(x)
    return centred / x.graph("Sqrt", average(centred * centred) + layer.eps)


def _columns(layer: layers.Columns, numbers: int, p: Weights, x: Value) -> Value:
    g, parts = x.graph, [x[..., 0:numbers] * p["scale"]] if numbers else []
    if count := layer.embedded:
        first = x[..., 0:count].reshape(count, 1, 1)
        turns = first * p["frequency"].T[:, None] + p["phase"].T[:, None]
        if layer.steps:
            curves = turns.clip(-1.0, 1.0)
        else:
            phase = turns - g("Round", turns)
            curves = phase * (g("Abs", phase) * -16.0 + 8.0)
        parts.append((curves @ p["mix"].T).reshape(count * len(p["mix"])))
    for i, levels in enumerate(layer.levels, start=numbers):
        code = g("Round", x[..., i : i + 1])
        if (vectors := p.get(f"vectors{i}")) is None:
            parts.append(g("Equal", code, np.arange(float(levels))).astype(np.float32))
        else:  # Any other code finds one of the rows of zeros round the vectors.
            row = (g("Clip", code, -1.0, float(levels)) + 1.0).astype(np.int64)
            found = g("Gather", np.pad(vectors, [(1, 1), (0, 0)]), row, dtype=np.float32)
            parts.append(found.reshape(vectors.shape[1]))
    if (scale := p.get("level_scale")) is None:
        return g.concat(parts)
    return g.concat([*parts[: -len(layer.levels)], g.concat(parts[-len(layer.levels) :]) * scale])
