"""Batch normalization while training, on ``(batch, positions, depth)``."""

import math
from collections.abc import Callable, Iterator

from jaxnet.backend.cpu.codegen import Index, Kernel, Span, Value, Variable, View, total
from jaxnet.backend.cpu.kernels.bands import ITEMS
from jaxnet.backend.cpu.kernels.ending import BLOCK, Ending

Place = tuple[Index, Index, Span]


def normalize(k: Kernel, arrays: dict[str, View], eps: float, ending: Ending) -> None:
    x, shares = arrays["x"], arrays["shares"]

    def average(value: Callable[[Place], Value], to: View, otherwise: View) -> None:
        def term(place: Place) -> list[Value]:
            share = shares[place[0]].load()
            return [(share > 0).select(value(place) * share, 0)]

        sums = _sums(k, x, 1, term)
        for _ in k.parallel(1):
            rest = arrays["rest"].load()
            for (span,) in k.vectors(len(to)):
                to[span].store(sums[0, span].load() + otherwise[span].load() * rest)

    def square(place: Place) -> Value:
        centred = x[place].load() - arrays["mean"][place[2]].load()
        return centred * centred

    average(lambda place: x[place].load(), arrays["mean"], arrays["old_mean"])
    average(square, arrays["var"], arrays["old_var"])
    for _, spans, places in _parts(k, x):
        means = [arrays["mean"][span].load() for span in spans]
        factors = [_factor(arrays, eps, span) for span in spans]
        for place in places:
            for span, mean, factor in zip(spans, means, factors, strict=True):
                z = (x[*place, span].load() - mean) * factor
                arrays["y"][*place, span].store(ending(z, span))


def gradients(
    k: Kernel, arrays: dict[str, View], dy: View, eps: float, ending: Ending, grads: dict[str, View]
) -> None:
    x, factors = arrays["x"], k.shared(*arrays["b"].shape)
    for _ in k.parallel(1):
        for (span,) in k.vectors(len(factors)):
            factors[span].store(_factor(arrays, eps, span))

    def passed_and_centred(place: Place) -> tuple[Value, Value]:
        """Working the relu's input out again is quicker than fetching its output."""
        span, passed = place[2], dy[place].load()
        centred = x[place].load() - arrays["mean"][span].load()
        if ending.relu:
            z = centred * factors[span].load() + arrays["b"][span].load()
            passed = (z > 0).select(passed, 0)
        return passed, centred

    def terms(place: Place) -> list[Value]:
        passed, centred = passed_and_centred(place)
        return [passed, passed * centred]

    sums = _sums(k, x, 2, terms)
    for _ in k.parallel(1):
        for (span,) in k.vectors(x.shape[-1]):
            if "b" in grads:
                grads["b"][span].store(sums[0, span].load())
            if "scale" in grads:
                inverse = _inverse_deviation(arrays, eps, span)
                grads["scale"][span].store(sums[1, span].load() * inverse)
    for _, spans, places in _parts(k, x) if "x" in grads else ():
        inverses = [_inverse_deviation(arrays, eps, span) for span in spans]
        for place in places:
            share = arrays["shares"][place[0]].load()
            for span, inverse in zip(spans, inverses, strict=True):
                passed, centred = passed_and_centred((*place, span))
                slope = sums[1, span].load() * (inverse * inverse)
                through_statistics = (sums[0, span].load() + centred * slope) * share
                grads["x"][*place, span].store((passed - through_statistics) * factors[span].load())


def _inverse_deviation(arrays: dict[str, View], eps: float, span: Span) -> Value:
    return (arrays["var"][span].load() + eps).rsqrt()


def _factor(arrays: dict[str, View], eps: float, span: Span) -> Value:
    return _inverse_deviation(arrays, eps, span) * arrays["scale"][span].load()


def _count(x: View) -> int:
    return min(len(x), 4 * ITEMS, math.ceil(x.layout.size / BLOCK))


def _parts(k: Kernel, x: View) -> Iterator[tuple[Index, list[Span], Iterator[tuple[Index, Index]]]]:
    """In parallel: a part of the batch, some vectors of channels, and the places in that part."""
    for (part,) in k.parallel(_count(x)):
        for spans in k.strips(x.shape[-1]):
            images = k.share(part, _count(x), len(x))
            yield part, spans, ((n, i) for n in images for i in k.range(x.shape[1]))


def _sums(k: Kernel, x: View, count: int, terms: Callable[[Place], list[Value]]) -> View:
    """``(count, depth)``: each of the `terms`, summed over the batch and the positions."""
    parts, sums = k.shared(_count(x), count, x.shape[-1]), k.shared(count, x.shape[-1])
    for part, spans, places in _parts(k, x):
        totals = [[Variable(k.zeros(span)) for _ in range(count)] for span in spans]
        for place in places:
            for span, own in zip(spans, totals, strict=True):
                for so_far, term in zip(own, terms((*place, span)), strict=True):
                    so_far.value += term
        for span, own in zip(spans, totals, strict=True):
            for i, so_far in enumerate(own):
                parts[part, i, span].store(so_far.value)
    for _ in k.parallel(1):
        total(k, sums, parts)
    return sums
