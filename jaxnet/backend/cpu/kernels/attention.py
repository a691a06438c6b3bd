"""Attention, for one head of one sequence at a time. Its scores never leave the cache."""

import math
from collections.abc import Iterator

from jaxnet.backend.cpu.codegen import Index, Kernel, Span, Value, View, contract, copy, fill
from jaxnet.backend.cpu.codegen.functions import as_float, exp, places, row_max, row_sum
from jaxnet.layers import Attend

QUERIES = 48
"""How many have their scores worked out together."""


def attend(k: Kernel, layer: Attend, x: View, lengths: View, y: View) -> None:
    for n, head in k.parallel(len(x), layer.heads):
        (queries, keys, values), (out,) = _parts(layer, x[n], head, 3), _parts(layer, y[n], head, 1)
        values = _copied(k, values)
        for rows, weights in _weights(k, layer, queries, keys, lengths[n].load()):
            contract(k, "qt,tc->qc", weights, values, out[rows])


def gradient(k: Kernel, layer: Attend, x: View, lengths: View, dy: View, dx: View) -> None:
    for n, head in k.parallel(len(x), layer.heads):
        queries, keys, values = _parts(layer, x[n], head, 3)
        (d_out,), grads = _parts(layer, dy[n], head, 1), _parts(layer, dx[n], head, 3)
        queries, keys, d_out = (_copied(k, part) for part in (queries, keys, d_out))
        turned = _copied(k, values.transpose())
        fill(k, sums := k.scratch(2, *keys.shape))
        for rows, weights in _weights(k, layer, queries, keys, lengths[n].load()):
            contract(k, "qt,qc->tc", weights, d_out[rows], sums[1], add=True)
            contract(k, "qc,ct->qt", d_out[rows], turned, changes := k.scratch(*weights.shape))
            for i in k.range(rows.size):
                _through_softmax(k, weights[i], changes[i], keys.shape[1] ** -0.5)
            contract(k, "qt,tc->qc", changes, keys, grads[0][rows])
            contract(k, "qt,qc->tc", changes, queries[rows], sums[0], add=True)
        copy(k, grads[1], sums[0])
        copy(k, grads[2], sums[1])


def _parts(layer: Attend, x: View, head: Index, count: int) -> list[View]:
    """One head's share of each of `count` arrays that lie side by side."""
    return [x.reshape(len(x), count, layer.heads, -1)[:, i, head] for i in range(count)]


def _copied(k: Kernel, view: View) -> View:
    copy(k, own := k.scratch(*view.shape), view)
    return own


def _weights(
    k: Kernel, layer: Attend, queries: View, keys: View, length: Value
) -> Iterator[tuple[Span, View]]:
    """Some queries, and the share that they give each step."""
    turned, steps = _copied(k, keys.transpose()), len(keys)
    for rows in k.blocks(steps, math.ceil(steps / math.ceil(steps / QUERIES))):
        contract(k, "qc,ct->qt", queries[rows], turned, scores := k.scratch(rows.size, steps))
        for i in k.range(rows.size):
            own = as_float(k.index(rows.start + i + 1))
            seen = (own < length).select(own, length) if layer.causal else length
            _softmax(k, scores[i], seen, keys.shape[1] ** -0.5)
        yield rows, scores


def _softmax(k: Kernel, row: View, seen: Value, scale: float) -> None:
    def score(span: Span) -> Value:
        return (places(k, span) < seen).select(row[span].load() * scale, -math.inf)

    def raised(span: Span) -> Value:
        row[span].store(value := exp(score(span) - most))
        return value

    most = row_max(k, len(row), score)
    share = most.like(1) / row_sum(k, len(row), raised)
    for (span,) in k.vectors(len(row)):
        row[span].store(row[span].load() * share)


def _through_softmax(k: Kernel, weights: View, changes: View, scale: float) -> None:
    """Turns the gradient of a row of `weights` into that of its scores."""
    mean = row_sum(k, len(weights), lambda span: weights[span].load() * changes[span].load())
    for (span,) in k.vectors(len(weights)):
        changes[span].store((changes[span].load() - mean) * weights[span].load() * scale)
