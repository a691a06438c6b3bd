"""The usual scores of a task, added up a block of rows at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxnet.blocks import block_rows, compiled, float_type, on_padded, take
from jaxnet.layers import Loss, Targets

Scores = dict[str, Any]
Blocks = Iterable[tuple[slice, np.ndarray]]
"""Runs of rows, each with its logits."""

MAX_CONFUSION = 1000
"""With more classes than this, the confusion matrix is left out."""

_losses = compiled(lambda loss, logits, y: loss.losses(logits, y), static_argnums=0)


def losses(loss: Loss, logits: np.ndarray, y: Targets) -> np.ndarray:
    """Each row's loss, for at most a block of rows."""
    size = block_rows(loss.size)
    return on_padded(lambda *batch: _losses(loss, *batch), size, logits.astype(float_type()), y)


def constant_guess(loss: Loss, y: Targets, weights: np.ndarray) -> np.ndarray:
    """``(1, n)``: the logits of a model that ignores its input and outputs the mean target."""
    if isinstance(y, Mapping):
        totals = np.bincount(y["dim"], weights * y["val"][:, 0], loss.size)
        mean = _ratio(totals, np.bincount(y["dim"], weights, loss.size))
    elif y.ndim == 1:
        mean = np.bincount(y, weights, loss.size) / weights.sum()
    else:
        mean = np.einsum("r,rn->n", weights, y) / weights.sum()
    return loss.logits_of(mean[None])


def score(loss: Loss, blocks: Blocks, y: Targets, weights: np.ndarray, favour: Any = 1) -> Scores:
    """The weighted scores of the logits in `blocks` against the checked targets `y`."""
    weights = weights / weights.sum()
    if loss.task == "classification":
        return _classification(loss, blocks, y, weights, favour)
    return (_multilabel if loss.task == "multilabel" else _regression)(loss, blocks, y, weights)


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a / b``, or 0 where there was nothing to count."""
    quotient: np.ndarray = a / np.where(b > 0, b, 1)
    return quotient


def _per_class(
    hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray
) -> dict[str, np.ndarray]:
    f1 = _ratio(2 * hits, predicted + actual)
    return {"precision": _ratio(hits, predicted), "recall": _ratio(hits, actual), "f1": f1}


def of_guesses(y: np.ndarray, guesses: np.ndarray, weights: np.ndarray, size: int) -> Scores:
    """The scores that need only each row's chosen class."""
    weights = weights / weights.max()  # Equal weights then count exactly.
    hits = np.bincount(y, weights * (guesses == y), size)
    predicted, actual = np.bincount(guesses, weights, size), np.bincount(y, weights, size)
    per_class = _per_class(hits, predicted, actual) | {"support": np.bincount(y, minlength=size)}
    return {
        "accuracy": float(hits.sum() / actual.sum()),
        "balanced_accuracy": float(per_class["recall"][actual > 0].mean()),
        "macro_f1": float(per_class["f1"][predicted + actual > 0].mean()),
        "per_class": {name: values.tolist() for name, values in per_class.items()},
    }


def _classification(
    loss: Loss, blocks: Blocks, y: np.ndarray, weights: np.ndarray, favour: Any
) -> Scores:
    size, mean_loss, guesses = loss.size, 0.0, np.empty_like(y)
    for rows, logits in blocks:
        mean_loss += float(weights[rows] @ losses(loss, logits, y[rows]))
        guesses[rows] = (logits + np.log(favour)).argmax(axis=1)
    scores = {"loss": mean_loss} | of_guesses(y, guesses, weights, size)
    if size <= MAX_CONFUSION:
        pairs = np.bincount(y * size + guesses, minlength=size * size)
        scores["confusion"] = pairs.reshape(size, size).tolist()
    return scores


def _multilabel(loss: Loss, blocks: Blocks, y: np.ndarray, weights: np.ndarray) -> Scores:
    mean_loss, exact, totals = 0.0, 0.0, np.zeros((3, loss.size))
    for rows, logits in blocks:
        guessed, true = logits > 0, y[rows] > 0.5
        mean_loss += float(weights[rows] @ losses(loss, logits, y[rows].astype(float_type())))
        exact += float(weights[rows] @ (guessed == true).all(axis=1))
        totals += weights[rows] @ np.stack([guessed & true, guessed, true])
    hits, predicted, actual = totals
    per_class = _per_class(hits, predicted, actual) | {"support": (y > 0.5).sum(axis=0)}
    return {
        "loss": mean_loss,
        "accuracy": exact,
        "label_accuracy": float(1 - (predicted + actual - 2 * hits).mean()),
        "macro_f1": float(per_class["f1"].mean()),
        "per_class": {name: values.tolist() for name, values in per_class.items()},
    }


def _regression(loss: Loss, blocks: Blocks, y: Targets, weights: np.ndarray) -> Scores:
    mean, mean_loss = constant_guess(loss, y, weights), 0.0
    totals = np.zeros((4, loss.size))
    for rows, values in blocks:
        targets, known = take(y, rows), np.ones(values.shape)
        if isinstance(targets, Mapping):
            targets, known = targets["val"], targets["dim"][:, None] == np.arange(loss.size)
        # Subtracting in float64 first keeps the digits of targets with a large offset.
        errors, spread = known * (values - targets.astype(float)), known * (mean - targets)
        mean_loss += float(weights[rows] @ losses(loss, errors, np.zeros_like(errors)))
        totals += weights[rows] @ np.stack([known, errors**2, np.abs(errors), spread**2])
    counts, squared, absolute, variance = totals
    r2 = np.where(variance > 0, 1 - _ratio(squared, variance), squared == 0)
    per_output = {
        "rmse": np.sqrt(_ratio(squared, counts)),
        "mae": _ratio(absolute, counts),
        "r2": r2,
    }
    return {
        "loss": mean_loss,
        "rmse": float(np.sqrt(squared.sum() / counts.sum())),
        "mae": float(absolute.sum() / counts.sum()),
        "r2": float(r2[counts > 0].mean()),
        "per_output": {name: values.tolist() for name, values in per_output.items()},
    }
