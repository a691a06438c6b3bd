"""Layers that take each row, or each value, by itself: layernorm and gelu."""

import math
from collections.abc import Callable

from jaxnet.backend.cpu.codegen import Kernel, Span, Value, View, fill
from jaxnet.backend.cpu.codegen.functions import normal, row_sum
from jaxnet.backend.cpu.kernels.ending import BLOCK, add_parts, parts_of


def layernorm(k: Kernel, x: View, scale: View, bias: View, eps: float, y: View) -> None:
    for rows in k.parallel_blocks(len(x), _block(x)):
        for i in k.range(rows.size):
            standard, _ = _standardized(k, x[rows][i], eps)
            for (span,) in k.vectors(len(scale)):
                y[rows][i, span].store(standard(span) * scale[span].load() + bias[span].load())


def layernorm_gradients(
    k: Kernel, x: View, scale: View, eps: float, dy: View, grads: dict[str, View]
) -> None:
    depth, count = len(scale), math.ceil(len(x) / _block(x))
    parts = {
        name: parts_of(k, grads.get(name) or k.shared(depth), count) for name in ("scale", "b")
    }
    for (part,) in k.parallel(count):
        fill(k, d_scale := parts["scale"][part])
        fill(k, d_bias := parts["b"][part])
        for i in k.share(part, count, len(x)):
            standard, inverse = _standardized(k, x[i], eps)
            for (span,) in k.vectors(depth):
                d_scale[span].add(dy[i, span].load() * standard(span))
                d_bias[span].add(dy[i, span].load())
            if "x" in grads:
                _through_statistics(k, standard, inverse, dy[i], scale, grads["x"][i])
    for name, own in parts.items():
        add_parts(k, own, grads.get(name))


def _block(x: View) -> int:
    return max(1, BLOCK // x.shape[1])


def _standardized(k: Kernel, row: View, eps: float) -> tuple[Callable[[Span], Value], Value]:
    """A `row` with mean 0 and variance 1, a vector at a time; and the factor that it took."""

    def square(span: Span) -> Value:
        centred = row[span].load() - mean
        return centred * centred

    mean = row_sum(k, len(row), lambda span: row[span].load()) / len(row)
    inverse = (row_sum(k, len(row), square) / len(row) + eps).spread(k.lanes).rsqrt()
    return lambda span: (row[span].load() - mean) * inverse.shuffled([0] * span.size), inverse


def _through_statistics(
    k: Kernel, standard: Callable[[Span], Value], inverse: Value, dy: View, scale: View, dx: View
) -> None:
    def scaled(span: Span) -> Value:
        return dy[span].load() * scale[span].load()

    mean = row_sum(k, len(dy), scaled) / len(dy)
    slope = row_sum(k, len(dy), lambda span: scaled(span) * standard(span)) / len(dy)
    for (span,) in k.vectors(len(dy)):
        centred = scaled(span) - mean - standard(span) * slope
        dx[span].store(centred * inverse.shuffled([0] * span.size))


def gelu(k: Kernel, x: View, y: View) -> None:
    for span in k.parallel_vectors(len(x), BLOCK):
        y[span].store(x[span].load() * normal(x[span].load())[0])


def gelu_gradient(k: Kernel, x: View, dy: View, dx: View) -> None:
    for span in k.parallel_vectors(len(x), BLOCK):
        below, density = normal(value := x[span].load())
        dx[span].store(dy[span].load() * (below + value * density))
