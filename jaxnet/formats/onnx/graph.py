"""A short way to write an ONNX graph."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import lazy_loader
import numpy as np

from jaxnet.errors import DefError

if TYPE_CHECKING:
    import onnx as onnx
else:  # It is an extra, so it is missed only when it is used.
    onnx = lazy_loader.load("onnx")


@dataclass(frozen=True)
class Value:
    """A tensor in a `graph`, with enough of an array's methods for simple arithmetic to run on it.

    Only the inputs and outputs of the graph and of its layers know their `shape`.
    """

    graph: Graph
    name: str
    dtype: np.dtype[Any]
    shape: tuple[Any, ...] = ()

    __array_ufunc__ = None  # NumPy then leaves ``array * value`` to us.

    def _operate(self, op: str, *operands: Any) -> Value:
        """Whole numbers beside floats become floats."""
        typed = (
            a if isinstance(a, Value) else np.asarray(a) * self.dtype.type(1) for a in operands
        )
        return self.graph(op, *typed)

    def __add__(self, other: Any) -> Value:
        return self._operate("Add", self, other)

    def __sub__(self, other: Any) -> Value:
        return self._operate("Sub", self, other)

    def __rsub__(self, other: Any) -> Value:
        return self._operate("Sub", other, self)

    def __mul__(self, other: Any) -> Value:
        return self._operate("Mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self.graph("Neg", self)

    def __truediv__(self, other: Any) -> Value:
        return self._operate("Div", self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return self._operate("Div", other, self)

    def __floordiv__(self, other: Any) -> Value:
        """For integers, whose Div would round towards 0."""
        return self._operate("Div", self - self._operate("Mod", self, other), other)

    def __pow__(self, other: Any) -> Value:
        return self._operate("Pow", self, other)

    def __matmul__(self, other: Any) -> Value:
        return self._operate("MatMul", self, other)

    def __gt__(self, other: Any) -> Value:
        return replace(self._operate("Greater", self, other), dtype=np.dtype(bool))

    def __lt__(self, other: Any) -> Value:
        return replace(self._operate("Less", self, other), dtype=np.dtype(bool))

    def __bool__(self) -> bool:
        raise DefError("an ONNX value is not known until the graph runs. Choose with 'Where'.")

    def __getitem__(self, index: tuple[Any, ...]) -> Value:
        """Takes slices with both ends, which may follow an ellipsis."""
        first = -len(index) if index[0] is ... else 0
        cuts = [(s.start, s.stop, i) for i, s in enumerate(index, first) if s not in (..., ALL)]
        return self.graph("Slice", self, *np.transpose(cuts))

    def astype(self, dtype: Any, copy: bool = False) -> Value:
        return self.graph("Cast", self, dtype=dtype, to=type_code(dtype))

    def clip(self, lowest: Any, highest: Any = None) -> Value:
        x = self if lowest is None else self._operate("Max", self, lowest)
        return x if highest is None else x._operate("Min", x, highest)

    def transpose(self, *axes: int) -> Value:
        return self.graph("Transpose", self, perm=axes)

    def mean(self, *axes: int) -> Value:
        """Keeps the `axes`, with size 1."""
        return self.graph("ReduceMean", self, axes=axes)

    def reshape(self, *shape: int) -> Value:
        """Keeps the batch axis, and any whose size is given as 0."""
        return self.graph("Reshape", self, [0, *shape])


ALL = slice(None)

Weights = dict[str, np.ndarray]
"""A layer's params and state."""


def type_code(dtype: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """``g("Pow", x, 2.0)`` adds a node, and returns its output, by default of the type of `x`.

    An input is a `Value`, a constant, or None if left out. Float constants take that type too.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(
        self, op: str, *inputs: Any, name: str = "", dtype: Any = None, **attributes: Any
    ) -> Value:
        types = [given.dtype for given in inputs if isinstance(given, Value)]
        dtype = dtype or next(iter(types[1:] if op == "Where" else types), np.float32)
        output = Value(self, name or f"{op.lower()}_{len(self.nodes)}", np.dtype(dtype))
        names = [v.name if isinstance(v, Value) else self._constant(v, dtype) for v in inputs]
        self.nodes.append(onnx.helper.make_node(op, names, [output.name], name, **attributes))
        return output

    def _constant(self, value: Any, floats: Any) -> str:
        if value is None:
            return ""
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        dtype = {"f": floats, "i": np.int64, "U": object}.get(array.dtype.kind, array.dtype)
        self.constants.append(onnx.numpy_helper.from_array(array.astype(dtype), name))
        return name

    def concat(self, parts: list[Value]) -> Value:
        return self("Concat", *parts, axis=-1)

    def checked(self, index: Value, count: Any, rule: str) -> Value:
        """`index`. Unless it is from 0 to ``count - 1``, the runtime fails and names the `rule`."""
        valid = self("Range", 0, count, 1, dtype=np.int64)
        unwrapped = self("Where", index < 0, count, index)
        return self("Gather", valid, unwrapped, name=f"{rule} ({len(self.nodes)})")
