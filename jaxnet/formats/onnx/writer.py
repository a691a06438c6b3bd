"""From a model, an ensemble or a table model to an ONNX graph."""

import json
from typing import Any

import jax
import numpy as np

from jaxnet import storage
from jaxnet.augment import centre_corner
from jaxnet.errors import DefError
from jaxnet.formats.onnx import layers, tables
from jaxnet.formats.onnx.graph import BOOL, DOUBLE, FLOAT, INT64, STRING, UINT8, Graph, onnx
from jaxnet.layers import Shape
from jaxnet.model import Model
from jaxnet.predictor import Predictor, inside
from jaxnet.tables import TableModel

OPSET, IR_VERSION = 17, 8


def to_onnx(model: Any) -> "onnx.ModelProto":
    """A graph with the input "x", for any number of rows, and the model's own preprocessing.

    Its first output is "probabilities", "scores" or "values". A classifier's second is "label".
    """
    whole = inside(model)
    if not isinstance(whole, Predictor):
        raise DefError(f"only a trained model can be exported, got {type(model).__name__}.")
    g, first, value = Graph(), whole.members[0], onnx.helper.make_tensor_value_info
    x, dtype, shape = _input(g, whole)
    shares = getattr(getattr(whole, "ensemble", whole), "shares", [1])
    pairs = zip(whole.members, np.divide(shares, sum(shares)), strict=True)
    outputs = _outputs(g, whole, [g("Mul", _member(g, model, x), share) for model, share in pairs])

    inputs = [value("x", dtype, ["batch", *shape])]
    graph = onnx.helper.make_graph(
        g.nodes, "jaxnet", inputs, [value(*o) for o in outputs], g.constants
    )
    proto = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
    proto.ir_version, proto.producer_name = IR_VERSION, "jaxnet"
    facts = {"classes": whole.classes, "columns": first.preprocessing.columns}
    facts |= {"inputs": tables.describe(whole.encoding)} if isinstance(whole, TableModel) else {}
    onnx.helper.set_model_props(proto, {k: json.dumps(v) for k, v in facts.items() if v})
    return proto


def save(model: Any, path: storage.FilePath) -> None:
    """Writes `to_onnx` to a file, atomically."""
    storage.write_atomically(path, to_onnx(model).SerializeToString())


def _input(g: Graph, whole: Predictor) -> tuple[str, int, Shape]:
    """Adds the steps that the members share. Returns their result, and the type and shape of x."""
    if isinstance(whole, TableModel):
        width = len(tables.describe(whole.encoding))
        return tables.encode(g, whole.encoding, "x"), DOUBLE, (width,)
    x, steps, shape = "x", whole.members[0].preprocessing, whole.members[0].net.in_shape
    if steps.pixels:
        scale, offset = map(float, steps.pixels)
        x = g("Add", g("Mul", g("Cast", x, to=FLOAT), scale), offset)
    if steps.size:
        corner = centre_corner(steps.size, shape)
        x = g("Slice", x, corner, corner + shape[:2], [1, 2])
    return x, UINT8 if steps.pixels else FLOAT, steps.whole_shape(shape)


def _outputs(g: Graph, whole: Predictor, terms: list[str]) -> list[tuple[str, int, list[Any]]]:
    """Adds up the members' `terms`. Returns each output's name, type and shape."""
    loss = whole.loss_layer
    name = "values" if loss.task == "regression" else "scores"
    total = g("Sum", *terms, output="probabilities" if loss.gives_probabilities else name)
    if loss.task != "classification":
        return [(total, FLOAT, ["batch", loss.size])]
    chosen = g("ArgMax", g("Mul", total, whole.favour), axis=1, keepdims=0)
    names = np.array(whole.classes or range(loss.size))
    dtype = {"i": INT64, "b": BOOL, "f": DOUBLE}.get(names.dtype.kind, STRING)
    g.float_type = np.float64  # A label keeps all its digits.
    label = g("Gather", names.astype(str) if dtype == STRING else names, chosen, output="label")
    return [(total, FLOAT, ["batch", loss.size]), (label, dtype, ["batch"])]


def _member(g: Graph, model: Model, x: str) -> str:
    steps = model.preprocessing
    outputs: dict[str, str] = {}
    params, state = jax.device_get((model.params, model.state))
    if steps.x:
        x = g("Div", g("Sub", x, steps.x.mean), steps.x.std)
    for node in model.net.nodes:
        sources = [outputs[name] for name in node.inputs] or [x]
        x = g.concat(sources) if node.merge == "concat" else g("Sum", *sources)
        own = params.get(node.name, {}) | state.get(node.name, {})
        outputs[node.name] = x = layers.convert(g, node, own, x)
    return g("Add", g("Mul", x, steps.y.std), steps.y.mean) if steps.y else x
