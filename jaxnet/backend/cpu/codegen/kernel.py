"""A kernel as it is being written: its arrays, its scratch memory and its parallel stages."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from jaxnet.backend.cpu.codegen import team
from jaxnet.backend.cpu.codegen.builder import (
    FLOAT,
    INDEX,
    INT,
    POINTER,
    VOID,
    Builder,
    Index,
    Span,
    Value,
    Variable,
)
from jaxnet.backend.cpu.codegen.machine import Machine, compiled
from jaxnet.backend.cpu.codegen.team import Team
from jaxnet.backend.cpu.codegen.view import View

COST_OF_A_THREAD = 150_000
"""The instructions that make waking one worth while."""

LINE = 16
"""The floats in a cache line. Each piece of scratch memory starts on one."""


class Program(NamedTuple):
    """An object file with a handler, whose last result is so many floats of `scratch` memory."""

    code: bytes
    scratch: int


class Kernel(Builder):
    """All its work stands in `parallel` loops. Their items follow from the shapes alone, and each
    writes to places of its own, so no result depends on the number of threads.

    Attributes:
        inputs: A view of each of the call's arguments.
        outputs: A view of each of its results.
    """

    def __init__(self, machine: Machine, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        team.define_wait(module := ir.Module())
        super().__init__(module, "work", VOID, POINTER)
        self.function.linkage = "internal"
        self.machine, self.lanes, (self._team,) = machine, machine.lanes, self.arguments
        views = [
            View.of(self._buffer(i), array.shape, FLOAT if array.dtype == np.float32 else INT)
            for i, array in enumerate([*inputs, *outputs])
        ]
        self.inputs, self.outputs = views[: len(inputs)], views[len(inputs) :]
        self._memory = self._buffer(len(views))
        self._claimed = team.buffer(self._team, len(views) + 1)
        self._worker = team.count(team.at(self._team, Team.arrived))
        self._own = self.moved(self._memory, self._later("shared"), FLOAT)
        self._own = self.moved(self._own, self._worker * self._later("private"), FLOAT)
        self._stages: list[int] = []
        self._shared = self._private = self._most_private = 0

    def parallel(self, *shape: int, waits: bool = True) -> Iterator[tuple[Index, ...]]:
        """`each`, by all threads. It `waits` for the stages before, unless it needs none of them.

        Each thread starts at its own share, which it may have in its cache, and then helps others.
        """
        first, count, self._private = sum(self._stages), math.prod(shape), 0
        self._stages.append(count)
        if first and waits:
            self.call("wait", VOID, self._team, self.index(first))
        start = self._worker * count // team.read(team.at(self._team, Team.size), INDEX)
        finished = Variable(self.index(0))
        for turn in self.range(count):
            item = (start + turn) % count
            with self.when(team.count(self.moved(self._claimed, first + item, INDEX)) < 1):
                steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
                self.owns_item = True
                yield tuple(item // steps[i] % n if n > 1 else 0 for i, n in enumerate(shape))
                self.owns_item = False
                finished.value += 1
        team.count(team.at(self._team, Team.done), finished.value)

    def parallel_blocks(self, size: int, block: int, waits: bool = True) -> Iterator[Span]:
        for (i,) in self.parallel(math.ceil(size / block), waits=waits):
            yield from self.block(i, size, block)

    def parallel_vectors(self, size: int, block: int, waits: bool = True) -> Iterator[Span]:
        """`parallel_blocks`, a vector at a time."""
        for own in self.parallel_blocks(size, block, waits):
            for span in self.blocks(own.size, self.lanes):
                yield Span(own.start + span.start, span.size)

    def vectors(self, *shape: int) -> Iterator[tuple[Any, ...]]:
        """`each`, with the last axis a vector at a time."""
        for place in self.each(*shape[:-1]):
            for span in self.blocks(shape[-1], self.lanes):
                yield *place, span

    def strips(self, size: int) -> Iterator[list[Span]]:
        """A few neighbouring vectors at a time, whose running sums can overlap in time."""
        for strip in self.blocks(size, 4 * self.lanes):
            yield strip.cut(self.lanes)

    def zeros(self, span: Span) -> Value:
        return self.constant(0, FLOAT, span.size)

    def scratch(self, *shape: int, kind: Any = FLOAT) -> View:
        """Unset memory of this thread's own, for the length of one item."""
        start, self._private = self._private, self._private + _lines(shape)
        self._most_private = max(self._most_private, self._private)
        return View.of(self.moved(self._own, start, FLOAT), shape, kind)

    def shared(self, *shape: int) -> View:
        """Unset memory through which one stage hands results to another."""
        start, self._shared = self._shared, self._shared + _lines(shape)
        return View.of(self.moved(self._memory, start, FLOAT), shape)

    def finish(self, name: str) -> Program:
        self.ir.ret_void()
        threads = min(self.machine.cores, max(self._stages), 1 + self.cost // COST_OF_A_THREAD)
        for label, floats in ("shared", self._shared), ("private", self._most_private):
            self.function.module.globals[label].initializer = INDEX(floats)
        arrays = len(self.inputs), len(self.outputs) + 1
        team.define_handler(self, name, arrays, sum(self._stages), threads)
        scratch = self._shared + threads * self._most_private
        return Program(compiled(self.function.module, self.machine), max(1, scratch))

    def _later(self, label: str) -> Value:
        """A constant that `finish` will set."""
        constant = ir.GlobalVariable(self.function.module, INDEX, label)
        constant.linkage, constant.global_constant = "internal", True
        return team.read(Value(self, constant), INDEX)

    def _buffer(self, number: int) -> Value:
        return team.read(team.buffer(self._team, number))


def _lines(shape: tuple[int, ...]) -> int:
    return math.ceil(math.prod(shape) / LINE) * LINE
