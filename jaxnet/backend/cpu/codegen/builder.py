"""Numbers, vectors and control flow, whose operators emit LLVM's instructions."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

FLOAT, INT, INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)
BYTE, POINTER, VOID = ir.IntType(8), ir.PointerType(), ir.VoidType()


@dataclass(frozen=True, eq=False)
class Value:
    """A number or a vector, known when the code runs. A number combines with any vector."""

    code: Builder
    ir: Any

    @property
    def width(self) -> int:
        """The number of lanes, or 0 for a number."""
        return getattr(self.ir.type, "count", 0)

    @property
    def kind(self) -> Any:
        return getattr(self.ir.type, "element", self.ir.type)

    def like(self, other: Operand) -> Value:
        """`other`, with as many lanes as this has."""
        if not isinstance(other, Value):
            return self.code.constant(other, self.kind, self.width)
        return other if other.width or not self.width else other.spread(self.width)

    def spread(self, width: int) -> Value:
        """This number in each lane."""
        one = self.code.ir.insert_element(ir.VectorType(self.kind, 1)(None), self.ir, INT(0))
        return Value(self.code, one).shuffled([0] * width)

    def sqrt(self) -> Value:
        self.code.cost += 10 * self.code.turns
        return self.code.call(f"llvm.sqrt.v{self.width}f32", self.ir.type, self)

    def rsqrt(self) -> Value:
        return self.like(1) / self.sqrt()

    def narrowed(self) -> Value:
        """An index in 32 bits, as integers in arrays and vectors are."""
        return Value(self.code, self.code.ir.trunc(self.ir, INT)) if self.kind == INDEX else self

    def shuffled(self, lanes: list[int], other: Value | None = None) -> Value:
        """Some `lanes` of this vector followed by the `other`."""
        order = ir.VectorType(INT, len(lanes))(lanes if any(lanes) else None)
        return Value(self.code, self.code.ir.shuffle_vector(self.ir, (other or self).ir, order))

    def select(self, if_true: Value, if_false: Operand) -> Value:
        chosen = self.code.ir.select(self.ir, if_true.ir, if_true.like(if_false).ir)
        return Value(self.code, chosen)

    def compare(self, relation: str, other: Operand, *, if_nan: bool = False) -> Value:
        floats = self.code.ir.fcmp_unordered if if_nan else self.code.ir.fcmp_ordered
        emit = floats if self.kind == FLOAT else self.code.ir.icmp_signed
        return Value(self.code, emit(relation, self.ir, self.like(other).ir))

    def _with(self, operation: str, other: Operand) -> Value:
        right = self.like(other)
        left, builder = right.like(self), self.code.ir
        self.code.spend()
        if self.kind == FLOAT:  # "contract" lets a product and a sum become one instruction.
            emit = functools.partial(getattr(builder, f"f{operation}"), flags=["contract"])
        else:
            emit = getattr(builder, {"div": "udiv", "rem": "urem"}.get(operation, operation))
            emit = functools.partial(emit, flags=["nsw"] * (operation in ("add", "sub", "mul")))
        return Value(self.code, emit(left.ir, right.ir))

    def __add__(self, other: Operand) -> Value:
        return self._with("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._with("sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self._with("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self._with("div", other)

    def __mod__(self, other: Operand) -> Value:
        return self._with("rem", other)

    def __and__(self, other: Operand) -> Value:
        return self._with("and_", other)

    def __invert__(self) -> Value:
        return Value(self.code, self.code.ir.not_(self.ir))

    def __lt__(self, other: Operand) -> Value:
        return self.compare("<", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare(">", other)

    __radd__, __rmul__, __floordiv__ = __add__, __mul__, __truediv__


Operand = Value | float
Index = Value | int


@dataclass(frozen=True)
class Span:
    """A slice whose `size` is known beforehand, wherever it starts."""

    start: Index
    size: int

    def cut(self, size: int) -> list[Span]:
        return [Span(self.start + i, min(size, self.size - i)) for i in range(0, self.size, size)]


class Variable:
    """A value that loops and branches may change. It lives in a register."""

    def __init__(self, start: Value) -> None:
        self._code, self._type = start.code, start.ir.type
        with self._code.ir.goto_entry_block():
            self._slot = self._code.ir.alloca(self._type)
        self.value = start

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.ir.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._code.ir.store(new.ir, self._slot)


class Builder:
    """Writes one function. ``for i in code.range(n)`` runs its body once, and emits a loop.

    Attributes:
        cost: About how many instructions a call will run.
        turns: How often it will run the one that is written next.
        owns_item: Whether arrays may be touched here. Elsewhere, a late thread could outlive them.
    """

    def __init__(self, module: ir.Module, name: str, returns: Any, *takes: Any) -> None:
        self.function = ir.Function(module, ir.FunctionType(returns, takes), name)
        self.ir = ir.IRBuilder(self.function.append_basic_block())
        self.ir.branch(body := self.function.append_basic_block())
        self.ir.position_at_end(body)
        self.arguments = [Value(self, argument) for argument in self.function.args]
        self.cost, self.turns, self.owns_item = 0, 1, False

    def spend(self) -> None:
        self.cost += self.turns

    def constant(self, number: float, kind: Any = FLOAT, width: int = 0) -> Value:
        scalar = kind(float(number) if kind == FLOAT else number)
        return Value(self, scalar).spread(width) if width else Value(self, scalar)

    def fetched(self, number: float) -> Value:
        """A float that is read where it is used. LLVM would hold a constant in a register
        throughout, even across a loop that needs them all."""
        module, name = self.function.module, f"float {number}"
        if name not in module.globals:
            cell = ir.GlobalVariable(module, FLOAT, name)
            cell.linkage, cell.initializer = "internal", FLOAT(float(number))
        return Value(self, self.ir.load(module.globals[name]))

    def index(self, i: Index) -> Value:
        return i if isinstance(i, Value) else self.constant(i, INDEX)

    def call(self, name: str, returns: Any, *arguments: Value) -> Value:
        """Calls a function of this module, of the C library or of LLVM."""
        module = self.function.module
        kind = ir.FunctionType(returns, [argument.ir.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return Value(self, self.ir.call(function, [argument.ir for argument in arguments]))

    def moved(self, pointer: Value, by: Index, kind: Any = BYTE) -> Value:
        return Value(self, self.ir.gep(pointer.ir, [self.index(by).ir], source_etype=kind))

    def range(self, count: int, until: Index | None = None) -> Iterator[Index]:
        """0, 1, ... below `count`, and below `until` if that is less."""
        if isinstance(until, int):
            count, until = min(count, until), None
        if count <= 1 and until is None:
            yield from range(count)
            return
        stop = self.index(count) if until is None else (until < count).select(until, count)
        i = Variable(self.index(0))
        self.turns *= count
        with self.when(stop > 0):
            self.ir.branch(body := self.function.append_basic_block())
            self.ir.position_at_end(body)
            yield i.value
            i.value += 1
            self.ir.cbranch((i.value < stop).ir, body, after := self.function.append_basic_block())
            self.ir.position_at_end(after)
        self.turns //= count or 1

    def each(self, *shape: int) -> Iterator[tuple[Index, ...]]:
        """Every index of an array of that `shape`."""
        if not shape:
            yield ()
            return
        for i in self.range(shape[0]):
            for rest in self.each(*shape[1:]):
                yield i, *rest

    def blocks(self, size: int, block: int) -> Iterator[Span]:
        """The whole blocks, in a loop, and then what is left."""
        for i in self.range(size // block):
            yield Span(i * block, block)
        if size % block:
            yield Span(size - size % block, size % block)

    def block(self, number: Index, size: int, block: int) -> Iterator[Span]:
        """Just one of the `blocks`, with code for either size that it may have."""
        if size >= block:
            with self.when(not size % block or number < size // block):
                yield Span(number * block, block)
        if size % block:
            with self.when(number > size // block - 1):
                yield Span(size - size % block, size % block)

    def share(self, part: Index, parts: int, count: int) -> Iterator[Index]:
        """One of so many even `parts` of ``range(count)``."""
        start, stop = part * count // parts, (part + 1) * count // parts
        for i in self.range(-(-count // parts), stop - start if count % parts else None):
            yield start + i

    @contextlib.contextmanager
    def when(self, condition: Value | bool) -> Iterator[None]:
        if condition is True:
            yield
            return
        then, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.ir.cbranch(condition.ir if condition else ir.IntType(1)(0), then, after)
        self.ir.position_at_end(then)
        yield
        if not self.ir.block.is_terminated:
            self.ir.branch(after)
        self.ir.position_at_end(after)

    def within(self, i: Value, length: int) -> Value:
        return (i > -1) & (i < length)
