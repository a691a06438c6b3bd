"""A short way to write an ONNX graph."""

from typing import TYPE_CHECKING, Any

import lazy_loader
import numpy as np

if TYPE_CHECKING:
    import onnx as onnx
else:  # It is an extra, so it is missed only when it is used.
    onnx = lazy_loader.load("onnx")

FLOAT, UINT8, INT64, STRING, BOOL, DOUBLE = 1, 2, 7, 8, 9, 11
"""ONNX's numbers for these types."""


class Graph:
    """``g("Add", x, 1.0)`` adds a node, and returns the name of its output.

    An input is such a name, or a constant. Constants that are floats become `float_type`.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.float_type: type = np.float32

    def __call__(self, op: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        output = output or f"{op.lower()}_{len(self.nodes)}"
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.nodes.append(onnx.helper.make_node(op, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        dtype = {"f": self.float_type, "i": np.int64, "U": object}.get(
            array.dtype.kind, array.dtype
        )
        self.constants.append(onnx.numpy_helper.from_array(array.astype(dtype), name))
        return name

    def reshape(self, x: str, *shape: int) -> str:
        """Keeps the batch axis."""
        return self("Reshape", x, [0, *shape])

    def columns(self, x: str, start: int, stop: int) -> str:
        """A run of the last axis."""
        return self("Slice", x, [start], [stop], [-1])

    def concat(self, parts: list[str]) -> str:
        return self("Concat", *parts, axis=-1)
