"""From a model to what ConvNetJS's `fromJSON` reads."""

import json
import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jaxnet import storage
from jaxnet.data import Numbers
from jaxnet.errors import DefError, located
from jaxnet.formats.convnetjs.fields import FIELDS
from jaxnet.layers import (
    TRAINING_FIELDS,
    Conv,
    Dense,
    Dropout,
    Layer,
    Linear,
    Loss,
    Shape,
    Weighted,
    Window,
    is_built_in,
    unknown_fields,
    volume,
)
from jaxnet.model import Ensemble, Model, model_of
from jaxnet.net.graph import Node

Json = dict[str, Any]

FOLDED = ("num_neurons", "num_classes", "filters", "bias", "pad", "scale", "label_smoothing")
"""Fields that go into the file's sizes and weights, or that only training needs."""


def to_json(model: Model) -> Json:
    """A dict for `Net.fromJSON`, or for an ensemble `MagicNet.fromJSON`.

    Standardization is folded into the weights. Pixel scaling is not, so give ConvNetJS scaled
    pixels. Raises `DefError`, naming the layer, for a net that ConvNetJS cannot express.
    """
    model = model_of(model)
    if not isinstance(model.inputs, Numbers):
        raise DefError(f"ConvNetJS takes numbers, not {model.inputs.kind} inputs. Export to ONNX.")
    if isinstance(model, Ensemble):
        if len(set(model.shares)) > 1:
            raise DefError("ConvNetJS gives every member of an ensemble the same share.")
        return {"nets": [to_json(member) for member in model.members]}
    for previous, node in zip(model.net.nodes, model.net.nodes[1:], strict=False):
        with located(f"ConvNetJS cannot express {node.name!r}"):
            _check(node, previous)
    return {"layers": [stage.to_json() for stage in _Chain(model).stages]}


def save(model: Model, path: storage.FilePath) -> None:
    """Writes `to_json` to a file, atomically."""
    storage.check_replaceable(path, None, b'"layer_type"')
    storage.write_atomically(path, json.dumps(to_json(model), separators=(",", ":")).encode())


def _check(node: Node, previous: Node) -> None:
    layer = node.layer
    if layer.type not in (*FIELDS, Linear.type) or not is_built_in(type(layer)):
        raise DefError(f"it has no {layer.type} layer.")
    if unknown := unknown_fields(layer, (*FIELDS.get(layer.type, ()), *FOLDED, *TRAINING_FIELDS)):
        raise DefError(f"its {layer.type} layer has no {unknown[0]}.")
    if node.inputs != (previous.name,):
        raise DefError("its layers take their input from the previous layer alone.")
    if isinstance(layer, Window) and len({s.before for s in layer.slides(node.in_shape)}) > 1:
        raise DefError("it pads the top and the left alike.")


@dataclass
class _Stage:
    """One layer of the file. ``w`` is ``(positions, in_depth, outputs)``."""

    layer: Layer
    in_shape: Shape
    w: Any = None
    b: Any = None

    def to_json(self) -> Json:
        layer, size = self.layer, math.prod(self.in_shape)
        sy, sx, depth = volume(layer.out_shape(self.in_shape))
        saved: Json = {"layer_type": layer.type, "out_sx": sx, "out_sy": sy, "out_depth": depth}
        saved |= {key: getattr(layer, key) for key in FIELDS[layer.type]}
        if isinstance(layer, Window):
            saved |= {"in_depth": self.in_shape[-1], "pad": layer.slides(self.in_shape)[0].before}
        if isinstance(layer, Dense | Loss):
            saved["num_inputs"] = size
        if isinstance(layer, Weighted):
            shape = layer.weight_shape(self.in_shape)[:-1]
            saved["filters"] = [_vol(shape, w) for w in np.moveaxis(self.w, -1, 0)]
            saved["biases"] = _vol(self.b.shape, self.b)
        return saved


def _vol(shape: Shape, values: np.ndarray) -> Json:
    sy, sx, depth = volume(shape)
    return {"sx": sx, "sy": sy, "depth": depth, "w": values.ravel().tolist()}


class _Chain:
    """A model's layers, with the scalings that ConvNetJS lacks folded into their weights.

    After each stage, our values are ``theirs * gain + shift``, channel by channel.
    """

    def __init__(self, model: Model) -> None:
        first, *body, last = model.net.nodes
        x, y = cast(Numbers, model.inputs).standard, model.task.standard
        self.stages = [_Stage(first.layer, first.in_shape)]
        self.gain, self.shift = np.ones(1), np.zeros(1)
        if x:
            self.gain, self.shift = 1 / x.std, -x.mean / x.std
        for node in body:
            self.add(node, model.params.get(node.name, {}))
        self.settle(last.in_shape)
        if y:
            self.gain, self.shift = y.std, y.mean
            self.settle(last.out_shape)
        self.stages.append(_Stage(last.layer, last.in_shape))

    def add(self, node: Node, params: dict[str, Any]) -> None:
        layer, shape = node.layer, node.in_shape
        if isinstance(layer, Dropout):  # ConvNetJS multiplies by drop_prob when it predicts.
            self.gain = self.gain * layer.scale / (layer.drop_prob or 1)
            self.shift = self.shift * layer.scale
            self.stages += [_Stage(layer, shape)] if layer.drop_prob else []
        elif isinstance(layer, Weighted):
            if isinstance(layer, Conv) and layer.pad and self.shift.any():
                self.settle(shape)  # The zeros of the padding must not be shifted.
            w = np.array(params["w"], float).reshape(-1, shape[-1], node.out_shape[-1])
            b = np.array(params.get("b", 0), float) + (w * self.shift[:, None]).sum(axis=(0, 1))
            self.stages.append(_Stage(layer, shape, w * self.gain[:, None], b))
            self.gain, self.shift = np.ones(1), np.zeros(1)
        elif not isinstance(layer, Linear):
            scales_along = layer.type in ("relu", "pool", "maxout") and len(self.gain) == 1
            if self.shift.any() or not scales_along:
                self.settle(shape)
            self.stages.append(_Stage(layer, shape))

    def settle(self, shape: Shape) -> None:
        """Makes their values ours: in the last fc layer, or else in a new layer."""
        if (self.gain == 1).all() and not self.shift.any():
            return
        if not isinstance(self.stages[-1].layer, Dense):
            depth = shape[-1]
            identity = Dense(depth) if len(shape) == 1 else Conv(sx=1, filters=depth)
            self.stages.append(_Stage(identity, shape, np.eye(depth)[None], np.zeros(depth)))
        last = self.stages[-1]
        last.w, last.b = last.w * self.gain, last.b * self.gain + self.shift
        self.gain, self.shift = np.ones(1), np.zeros(1)
