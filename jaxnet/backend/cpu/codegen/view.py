"""Arrays in a kernel's memory, which are indexed, reshaped and transposed as NumPy's are."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numpy.lib.stride_tricks import sliding_window_view

from jaxnet.backend.cpu.codegen.builder import FLOAT, INDEX, INT, Builder, Operand, Span, Value


@dataclass(frozen=True, eq=False)
class View:
    """Floats or integers of 32 bits, from `pointer` on.

    The `layout` is an array with an unused byte for each of them. NumPy works out its strides,
    and checks every index that is known beforehand.
    """

    pointer: Value
    kind: Any
    layout: np.ndarray
    origin: int

    @classmethod
    def of(cls, pointer: Value, shape: tuple[int, ...], kind: Any = FLOAT) -> Self:
        layout = np.empty(shape, np.int8)
        return cls(pointer, kind, layout, layout.ctypes.data)

    @property
    def code(self) -> Builder:
        return self.pointer.code

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self.layout.strides

    @property
    def rows(self) -> Self:
        """With all axes but the last made one."""
        return self.reshape(-1, self.shape[-1])

    def __len__(self) -> int:
        return len(self.layout)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Self:
        """Besides what NumPy takes, an index may be a `Value` or a `Span`."""
        key = list(key) if isinstance(key, tuple) else [key]
        if gap := [axis for axis, part in enumerate(key) if part is ...]:
            key[gap[0] : gap[0] + 1] = [slice(None)] * (self.layout.ndim - len(key) + 1)
        pointer = self.pointer
        for axis, part in enumerate(key):
            start = part.start if isinstance(part, Span) else part
            if isinstance(start, Value):
                pointer, start = self.code.moved(pointer, start * self.strides[axis], self.kind), 0
            key[axis] = slice(start, start + part.size) if isinstance(part, Span) else start
        return replace(self, pointer=pointer, layout=self.layout[*key, ...])

    def reshape(self, *shape: int) -> Self:
        return replace(self, layout=self.layout.reshape(shape, copy=False))

    def transpose(self, *axes: int) -> Self:
        return replace(self, layout=self.layout.transpose(*axes))

    def windows(self, axis: int, size: int, stride: int = 1, dilation: int = 1) -> Self:
        """Splits `axis` in two: where a window stops, and the `size` places that it sees."""
        seen = sliding_window_view(self.layout, (size - 1) * dilation + 1, axis)[..., ::dilation]
        return replace(self, layout=np.moveaxis(seen, -1, axis + 1))[
            *[slice(None)] * axis, ::stride
        ]

    def load(self) -> Value:
        """A view with one axis as a vector, or one with none as a number."""
        code = self.code
        if not self.shape:
            number = self._read(self.kind)
            return Value(code, code.ir.sext(number, INDEX) if self.kind == INT else number)
        width, stride = len(self), self.strides[0]
        if stride == 0 or width == 1:
            return Value(code, self[0]._read(self.kind)).spread(width)
        if 0 < stride <= 4:
            run = Value(code, self._read(ir.VectorType(self.kind, (width - 1) * stride + 1)))
            return run if stride == 1 else run.shuffled([i * stride for i in range(width)])
        vector = ir.VectorType(self.kind, width)(None)
        for i in range(width):
            vector = code.ir.insert_element(vector, self[i]._read(self.kind), INT(i))
        return Value(code, vector)

    def store(self, value: Operand) -> None:
        """The inverse of `load`."""
        code, width = self.code, self.layout.size if self.shape else 0
        given = value if isinstance(value, Value) else code.constant(value, self.kind, width)
        if width > 1 and self.strides != (1,):
            for i in range(width):
                self[i].store(Value(code, code.ir.extract_element(given.ir, INT(i))))
        else:
            code.spend()
            code.ir.store(given.narrowed().ir, self._address(), align=4)

    def add(self, value: Value) -> None:
        self.store(self.load() + value)

    def _read(self, kind: Any) -> Any:
        return self.code.ir.load(self._address(), typ=kind, align=4)

    def _address(self) -> Any:
        assert self.code.owns_item, "memory is touched only inside a parallel loop"
        offset = self.layout.ctypes.data - self.origin
        return (self.code.moved(self.pointer, offset, self.kind) if offset else self.pointer).ir
