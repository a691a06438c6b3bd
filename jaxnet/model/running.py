"""Runs a model over any number of rows, a block at a time: to predict, and to score."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxnet.backend import Compiled, block_rows, bucket, cpu, in_threads, on_padded, slices
from jaxnet.data import Dataset, Inputs, Scores, Sequences, sources
from jaxnet.data.checks import is_finite
from jaxnet.errors import DataError, DefError, check_int
from jaxnet.layers import Padded, resized, unpadded
from jaxnet.model.scores import LOWER_IS_BETTER, main_score
from jaxnet.net import Net, Params, State

if TYPE_CHECKING:
    import pandas as pd

    from jaxnet.model.model import Model

IMPORTANCE_ROWS = 2048
STEPS = 1024
"""The most in one call, for sequences that are sorted by length."""


Block = Callable[[Any], np.ndarray]


def run(method: Compiled, net: Net, inputs: Inputs, params: Params, state: State, x: Any) -> Any:
    """What `method` makes of checked examples, in calls of a few sizes."""
    if isinstance(x, Padded) and len(net.out_shape) == 1 and net.takes_any_length:
        return _by_length(
            functools.partial(method, net, inputs.scaling, params, state), net, inputs, x
        )
    if len(x) > (size := min(bucket(len(x)), net.block_rows)):
        parts = [run(method, net, inputs, params, state, x[rows]) for rows in slices(len(x), size)]
        return np.concatenate(parts)
    fixed, some = (net, inputs.scaling, params, state), inputs.crop(x)
    if len(x) == 1 and not isinstance(inputs, Sequences):
        return cpu.on_one_row(method, *fixed, inputs.cast(some))
    return trimmed(net, on_padded(lambda rows: method(*fixed, inputs.cast(rows)), size, some), x)


def _by_length(call: Callable[[Any], Any], net: Net, inputs: Inputs, x: Padded) -> Any:
    """Sequences of like lengths share a call, and the shorter they are, the more of them."""
    order, parts = np.argsort(-x.lengths), []
    left = order
    while len(left):
        steps = inputs.apply(x[left[:1]]).shape[1]
        size = min(
            bucket(len(x)), net.block_rows * net.in_shape[0] // steps, max(1, STEPS // steps)
        )
        rows, left = left[:size], left[size:]
        parts.append(on_padded(lambda some: call(inputs.cast(some)), size, inputs.crop(x[rows])))
    return np.concatenate(parts)[np.argsort(order)]


def trimmed(net: Net, outputs: Any, x: Any) -> Any:
    """Sequences of outputs with the steps that `x` stands for, whatever it was padded to."""
    return resized(outputs, *net.out_places(x.shape[1:])) if len(net.out_shape) == 2 else outputs


def collect(inputs: Inputs, net: Net | Model, x: Any, outputs: Block, finish: Block) -> Any:
    """What `finish` makes of the `outputs` of `net` for a user's `x`."""
    if not isinstance(x, np.ndarray) and inputs.is_source(x):
        batches = map(inputs.examples_in, sources.batches(x))
        parts = [collect(inputs, net, batch, outputs, finish) for batch in batches]
        is_even = len({row.shape for part in parts for row in part}) == 1
        return np.concatenate(parts) if is_even else [row for part in parts for row in part]
    return of_checked(net, x.x if isinstance(x, Dataset) else inputs.check(x), outputs, finish)


def of_checked(net: Net | Model, x: Any, outputs: Block, finish: Block = np.asarray) -> Any:
    """`collect`, for checked examples."""

    def block(rows: slice) -> np.ndarray:
        return finish(_finite(outputs(x[rows]), rows))

    if len(x) == 1:
        return np.array(block(slice(0, 1)))
    first, *rest = _runs(net, x)
    start = block(first)
    result = np.empty((len(x), *start.shape[1:]), start.dtype)
    result[first] = start
    in_threads(lambda rows: result.__setitem__(rows, block(rows)), rest)
    ends = net.out_lengths(unpadded(x)[1])
    return result if ends is None else [row[:end] for row, end in zip(result, ends, strict=True)]


def evaluate(model: Model, x: Any, y: Any, weights: Any) -> Scores:
    def scored(batch: Any) -> Any:
        """Its logits, and a copy of its targets, whose memory a loader may reuse."""
        data = model.examples(*sources.unpack(batch)).alike(model.inputs, model.task)
        return model.block_logits(data.x), jax.tree.map(np.array, data.y), data.weights

    if model.inputs.is_source(x):
        sources.check_alone(y, weights)
        parts = map(scored, sources.batches(x))
        x, y, weights = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        logits_of: Callable[[np.ndarray], np.ndarray] = np.asarray
    else:
        data, logits_of = model.examples(x, y, weights), model.block_logits
        x, y, weights = data.x, data.y, data.weights
    if not weights.any():
        raise DataError("every sample_weight is 0, so there is nothing to score.")
    blocks = ((rows, _finite(logits_of(x[rows]), rows)) for rows in _runs(model, x))
    return model.task.scores(blocks, y, weights)


def importance(model: Model, data: Dataset, repeats: int, seed: int) -> pd.Series:
    import pandas as pd

    check_int("repeats", repeats)
    if isinstance(data.x, Padded) or getattr(model.inputs, "vocabulary", None):
        raise DefError(
            "importance swaps channels between rows, so they must be equally long values."
        )
    rng, (names, owners) = np.random.default_rng(seed), model.inputs.origins()
    data = Dataset.joined([data.only(rng.permutation(data.rows)[:IMPORTANCE_ROWS])])
    score = main_score(model.task)

    def loss(shuffled: int) -> float:
        mixed = np.where(owners == shuffled, rng.permutation(data.x), data.x)
        scores = model.evaluate(replace(data, x=mixed))
        return float(scores[score] if score in LOWER_IS_BETTER else -scores[score])

    usual = loss(-1)
    growth = [np.mean([loss(i) for _ in range(repeats)]) - usual for i in range(len(names))]
    return pd.Series(growth, names, name="importance").sort_values(ascending=False)


def _runs(net: Net | Model, x: Any) -> list[slice]:
    return list(slices(len(x), block_rows(max(x[0].size // 4, math.prod(net.out_shape)))))


def _finite(outputs: np.ndarray, rows: slice) -> np.ndarray:
    """Refuses overflow, as the likeliest class of a row of NaN would quietly be 0."""
    if not is_finite(outputs):
        row = rows.start + np.argwhere(~np.isfinite(outputs))[0, 0]
        raise DataError(
            f"the output for row {row} is not finite. Its values or the weights are too large."
        )
    return outputs
