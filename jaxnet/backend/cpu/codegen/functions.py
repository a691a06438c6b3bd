"""Functions of each lane of a vector, to about 1e-7; and the sum of a row of vectors."""

import math
from collections.abc import Callable

from llvmlite import ir

from jaxnet.backend.cpu.codegen.builder import FLOAT, INT, Span, Value, Variable
from jaxnet.backend.cpu.codegen.kernel import Kernel

ROUNDER = 1.5 * 2**23 + 127
"""Adding it rounds to a whole number, whose lowest bits are then a float's exponent."""

LOG_2 = 0.693359375, -2.12194440e-4
"""In two parts, so that multiples of the first are exact."""


def polynomial(x: Value, *coefficients: float) -> Value:
    """The highest power comes first."""
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def exp(x: Value) -> Value:
    """``2 ** n * exp(r)``, with a small `r`. It is 0 below -87, and stops growing at 87."""
    is_tiny, builder = x < -87, x.code.ir
    x = is_tiny.select(x.like(0), (x > 87).select(x.like(87), x))
    rounded = x * math.log2(math.e) + ROUNDER
    n = rounded - ROUNDER
    bits = builder.bitcast(rounded.ir, ir.VectorType(INT, x.width))
    power = builder.bitcast(builder.shl(bits, x.code.constant(23, INT, x.width).ir), x.ir.type)
    series = polynomial(
        x - n * LOG_2[0] - n * LOG_2[1], *(1 / math.factorial(6 - i) for i in range(7))
    )
    return is_tiny.select(x.like(0), series * Value(x.code, power))


def sigmoid(x: Value) -> Value:
    return x.like(1) / (exp(x * -1) + 1)


def tanh(x: Value) -> Value:
    """Near 0, its series keeps the digits that the subtraction loses."""
    square = x * x
    return (square < 0.01).select(x * polynomial(square, 2 / 15, -1 / 3, 1), sigmoid(x * 2) * 2 - 1)


def normal(x: Value) -> tuple[Value, Value]:
    """The normal distribution's probability below `x`, by Abramowitz and Stegun's 26.2.17, and
    its density."""
    density = exp(x * x * -0.5) * (2 * math.pi) ** -0.5
    t = x.like(1) / ((x < 0).select(x * -1, x) * 0.2316419 + 1)
    terms = 1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530
    tail = density * t * polynomial(t, *terms)
    return (x < 0).select(tail, 1 - tail), density


def row_sum(k: Kernel, size: int, term: Callable[[Span], Value]) -> Value:
    """A number: the sum of the `term` for each vector of a row."""
    so_far = Variable(k.constant(0, FLOAT, k.lanes))
    for span in k.blocks(size, k.lanes):
        value = term(span)
        so_far.value += value.shuffled([min(i, span.size) for i in range(k.lanes)], value.like(0))
    total = so_far.value
    while half := total.width // 2:
        total = total.shuffled([*range(half)]) + total.shuffled([*range(half, 2 * half)])
    return Value(k, k.ir.extract_element(total.ir, INT(0)))


def places(k: Kernel, span: Span) -> Value:
    """The index of each lane of a `span`, as floats."""
    lanes = Value(k, ir.VectorType(FLOAT, span.size)([float(i) for i in range(span.size)]))
    return lanes + as_float(k.index(span.start))


def as_float(index: Value) -> Value:
    return Value(index.code, index.code.ir.sitofp(index.ir, FLOAT))
