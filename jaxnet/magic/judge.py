"""Scores predictions for held-out rows, by the metric that the user chose."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_auc_score

from jaxnet.data import Task

CLASS_METRICS = ("loss", "accuracy", "balanced_accuracy", "f1", "roc_auc")
VALUE_METRICS = ("rmse", "mae", "r2")
LOWER_IS_BETTER = ("loss", "rmse", "mae")
THRESHOLDS = 1 / (1 + np.exp(-np.array(sorted(np.arange(-30, 31) / 5, key=abs))))
"""The nearest to a half come first, and so win a tie."""


@dataclass(frozen=True)
class Judge:
    """The targets and weights of some rows. Outputs are ``(classes or 1, rows)``, for speed.

    Scores are by the `weights`. Choices follow the `emphasis`, which includes class weights.
    """

    task: Task
    metric: str
    y: np.ndarray
    weights: np.ndarray
    emphasis: np.ndarray

    @property
    def has_classes(self) -> bool:
        return self.metric in CLASS_METRICS

    def on(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self, y=self.y[rows], weights=self.weights[rows], emphasis=self.emphasis[rows]
        )

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        if not self.has_classes:
            return logits
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's probability of its true class, or its error. Both average as outputs do."""
        rows = np.arange(len(self.y))
        return np.asarray(outputs[self.y, rows] if self.has_classes else outputs[0] - self.y[:, 0])

    def loss(self, evidence: np.ndarray) -> Any:
        """A smooth loss, which steers choices more steadily than a count of mistakes would."""
        if self.has_classes:
            each = -np.log(np.maximum(evidence, 1e-15))
        else:
            each = np.abs(evidence) if self.metric == "mae" else evidence**2
        return (each * self.emphasis).sum(axis=-1) / self.emphasis.sum()

    def priorities(self, outputs: np.ndarray) -> tuple[float, ...] | None:
        """Factors on the probabilities that give the best score: for two classes, a threshold."""
        if self.metric not in ("balanced_accuracy", "f1"):
            return None
        shares = np.bincount(self.y, self.weights, len(outputs)).clip(self.weights.min() + 1e-9)
        options = [tuple((shares**-power).tolist()) for power in np.linspace(0, 1, 5)]
        options = [(t, 1 - t) for t in THRESHOLDS.tolist()] if len(outputs) == 2 else options
        return max(options, key=lambda option: self.score(outputs, self.choose(outputs, option)))

    def choose(self, outputs: np.ndarray, priorities: tuple[float, ...] | None) -> np.ndarray:
        return replace(self.task, priorities=priorities).choose(outputs.T)

    def score(self, outputs: np.ndarray, chosen: np.ndarray | None = None) -> float:
        """The metric. Predictions are the `chosen` ones, or else those that `priorities` picks."""
        task, y, weights, size = self.task, self.y, self.weights, len(outputs)
        if self.metric == "loss":
            return float(replace(self, emphasis=weights).loss(self.evidence(outputs)))
        if self.metric == "roc_auc":  # Each class against the rest.
            present = np.unique(y)[int(size == 2) :].tolist() if np.ptp(y) else []
            areas = [roc_auc_score(y == k, outputs[k], sample_weight=weights) for k in present]
            return float(np.mean(areas or 0.5))
        chosen = self.choose(outputs, self.priorities(outputs)) if chosen is None else chosen
        constant = task.choose(task.mean(y, weights)[None]).repeat(len(y), axis=0)
        scores = task.figures(
            *(task.sums(c, y, weights / weights.max()) for c in (chosen, constant))
        )
        if self.metric != "f1":
            return float(scores[self.metric])
        rarer = int(np.argmin(scores["per_class"]["support"][::-1]))
        return float(scores["per_class"]["f1"][1 - rarer] if size == 2 else scores["macro_f1"])

    def badness(self, score: float) -> float:
        return score if self.metric in LOWER_IS_BETTER else -score

    def baseline(self) -> float:
        """The score of outputs that ignore the input: the classes' shares, or the mean."""
        return self.score(np.outer(self.task.mean(self.y, self.weights), np.ones(len(self.y))))
