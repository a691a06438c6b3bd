"""Scores predictions for held-out rows, by the metric that the user chose."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_auc_score

from jaxnet.metrics import of_guesses

CLASS_METRICS = ("loss", "accuracy", "balanced_accuracy", "f1", "roc_auc")
VALUE_METRICS = ("rmse", "mae", "r2")
LOWER_IS_BETTER = ("loss", "rmse", "mae")
THRESHOLDS = 1 / (1 + np.exp(-np.array(sorted(np.arange(-30, 31) / 5, key=abs))))
"""The nearest to a half come first, and so win a tie."""


@dataclass(frozen=True)
class Judge:
    """The targets and weights of some rows. Outputs are ``(classes or 1, rows)``, for speed."""

    metric: str
    y: np.ndarray
    weights: np.ndarray

    @property
    def has_classes(self) -> bool:
        return self.metric in CLASS_METRICS

    def on(self, rows: np.ndarray | slice) -> Self:
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        if not self.has_classes:
            return logits
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's probability of its true class, or its error. Both average as outputs do."""
        rows = np.arange(len(self.y))
        return np.asarray(outputs[self.y, rows] if self.has_classes else outputs[0] - self.y)

    def loss(self, evidence: np.ndarray) -> Any:
        """A smooth loss, which steers choices more steadily than a count of mistakes would."""
        if self.has_classes:
            each = -np.log(np.maximum(evidence, 1e-15))
        else:
            each = np.abs(evidence) if self.metric == "mae" else evidence**2
        return (each * self.weights).sum(axis=-1) / self.weights.sum()

    def favour(self, outputs: np.ndarray) -> np.ndarray:
        """Factors on the probabilities that give the best score: for two classes, a threshold."""
        size = len(outputs)
        if self.metric not in ("balanced_accuracy", "f1"):
            return np.ones(size)
        shares = np.maximum(np.bincount(self.y, self.weights, size), self.weights.min() + 1e-9)
        if size > 2:
            options: list[np.ndarray] = [shares**-power for power in np.linspace(0, 1, 5)]
        else:
            options = [np.array([t, 1 - t]) for t in THRESHOLDS]
        return max(options, key=lambda favour: self.score(outputs, guesses(outputs, favour)))

    def score(self, outputs: np.ndarray, chosen: np.ndarray | None = None) -> float:
        """The metric. Classes are the `chosen` ones, or else those that `favour` picks."""
        y, weights, size = self.y, self.weights, len(outputs)
        if self.metric in ("loss", "mae"):
            return float(self.loss(self.evidence(outputs)))
        if not self.has_classes:
            error = self.loss(self.evidence(outputs))
            variance = self.loss(y - np.average(y, weights=weights))
            return float(error**0.5 if self.metric == "rmse" else 1 - error / (variance or 1))
        if self.metric == "roc_auc":  # Each class against the rest.
            present = np.unique(y)[int(size == 2) :].tolist() if np.ptp(y) else []
            areas = [roc_auc_score(y == k, outputs[k], sample_weight=weights) for k in present]
            return float(np.mean(areas or 0.5))
        chosen = guesses(outputs, self.favour(outputs)) if chosen is None else chosen
        scores = of_guesses(y, chosen, weights, size)
        if self.metric != "f1":
            return float(scores[self.metric])
        rarer = int(np.argmin(scores["per_class"]["support"][::-1]))
        return float(scores["per_class"]["f1"][1 - rarer] if size == 2 else scores["macro_f1"])

    def badness(self, score: float) -> float:
        return score if self.metric in LOWER_IS_BETTER else -score

    def constant_guess(self, size: int) -> np.ndarray:
        """Outputs that ignore the input: the classes' shares, or the mean."""
        totals = (
            np.bincount(self.y, self.weights, size) if self.has_classes else [self.y @ self.weights]
        )
        return np.outer(totals / self.weights.sum(), np.ones(len(self.y)))


def guesses(outputs: np.ndarray, favour: np.ndarray) -> np.ndarray:
    return np.asarray((outputs * favour[:, None]).argmax(axis=0))
