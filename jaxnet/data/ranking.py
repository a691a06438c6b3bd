"""How well scores put positive rows before the others: the ROC and precision-recall curves."""

from typing import NamedTuple, Self

import numpy as np


class Curve(NamedTuple):
    """For each of some falling thresholds, the weight of the rows that score at least as much.

    The first point takes no row, and the last takes all. A figure is NaN if it needs a kind of
    row, positive or negative, of which there is none.
    """

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    @classmethod
    def of(
        cls,
        is_positive: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
        thresholds: np.ndarray | None = None,
    ) -> Self:
        """Each is ``(rows,)``. The `thresholds` are by default infinity and every score."""
        is_positive, scores = np.asarray(is_positive, bool), np.asarray(scores)
        weights = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
        if thresholds is None:
            thresholds = np.append(np.inf, np.unique(scores[weights > 0])[::-1])
        hits, alarms = (
            _reaching(thresholds, scores[rows], weights[rows])
            for rows in (is_positive, ~is_positive)
        )
        return cls(thresholds, hits, alarms)

    @property
    def recall(self) -> np.ndarray:
        return _shares(self.true_positives)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return _shares(self.false_positives)

    @property
    def precision(self) -> np.ndarray:
        """1 where no row is taken."""
        taken = self.true_positives + self.false_positives
        return np.where(taken > 0, self.true_positives / np.where(taken > 0, taken, 1), 1)

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row outranks a negative one. A tie counts half."""
        return float(np.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision at each one's score."""
        return float((np.diff(self.recall) * self.precision[1:]).sum())


def areas(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The ROC AUC and the average precision; then both for a constant. NaN without both kinds."""
    own = scores[is_positive]
    # The curve turns only at the positive rows, and with many classes those are few.
    corners = np.unique(np.concatenate([own, np.nextafter(own, np.inf)]))[::-1]
    curve = Curve.of(is_positive, scores, weights, np.append(corners, own.dtype.type(-np.inf)))
    if not (curve.true_positives[-1] and curve.false_positives[-1]):
        return np.full(4, np.nan)
    return np.array([curve.roc_auc, curve.average_precision, 0.5, curve.precision[-1]])


def log_odds(logits: np.ndarray) -> np.ndarray:
    """``log(p / (1 - p))`` for the softmax ``p`` of each row. Unlike ``p``, it never saturates."""
    best = np.arange(len(logits)), logits.argmax(axis=1)
    gaps = logits - logits[best][:, None]
    shares = np.exp(gaps)
    rest = shares.sum(axis=1, keepdims=True) - shares
    odds: np.ndarray = gaps - np.log(np.maximum(rest, 1))
    # For the likeliest class that subtraction leaves only noise, so the others are added afresh.
    gaps[best] = -np.inf
    second = gaps.max(axis=1)
    odds[best] = -second - np.log(np.exp(gaps - second[:, None]).sum(axis=1))
    return odds


def _shares(totals: np.ndarray) -> np.ndarray:
    return np.asarray(totals / (totals[-1] or np.nan))


def _reaching(thresholds: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of the `scores` that reach each threshold."""
    if (weights == weights[:1]).all():  # Sorting is several times quicker than finding the order.
        counts = len(scores) - np.sort(scores).searchsorted(thresholds)
        return np.asarray(counts * weights[:1].sum())
    order = scores.argsort()
    totals = np.append(0.0, weights[order[::-1]].cumsum())
    return np.asarray(totals[len(scores) - scores[order].searchsorted(thresholds)])
