"""From what ConvNetJS's `toJSON` wrote to a model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxnet import storage
from jaxnet.errors import DataError, DefError, FileError, check_int, located
from jaxnet.formats.convnetjs.fields import DECAYS, FIELDS
from jaxnet.layers import Slide, volume
from jaxnet.model import Ensemble, Model
from jaxnet.net import Net
from jaxnet.net.defs import Def
from jaxnet.net.graph import Node

Json = Mapping[str, Any]


def load(source: storage.FilePath | Json) -> Model:
    """A saved net as a `Model`, or a saved MagicNet as an `Ensemble`.

    `source` is a file, or its parsed contents. Raises `FileError` if it holds no usable net.
    """
    given = isinstance(source, Mapping)
    saved = source if isinstance(source, Mapping) else storage.read_json(source)
    try:
        return _whole(saved)
    except (DefError, DataError) as error:
        raise FileError(f"cannot load {'this net' if given else source}: {error}") from None


def _whole(saved: Any) -> Model:
    if isinstance(saved, Mapping) and "nets" in saved:
        members = []
        for index, net in enumerate(_objects(saved, "nets")):
            with located(f"nets[{index}]"):
                members.append(_model(net))
        return Ensemble(members)
    if isinstance(saved, Mapping) and "layers" not in saved:
        # Applications often save the net beside their own statistics.
        inner = [part for part in saved.values() if isinstance(part, Mapping) and "layers" in part]
        saved = inner[0] if len(inner) == 1 else saved
    return _model(saved)


def _model(saved: Any) -> Model:
    layers, defs = _objects(saved, "layers"), []
    for index, layer in enumerate(layers):
        with located(f"layers[{index}]"):
            defs.append(_def(layer, layers[max(0, index - 1)]))
    try:
        net = Net(defs)
    except DefError as error:
        raise DefError(str(error).replace("defs[", "layers[", 1)) from None
    params = {}
    for index, (node, layer) in enumerate(zip(net.nodes, layers, strict=True)):
        with located(f"layers[{index}] ({node.layer.type})"):
            if (stored := _out_shape(layer)) != (computed := volume(node.out_shape)):
                raise DataError(f"its output is stored as {stored}, but works out as {computed}.")
            if node.param_shapes:
                params[node.name] = _params(node, layer)
    return Model(net, params)


def _def(layer: Json, previous: Json) -> Def:
    kind = _field(layer, "layer_type")
    if not isinstance(kind, str) or kind not in FIELDS:
        raise DefError(f"unknown layer type {kind!r:.40}. ConvNetJS has {', '.join(FIELDS)}.")
    present = [key for key in FIELDS[kind] if key in layer or key not in DECAYS]
    d = {"type": kind} | {key: _field(layer, key) for key in present}
    if kind in ("fc", "conv"):
        d["filters"] = _out_shape(layer)[2]
    if kind in ("conv", "pool"):
        d["pad"] = _padding(layer, previous)
    if kind == "dropout":
        d["scale"] = d["drop_prob"]  # What ConvNetJS multiplies by when it predicts.
    return d | {"fc": False} if kind in ("softmax", "svm", "regression") else d


def _padding(layer: Json, previous: Json) -> int | list[int]:
    """The margins that give the stored output size, which ConvNetJS trusts over `pad`."""
    margins = []
    for axis, key in enumerate(("sy", "sx")):
        length, stops = _out_shape(previous)[axis], _out_shape(layer)[axis]
        window, stride = _count(layer, key), _count(layer, "stride")
        # Before `pad` existed, in early 2014, windows were centred.
        before = after = _count(layer, "pad", 0) if "pad" in layer else window // 2
        if (slide := Slide(length, window, stride, before, after)).stops != stops:
            after = slide.least_after(stops)
        margins += [before, after]
    return margins[0] if len(set(margins)) == 1 else margins


def _params(node: Node, layer: Json) -> dict[str, np.ndarray]:
    *fan_in, outputs = node.param_shapes["w"]
    filters = _objects(layer, "filters")
    if len(filters) != outputs:
        raise DataError(f"it has {len(filters)} filters for {outputs} outputs.")
    w = np.stack([_values(vol, math.prod(fan_in)) for vol in filters], axis=-1)
    return {"w": w.reshape(*fan_in, outputs), "b": _values(_field(layer, "biases"), outputs)}


def _values(vol: Any, size: int) -> np.ndarray:
    """A Vol's numbers. JavaScript writes a typed array as an object keyed by index."""
    w = _field(vol, "w")
    if isinstance(w, Mapping):  # Old browsers added its length, its buffer and so on.
        w = {index: value for index, value in w.items() if str(index).isdigit()}
    if not isinstance(w, Mapping | list) or len(w) != size:
        raise DataError(f"expected {size} weights in a Vol, got {w!r:.40}.")
    values = [w.get(str(i)) for i in range(size)] if isinstance(w, Mapping) else w
    if not all(isinstance(value, float | int) and abs(value) < 1e300 for value in values):
        raise DataError("a weight is not a finite number. A net that diverged is saved with nulls.")
    return np.array(values, float)


def _field(saved: Any, key: str) -> Any:
    if not isinstance(saved, Mapping) or key not in saved:
        raise DataError(f"{key!r} is missing. This is not what ConvNetJS's toJSON writes.")
    return saved[key]


def _objects(saved: Any, key: str) -> list[Json]:
    items = _field(saved, key)
    if not isinstance(items, list) or not items:
        raise DataError(f"{key!r} must be a list that is not empty, got {items!r:.40}.")
    return items


def _count(layer: Json, key: str, low: int = 1) -> int:
    value = _field(layer, key)
    count: int = int(value) if isinstance(value, float) and value.is_integer() else value
    check_int(key, count, low)
    return count


def _out_shape(layer: Json) -> tuple[int, ...]:
    return tuple(_count(layer, key) for key in ("out_sy", "out_sx", "out_depth"))
