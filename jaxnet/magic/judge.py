"""Scores predictions for held-out rows, by the metric that the user chose."""

import abc
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from jaxnet.data import Choices, Standard, Task, ranking
from jaxnet.data.choices import AREAS, mean_areas
from jaxnet.errors import check_choice
from jaxnet.layers import Multilabel
from jaxnet.model.scores import LOWER_IS_BETTER, main_score

THRESHOLDS = expit(sorted(np.arange(-30, 31) / 5, key=abs)).tolist()
"""The nearest to a half come first, and so win a tie."""

Priorities = tuple[float, ...] | None


@dataclass(frozen=True)
class Judge(abc.ABC):
    """The targets and weights of some rows. Outputs are ``(n, rows)``, for speed.

    Scores are by the `weights`. Choices follow the `emphasis`, which includes class weights.
    """

    task: Task
    metric: str
    y: np.ndarray
    weights: np.ndarray
    emphasis: np.ndarray

    what: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]

    def on(self, rows: np.ndarray) -> Self:
        return replace(
            self, y=self.y[rows], weights=self.weights[rows], emphasis=self.emphasis[rows]
        )

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return logits

    @abc.abstractmethod
    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """``(targets, rows)``: all that `loss` needs of outputs. It averages as they do."""

    @abc.abstractmethod
    def losses(self, evidence: np.ndarray) -> np.ndarray: ...

    def loss(self, evidence: np.ndarray) -> Any:
        """A smooth loss, which steers choices more steadily than a count of mistakes would."""
        each = np.einsum("...tr,r->...", self.losses(evidence), self.emphasis.astype(np.float32))
        return each / self.emphasis.sum()

    def sharpness(self, outputs: Any) -> float:
        """The best factor on the logits, given the `outputs` as a function of it."""
        return 1.0

    def priorities(self, outputs: np.ndarray) -> Priorities:
        """The task's priorities, or thresholds, that give the best score."""
        return None

    def choose(self, outputs: np.ndarray, priorities: Priorities) -> np.ndarray:
        return replace(self.task, priorities=priorities).choose(outputs.T)

    def score(self, outputs: np.ndarray, chosen: np.ndarray | None = None) -> float:
        """The metric. Predictions are the `chosen` ones, or else those that `priorities` picks."""
        task, y, weights = self.task, self.y, self.weights
        chosen = self.choose(outputs, self.priorities(outputs)) if chosen is None else chosen
        constant = task.choose(task.mean(y, weights)[None]).repeat(len(y), axis=0)
        sums = (task.sums(c, y, weights / weights.max()) for c in (chosen, constant))
        return self.pick(task.figures(*sums))

    def pick(self, figures: dict[str, Any]) -> float:
        return float(figures["macro_f1" if self.metric == "f1" else self.metric])

    def badness(self, score: float) -> float:
        return score if self.metric in LOWER_IS_BETTER else -score

    def constant(self) -> np.ndarray:
        """The best outputs that ignore the input."""
        return self.task.mean(self.y, self.weights)

    def baseline(self) -> float:
        return self.score(np.outer(self.constant(), np.ones(len(self.y))))


class OfValues(Judge):
    what, metrics = "values", ("rmse", "mae", "r2")

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """The errors. For R², each target's count by its own spread."""
        _, std = self.task.standard or Standard(np.zeros(1), np.ones(1))
        unit = std[:, None] if self.metric == "r2" else std.max()
        return np.asarray((outputs - self.y.T) / unit, np.float32)

    def losses(self, evidence: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(evidence) if self.metric == "mae" else evidence**2)

    def constant(self) -> np.ndarray:
        if self.metric != "mae":
            return super().constant()
        return np.asarray(np.quantile(self.y, 0.5, 0, weights=self.weights, method="inverted_cdf"))


class OfLabels(Judge):
    what = "labels"
    metrics: ClassVar[tuple[str, ...]] = ("loss", "accuracy", "f1", *AREAS)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(expit(cast(Choices, self.task).odds(logits.T).T))

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        """The probability of the truth."""
        others = 1 - outputs
        for run in cast(Multilabel, self.task.loss).exclusive:
            others[run] = 1
        return np.where(self.y.T, outputs, others)

    def losses(self, evidence: np.ndarray) -> np.ndarray:
        return np.asarray(-np.log(np.maximum(evidence, 1e-15)))

    def sharpness(self, outputs: Any) -> float:
        def loss(power: float) -> float:
            # The penalty stands for one doubtful row, so a few lucky ones cannot breed certainty.
            return float(self.loss(self.evidence(outputs(2 ** float(power)))) + power**2 / rows)

        rows = len(self.y)
        found = minimize_scalar(loss, bounds=(-3, 2), method="bounded", options={"xatol": 0.05})
        return float(2**found.x)

    def priorities(self, outputs: np.ndarray) -> Priorities:
        if self.metric not in ("balanced_accuracy", "f1"):
            return None
        options = self.options(len(outputs))
        return max(options, key=lambda option: self.score(outputs, self.choose(outputs, option)))

    def options(self, size: int) -> list[tuple[float, ...]]:
        return [(t,) * size for t in THRESHOLDS[::3]]

    def score(self, outputs: np.ndarray, chosen: np.ndarray | None = None) -> float:
        if self.metric == "loss":
            return float(replace(self, emphasis=self.weights).loss(self.evidence(outputs)))
        if self.metric not in AREAS:
            return super().score(outputs, chosen)
        task: Any = self.task
        pairs = zip(task.truths(self.y, task.ranked), outputs[list(task.ranked)], strict=True)
        each = np.array([ranking.areas(truth, own, self.weights)[:2] for truth, own in pairs])
        return mean_areas(each).get(self.metric, 0.5)


class OfClasses(OfLabels):
    what, metrics = "classes", ("loss", "accuracy", "balanced_accuracy", "f1", *AREAS)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))

    def evidence(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs[self.y, np.arange(len(self.y))][None])

    def options(self, size: int) -> list[tuple[float, ...]]:
        if size == 2:
            return [(t, 1 - t) for t in THRESHOLDS]
        shares = np.bincount(self.y, self.weights, size).clip(self.weights.min() + 1e-9)
        return [tuple((shares**-power).tolist()) for power in np.linspace(0, 1, 5)]

    def pick(self, figures: dict[str, Any]) -> float:
        if self.metric == "f1" and self.task.positive is not None:
            return float(figures["per_class"]["f1"][self.task.positive])
        return super().pick(figures)


JUDGES: dict[str, type[Judge]] = {
    "classification": OfClasses,
    "multilabel": OfLabels,
    "regression": OfValues,
}


def judge_of(task: Task, metric: str | None, y: np.ndarray, *weights: np.ndarray) -> Judge:
    cls, metric = JUDGES[task.loss.task], metric or main_score(task)
    check_choice(f"metric for {cls.what}", metric, cls.metrics)
    return cls(task, metric, y, *weights)
