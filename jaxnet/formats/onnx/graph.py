"""A short way to write an ONNX graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import lazy_loader
import numpy as np

if TYPE_CHECKING:
    import onnx as onnx
else:  # It is an extra, so it is missed only when it is used.
    onnx = lazy_loader.load("onnx")


@dataclass(frozen=True)
class Value:
    """A tensor in a `graph`. It has enough of an array's methods for `Inputs.apply` to run on it.

    Only a graph's own input knows its `shape`.
    """

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]
    shape: tuple[Any, ...] = ()

    def __add__(self, other: Any) -> "Value":
        return self.graph("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph("Sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return self.graph("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph("Div", self, other)

    def __matmul__(self, other: Any) -> "Value":
        return self.graph("MatMul", self, other)

    def __getitem__(self, index: tuple[Any, ...]) -> "Value":
        """Takes slices with both ends, which may follow an ellipsis."""
        first = -len(index) if index[0] is ... else 0
        cuts = [(s.start, s.stop, i) for i, s in enumerate(index, first) if s not in (..., ALL)]
        return self.graph("Slice", self, *np.transpose(cuts))

    def astype(self, dtype: Any, copy: bool = False) -> "Value":
        return self.graph("Cast", self, dtype=dtype, to=type_code(dtype))

    def clip(self, lowest: float) -> "Value":
        return self.graph("Max", self, lowest)

    def reshape(self, *shape: int) -> "Value":
        """Keeps the batch axis."""
        return self.graph("Reshape", self, [0, *shape])


ALL = slice(None)


def type_code(dtype: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """``g("Pow", x, 2.0)`` adds a node, and returns its output, by default of the type of `x`.

    An input is a `Value`, or a constant. Constants that are floats take that type too.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(
        self, op: str, *inputs: Any, name: str = "", dtype: Any = None, **attributes: Any
    ) -> Value:
        dtype = dtype or next(given.dtype for given in inputs if isinstance(given, Value))
        output = Value(self, name or f"{op.lower()}_{len(self.nodes)}", np.dtype(dtype))
        names = [v.name if isinstance(v, Value) else self._constant(v, dtype) for v in inputs]
        self.nodes.append(onnx.helper.make_node(op, names, [output.name], **attributes))
        return output

    def _constant(self, value: Any, floats: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        dtype = {"f": floats, "i": np.int64, "U": object}.get(array.dtype.kind, array.dtype)
        self.constants.append(onnx.numpy_helper.from_array(array.astype(dtype), name))
        return name

    def concat(self, parts: list[Value]) -> Value:
        return self("Concat", *parts, axis=-1)
