"""From a model, an ensemble or a table model to an ONNX graph."""

import json
from typing import Any

import jax
import numpy as np
import onnx

from jaxnet import storage
from jaxnet.ensemble import Ensemble
from jaxnet.errors import DefError
from jaxnet.formats.onnx import layers, tables
from jaxnet.formats.onnx.graph import DOUBLE, FLOAT, Graph
from jaxnet.model import Model
from jaxnet.predictor import Predictor
from jaxnet.tables import TableModel

OPSET, IR_VERSION = 17, 8


def to_onnx(model: Any) -> onnx.ModelProto:
    """A graph with the input "x", for any number of rows, and the model's own preprocessing.

    Its first output is "probabilities", "scores" or "values". A classifier's second is "label".
    """
    whole = getattr(model, "model_", model)
    if not isinstance(whole, Predictor):
        raise DefError(f"only a trained model can be exported, got {type(model).__name__}.")
    inner: Any = whole.ensemble if isinstance(whole, TableModel) else whole
    ensemble = inner if isinstance(inner, Ensemble) else Ensemble([inner])
    g, first, loss = Graph(), ensemble.members[0], whole.loss_layer
    steps, facts = (
        first.preprocessing,
        {"classes": whole.classes, "columns": first.preprocessing.columns},
    )
    shape, dtype, x = steps.whole_shape(first.net.in_shape), FLOAT, "x"
    if isinstance(whole, TableModel):
        inputs = tables.describe(whole.encoding)
        shape, dtype, x = (len(inputs),), DOUBLE, tables.encode(g, whole.encoding, x)
    elif steps.pixels:
        dtype, (scale, offset) = onnx.TensorProto.UINT8, map(float, steps.pixels)
        x = g("Add", g("Mul", g("Cast", x, to=FLOAT), scale), offset)
    if steps.size:
        corner = np.subtract(steps.size, first.net.in_shape[:2]) // 2
        x = g("Slice", x, corner, corner + first.net.in_shape[:2], [1, 2])

    shares = np.divide(ensemble.shares, sum(ensemble.shares))
    each = [
        g("Mul", _member(g, m, x), share) for m, share in zip(ensemble.members, shares, strict=True)
    ]
    name = (
        "probabilities"
        if loss.gives_probabilities
        else "values"
        if loss.task == "regression"
        else "scores"
    )
    value = onnx.helper.make_tensor_value_info
    outputs = [value(g("Sum", *each, output=name), FLOAT, ["batch", loss.size])]
    if loss.task == "classification":
        names = np.array(whole.classes or range(loss.size))
        names = names if names.dtype.kind in "iU" else names.astype(str)
        chosen = g("ArgMax", g("Mul", name, whole.favour), axis=1, keepdims=0)
        kind = onnx.TensorProto.STRING if names.dtype.kind == "U" else onnx.TensorProto.INT64
        outputs.append(value(g("Gather", names, chosen, output="label"), kind, ["batch"]))

    graph = onnx.helper.make_graph(
        g.nodes, "jaxnet", [value("x", dtype, ["batch", *shape])], outputs, g.constants
    )
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    proto = onnx.helper.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="jaxnet"
    )
    about = facts | ({"inputs": inputs} if isinstance(whole, TableModel) else {})
    onnx.helper.set_model_props(proto, {k: json.dumps(v) for k, v in about.items() if v})
    return proto


def save(model: Any, path: storage.FilePath) -> None:
    """Writes `to_onnx` to a file, atomically."""
    storage.write_atomically(path, to_onnx(model).SerializeToString())


def _member(g: Graph, model: Model, x: str) -> str:
    steps = model.preprocessing
    outputs: dict[str, str] = {}
    params, state = jax.device_get((model.params, model.state))
    if steps.x:
        x = g("Div", g("Sub", x, steps.x.mean), steps.x.std)
    for node in model.net.nodes:
        sources = [outputs[name] for name in node.inputs] or [x]
        x = (
            g.concat(sources)
            if node.merge == "concat"
            else g("Sum", *sources)
            if node.merge
            else sources[0]
        )
        own = params.get(node.name, {}) | state.get(node.name, {})
        outputs[node.name] = x = layers.convert(g, node, own, x)
    return g("Add", g("Mul", x, steps.y.std), steps.y.mean) if steps.y else x
