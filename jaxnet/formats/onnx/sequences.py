"""The layers that only sequences have. Each takes the layer, its input's shape, and the lengths."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnet.formats.onnx.graph import Value, Weights
from jaxnet.formats.onnx.padding import real_steps, step_numbers
from jaxnet.layers import Shape

GATES = {"gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}
"""Which of our gates ONNX wants in each place."""


def embedding(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    ids = x.graph.checked(x, layer.vocabulary, f"ids must be from 0 to {layer.vocabulary - 1}")
    return x.graph("Gather", p["w"], ids, dtype=np.float32)


def positions(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    return x + x.graph("Gather", p["w"], step_numbers(x), dtype=x.dtype)


def class_token(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    g = x.graph
    tokens = g("Expand", p["w"], g("Shape", x[:, 0:1], dtype=np.int64), dtype=x.dtype)
    return g("Concat", tokens, x, axis=1)


def first(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    return x.graph("Gather", x, 0, axis=1)


def last(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    return x.graph("GatherND", x, lengths.reshape(1) - 1, batch_dims=1)


def recurrent(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    size, order, is_gru = layer.num_neurons, GATES[layer.type], layer.type == "gru"

    def stacked(name: str) -> np.ndarray:
        """``(directions, gates * size, ...)``, with the gates in ONNX's order."""
        rows = (np.array(order)[:, None] * size + np.arange(size)).ravel()
        return np.stack([p[name + suffix].T[rows] for suffix in layer.suffixes])

    state_biases = np.zeros_like(stacked("b"))
    if is_gru:
        state_biases[:, -size:] = [p["c" + suffix] for suffix in layer.suffixes]
    options: dict[str, Any] = {"linear_before_reset": 1} if is_gru else {}
    y = x.graph(
        layer.type.upper(),
        x.transpose(1, 0, 2),
        stacked("w"),
        stacked("u"),
        np.hstack([stacked("b"), state_biases]),
        lengths.astype(np.int32),
        hidden_size=size,
        direction="bidirectional" if layer.bidirectional else "forward",
        **options,
    )
    return y.transpose(2, 0, 1, 3).reshape(0, layer.out_shape(shape)[-1])


def attention(layer: Any, shape: Shape, p: Weights, x: Value, lengths: Value) -> Value:
    g, depth = x.graph, shape[-1]
    width = depth // layer.heads
    q, k, v = (
        (x @ w + b).reshape(0, layer.heads, width).transpose(0, 2, 1, 3)
        for w, b in zip(np.hsplit(p["w"], 3), np.hsplit(p["b"], 3), strict=True)
    )
    scores = q @ k.transpose(0, 1, 3, 2) * width**-0.5
    scores = g("Where", real_steps(x, lengths).reshape(1, 1, -1), scores, -np.inf)
    if layer.causal:
        steps = step_numbers(x)
        scores = g("Where", steps.reshape(1) < steps, -np.inf, scores)
    mixed = (g("Softmax", scores) @ v).transpose(0, 2, 1, 3).reshape(0, depth)
    return mixed @ p["w_out"] + p["b_out"]


LAYERS: dict[str, Callable[[Any, Shape, Weights, Value, Value], Value]] = {
    "embedding": embedding,
    "positions": positions,
    "class_token": class_token,
    "first": first,
    "last": last,
    "gru": recurrent,
    "lstm": recurrent,
    "attention": attention,
}
