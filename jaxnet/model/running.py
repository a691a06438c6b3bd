"""Runs a model over any number of rows, a block at a time: to predict, and to score."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxnet.backend import block_rows, in_threads, slices
from jaxnet.data import Dataset, Scores, sources
from jaxnet.data.checks import is_finite
from jaxnet.errors import DataError, check_int

if TYPE_CHECKING:
    import pandas as pd

    from jaxnet.model.model import Model

IMPORTANCE_ROWS = 2048


def collect(model: "Model", x: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """What `finish` makes of the outputs for `x`."""
    if not isinstance(x, np.ndarray) and model.inputs.is_source(x):
        batches = (b[0] if isinstance(b, tuple | list) else b for b in sources.batches(x))
        return np.concatenate([collect(model, batch, finish) for batch in batches])
    x = x.x if isinstance(x, Dataset) else model.inputs.check(x)

    def block(rows: slice) -> np.ndarray:
        return finish(_finite(model.block_outputs(x[rows]), rows))

    if len(x) == 1:
        return np.array(block(slice(0, 1)))
    first, *rest = _runs(model, x)
    start = block(first)
    result = np.empty((len(x), *start.shape[1:]), start.dtype)
    result[first] = start
    in_threads(lambda rows: result.__setitem__(rows, block(rows)), rest)
    return result


def evaluate(model: "Model", x: Any, y: Any, weights: Any) -> Scores:
    def scored(batch: Any) -> Any:
        """Its logits, and a copy of its targets, whose memory a loader may reuse."""
        data = model.examples(*sources.unpack(batch))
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


def importance(model: "Model", data: Dataset, repeats: int, seed: int) -> "pd.Series":
    import pandas as pd

    check_int("repeats", repeats)
    rng, (names, owners) = np.random.default_rng(seed), model.inputs.origins()
    data = Dataset.joined([data.only(rng.permutation(data.rows)[:IMPORTANCE_ROWS])])

    def loss(shuffled: int) -> float:
        mixed = np.where(owners == shuffled, rng.permutation(data.x), data.x)
        scores = model.evaluate(replace(data, x=mixed))
        return float(scores["rmse" if "rmse" in scores else "loss"])

    usual = loss(-1)
    growth = [np.mean([loss(i) for _ in range(repeats)]) - usual for i in range(len(names))]
    return pd.Series(growth, names, name="importance").sort_values(ascending=False)


def _runs(model: "Model", x: np.ndarray) -> list[slice]:
    return list(slices(len(x), block_rows(max(x[0].size // 4, model.task.loss.size))))


def _finite(outputs: np.ndarray, rows: slice) -> np.ndarray:
    """Refuses overflow, as the likeliest class of a row of NaN would quietly be 0."""
    if not is_finite(outputs):
        row = rows.start + np.argwhere(~np.isfinite(outputs))[0, 0]
        raise DataError(
            f"the output for row {row} is not finite. Its values or the weights are too large."
        )
    return outputs
