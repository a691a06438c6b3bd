"""Attention, for one head of one sequence at a time. Its scores never leave the cache.

They are ``(step, query)``, so that a softmax adds up whole vectors.
"""

import math
from collections.abc import Iterator

from jaxnet.backend.cpu.codegen import (
    Index,
    Kernel,
    Span,
    Value,
    Variable,
    View,
    contract,
    copy,
    fill,
)
from jaxnet.backend.cpu.codegen.functions import as_float, exp, places
from jaxnet.layers import Attend

QUERIES = 64
"""How many have their scores worked out together."""


def attend(k: Kernel, layer: Attend, x: View, lengths: View, y: View) -> None:
    for n, head in k.parallel(len(x), layer.heads):
        (queries, keys, values), (out,) = _parts(layer, x[n], head, 3), _parts(layer, y[n], head, 1)
        keys, values = _copied(k, keys), _copied(k, values)
        for rows, weights in _weights(k, layer, queries, keys, lengths[n].load()):
            contract(k, "tq,tc->qc", weights, values, out[rows])


def gradient(k: Kernel, layer: Attend, x: View, lengths: View, dy: View, dx: View) -> None:
    for n, head in k.parallel(len(x), layer.heads):
        given = *_parts(layer, x[n], head, 3), *_parts(layer, dy[n], head, 1)
        queries, keys, values, d_out = (_copied(k, part) for part in given)
        grads = _parts(layer, dx[n], head, 3)
        fill(k, sums := k.scratch(2, *keys.shape))
        for rows, weights in _weights(k, layer, queries, keys, lengths[n].load()):
            contract(k, "tq,qc->tc", weights, d_out[rows], sums[1], add=True)
            contract(k, "tc,qc->tq", values, d_out[rows], changes := k.scratch(*weights.shape))
            _through_softmax(k, weights, changes, keys.shape[1] ** -0.5)
            contract(k, "tq,tc->qc", changes, keys, grads[0][rows])
            contract(k, "tq,qc->tc", changes, queries[rows], sums[0], add=True)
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
    for rows in k.blocks(len(queries), QUERIES):
        contract(k, "tc,qc->tq", keys, queries[rows], scores := k.scratch(len(keys), rows.size))
        for (span,) in k.vectors(rows.size):
            own = places(k, Span(rows.start + span.start + 1, span.size))
            seen = (own < length).select(own, length) if layer.causal else own.like(length)
            _softmax(k, scores[:, span], seen, keys.shape[1] ** -0.5)
        yield rows, scores


def _softmax(k: Kernel, scores: View, seen: Value, scale: float) -> None:
    """Down each column, over its first `seen` rows."""
    most, total = Variable(seen.like(-math.inf)), Variable(seen.like(0))
    for t in k.range(len(scores)):
        score = (seen > as_float(k.index(t))).select(scores[t].load() * scale, -math.inf)
        scores[t].store(score)
        most.value = (score > most.value).select(score, most.value)
    for t in k.range(len(scores)):
        scores[t].store(raised := exp(scores[t].load() - most.value))
        total.value += raised
    share = seen.like(1) / total.value
    for t in k.range(len(scores)):
        scores[t].store(scores[t].load() * share)


def _through_softmax(k: Kernel, weights: View, changes: View, scale: float) -> None:
    """Turns the gradient of the `weights` into that of their scores."""
    for (span,) in k.vectors(weights.shape[1]):
        mean = Variable(k.zeros(span))
        for t in k.range(len(weights)):
            mean.value += weights[t, span].load() * changes[t, span].load()
        for t in k.range(len(weights)):
            centred = changes[t, span].load() - mean.value
            changes[t, span].store(centred * weights[t, span].load() * scale)
