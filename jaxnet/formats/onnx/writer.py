"""From a model to an ONNX graph."""

import json
from typing import Any

import jax
import numpy as np

from jaxnet import storage
from jaxnet.data import Classes, Numbers, Task, Values
from jaxnet.formats.onnx import layers, tables
from jaxnet.formats.onnx.graph import Graph, Value, onnx, type_code
from jaxnet.model import Model, model_of
from jaxnet.tables import Encoding

OPSET, IR_VERSION = 17, 8


def to_onnx(model: Any) -> "onnx.ModelProto":
    """A graph with the input "x", for any number of rows, and the model's own preprocessing.

    Its first output is "probabilities", "scores" or "values". A classifier's second is "label".
    """
    whole, g = model_of(model), Graph()
    inputs, facts = whole.inputs, dict[str, Any](classes=whole.classes)
    with jax.enable_x64(False):
        if isinstance(inputs, Encoding):
            facts["inputs"] = tables.describe(inputs)
            x = Value(g, "x", np.dtype(float), ("batch", len(facts["inputs"])))
            checked = tables.encode(inputs, x)
        else:
            assert isinstance(inputs, Numbers)
            facts["columns"], dtype = inputs.names, np.uint8 if inputs.pixels else np.float32
            x = checked = Value(g, "x", np.dtype(dtype), ("batch", *inputs.whole_shape))
        pairs = zip(whole.members, np.divide(whole.shares, sum(whole.shares)), strict=True)
        outputs = _outputs(whole.task, [_member(one, checked) * share for one, share in pairs])

    declared = [
        onnx.helper.make_tensor_value_info(value.name, type_code(value.dtype), shape)
        for value, shape in [(x, x.shape), *outputs]
    ]
    graph = onnx.helper.make_graph(g.nodes, "jaxnet", declared[:1], declared[1:], g.constants)
    proto = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
    proto.ir_version, proto.producer_name = IR_VERSION, "jaxnet"
    onnx.helper.set_model_props(proto, {k: json.dumps(v) for k, v in facts.items() if v})
    return proto


def save(model: Any, path: storage.FilePath) -> None:
    """Writes `to_onnx` to a file, atomically."""
    storage.check_replaceable(path, ".onnx", b"\x12\x06jaxnet")
    storage.write_atomically(path, to_onnx(model).SerializeToString())


def _outputs(task: Task, terms: list[Value]) -> list[tuple[Value, tuple[Any, ...]]]:
    """Adds up the members' `terms`. Returns each output with its shape."""
    g, loss = terms[0].graph, task.loss
    name = "values" if isinstance(task, Values) else "scores"
    total = g("Sum", *terms, name="probabilities" if loss.gives_probabilities else name)
    if not isinstance(task, Classes):
        return [(total, ("batch", loss.size))]
    chosen = g("ArgMax", total * (task.priorities or 1.0), axis=1, keepdims=0)
    names = task.decode(np.arange(loss.size))
    names = names if names.dtype.kind in "ibf" else names.astype(str).astype(object)
    label = g("Gather", names, chosen, name="label", dtype=names.dtype)
    return [(total, ("batch", loss.size)), (label, ("batch",))]


def _member(model: Model, checked: Value) -> Value:
    g, x, outputs = checked.graph, model.inputs.apply(checked), dict[str, Value]()
    params, state = jax.device_get((model.params, model.state))
    for node in model.net.nodes:
        sources = [outputs[name] for name in node.inputs] or [x]
        x = g.concat(sources) if node.merge == "concat" else g("Sum", *sources)
        own = params.get(node.name, {}) | state.get(node.name, {})
        outputs[node.name] = x = layers.convert(node, own, x)
    restored: Value = model.task.restore(x)
    return restored
