"""From a model to an ONNX graph."""

import functools
import json
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import jax
import numpy as np

from jaxnet import storage
from jaxnet.data import Classes, Inputs, LabelColumns, Numbers, Sequences, Standard, Task, Values
from jaxnet.errors import DefError, located
from jaxnet.formats.onnx import layers, padding, tables
from jaxnet.formats.onnx.graph import Graph, Value, onnx, type_code
from jaxnet.model import Model, model_of
from jaxnet.net.graph import Node, lengths_of
from jaxnet.tables import Encoding

OPSET, IR_VERSION = 17, 8


def to_onnx(model: Any) -> onnx.ModelProto:
    """A graph with the input "x", for any number of rows, and the model's own preprocessing.

    Its first output is "probabilities", "scores" or "values". A classifier's second is "label", as
    is that of labels that have thresholds or are a table's columns.
    Sequences may have any number of steps up to the net's length, and a second input, "lengths".
    """
    whole, g = model_of(model), Graph()
    inputs, facts = whole.inputs, dict[str, Any](classes=whole.classes)
    if len(whole.task.targets) > 1:
        facts |= {"targets": whole.task.targets, "outputs": whole.task.names}
    if whole.task.priorities:
        facts["threshold"] = whole.task.threshold
    if isinstance(inputs, Encoding):
        facts["inputs"] = tables.describe(inputs)
    else:
        facts["columns"] = inputs.names
        facts["tokenizer"] = json.loads(getattr(inputs, "tokenizer", "null"))
    with jax.enable_x64(False):
        given, x, lengths = _inputs(g, inputs)
        mean = whole.mixed(_member(one, x, lengths) for one in whole.members)
    *places, _ = whole.out_shape
    varies = lengths is not None and whole.out_lengths(np.ones(1, int)) is not None
    outputs = _outputs(whole.task, mean, ("batch", *(["out_steps"] if varies else places)))

    graph = onnx.helper.make_graph(
        g.nodes, "jaxnet", _declared(given), _declared(outputs), g.constants
    )
    proto = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
    proto.ir_version, proto.producer_name = IR_VERSION, "jaxnet"
    onnx.helper.set_model_props(proto, {k: json.dumps(v) for k, v in facts.items() if v})
    return proto


def save(model: Any, path: storage.FilePath) -> None:
    """Writes `to_onnx` to a file, atomically."""
    storage.check_replaceable(path, ".onnx", b"\x12\x06jaxnet")
    storage.write_atomically(path, to_onnx(model).SerializeToString())


def _declared(values: list[Value]) -> list[onnx.ValueInfoProto]:
    return [onnx.helper.make_tensor_value_info(v.name, type_code(v.dtype), v.shape) for v in values]


def _inputs(g: Graph, inputs: Inputs) -> tuple[list[Value], Value, Value | None]:
    """The graph's inputs; and from them the checked examples, and any lengths."""
    if isinstance(inputs, Encoding):
        x = Value(g, "x", np.dtype(float), ("batch", len(tables.describe(inputs))))
        return [x], tables.encode(inputs, x), None
    if isinstance(inputs, Numbers):
        dtype = np.uint8 if inputs.pixels else np.float32
        x = Value(g, "x", np.dtype(dtype), ("batch", *inputs.whole_shape))
        return [x], x, None
    if not isinstance(inputs, Sequences):
        raise DefError(f"ONNX cannot encode a model's inputs of the kind {inputs.kind!r}.")
    length, *step = inputs.shape
    x = Value(
        g, "x", np.dtype(np.int64 if inputs.vocabulary else np.float32), ("batch", "steps", *step)
    )
    given, lengths = padding.lengths_input(x, length)
    return [x, given], g("Slice", x, [0], [length], [1]), lengths


def _outputs(task: Task, mean: Value, places: tuple[Any, ...]) -> list[Value]:
    """From the `mean` of the members' outputs."""
    g, loss = mean.graph, task.loss
    name = "values" if isinstance(task, Values) else "scores"
    total = g("Identity", mean, name="probabilities" if loss.gives_probabilities else name)
    total = replace(total, shape=(*places, loss.size))
    if isinstance(task, Classes):
        chosen = g("ArgMax", total * (task.priorities or 1.0), axis=-1, keepdims=0)
        return [total, replace(_label([task], chosen), shape=places)]
    if isinstance(task, LabelColumns):
        label = _label(task.parts, _places(task, total))
        return [total, replace(label, shape=(*places, len(task.parts)))]
    if task.priorities:
        above = total.astype(float) > task.priorities
        label = g("Cast", above, name="label", dtype=np.int64, to=type_code(np.int64))
        return [total, replace(label, shape=total.shape)]
    return [total]


def _label(tasks: Sequence[Classes], places: Value) -> Value:
    """The names at those `places` among the classes of all the `tasks`; text if they are unlike."""
    names = [task.decode(np.arange(task.loss.size)) for task in tasks]
    if {own.dtype.kind for own in names} not in ({"i"}, {"b"}, {"f"}):
        names = [own.astype(str).astype(object) for own in names]
    return places.graph("Gather", np.concatenate(names), places, name="label", dtype=names[0].dtype)


def _places(task: LabelColumns, total: Value) -> Value:
    """`LabelColumns.choose`, as places among the classes of all the targets."""
    g, columns, start = total.graph, [], 0
    for part, span in task.spans:
        if part.positive is None:
            index = g("ArgMax", total[..., span], axis=-1, dtype=np.int64)
        else:
            above = total[..., span].astype(float) > task.cutoffs[span.start]
            index = g("Where", above, part.positive, 1 - part.positive, dtype=np.int64)
        columns.append(index + start)
        start += part.loss.size
    return g.concat(columns)


def _member(model: Model, x: Value, lengths: Value | None) -> Value:
    """`Model.apply`."""
    if lengths is None:
        return cast(Value, model.task.restore(_forward(model, model.inputs.apply(x), None)))
    net, steps, rank = model.net, padding.steps_of(x), 1 + len(model.net.in_shape)
    if standard := cast(Sequences, model.inputs).standard:
        rough = standard.mean.astype(np.float32)  # A large offset goes first, and exactly.
        x = Standard(standard.mean - rough, standard.std).apply(x - rough)
    x = x if net.takes_any_length else padding.resized(x, net.in_shape[0], rank)
    y: Value = model.task.restore(_forward(model, x, lengths))
    if (ends := net.out_lengths(lengths)) is None:
        return y
    return padding.filled(padding.resized(y, net.out_lengths(steps)), ends)


def _forward(model: Model, x: Value, lengths: Value | None) -> Value:
    """`forward.run`, when predicting."""
    nodes, (params, state) = model.net.nodes, jax.device_get((model.params, model.state))
    ends, outputs = lengths_of(nodes, lengths), dict[str, Value]()
    for node in nodes:
        name, layer = node.name, node.layer
        if node.inputs:
            x, lengths = _merged(node, [outputs[n] for n in node.inputs]), node.in_lengths(ends)
        if layer.sees != "step":
            x = padding.filled(x, lengths, layer.blank, 1 + len(node.in_shape))
        with located(f"ONNX cannot express {name!r}"):
            y = layers.convert(node, params.get(name, {}) | state.get(name, {}), x, lengths)
        y = padding.filled(y, ends.get(name)) if layer.blank else y
        outputs[name] = replace(y, shape=("batch", *node.out_shape))
    return outputs[nodes[-1].name]


def _merged(node: Node, inputs: list[Value]) -> Value:
    """`Node.merged`."""
    g, rank = inputs[0].graph, 1 + len(node.in_shape)
    full = [x for x in inputs if len(x.shape) == rank]
    flat = [x.reshape(*[1] * (rank - 2), -1) for x in inputs if len(x.shape) < rank]
    if rank == 3 and full[1:]:
        steps = g("Min", *map(padding.steps_of, full))
        full = [g("Slice", x, [0], steps, [1]) for x in full]
    if node.merge == "concat":
        return g.concat(full)
    return functools.reduce(operator.mul if node.merge == "product" else operator.add, full + flat)
