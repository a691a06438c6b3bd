"""What classes and labels share: outputs that rank the rows, and thresholds that cut them."""

import abc
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from jaxnet.data import ranking
from jaxnet.data.checks import as_sample_weights
from jaxnet.data.held_out import HeldOut
from jaxnet.data.task import Scores, Sums, Task, ratio
from jaxnet.errors import DefError, check_number, check_positive, located
from jaxnet.layers import Targets

AREAS = ("roc_auc", "average_precision")
MAX_RANKED = 2**26
"""With more outputs than this, over all rows, the `AREAS` are left out: each takes 4 bytes."""


class Choices(Task):
    """A task in which each output says how likely something is to be true of a row."""

    @property
    def ranked(self) -> Sequence[int]:
        """The outputs that the `AREAS` are the mean over."""
        return range(self.loss.size)

    @abc.abstractmethod
    def truths(self, y: Targets, outputs: Iterable[int]) -> Iterator[np.ndarray]:
        """For each of the `outputs`, which rows of checked targets have its class or label."""

    @abc.abstractmethod
    def odds(self, logits: np.ndarray) -> np.ndarray:
        """The log-odds of the `ranked` outputs."""

    def probability(self, outputs: np.ndarray, output: int) -> np.ndarray:
        """``(rows,)``, in float64: what `choose` compares with that output's cutoff."""
        return outputs[:, output].astype(float)

    @property
    @abc.abstractmethod
    def cutoffs(self) -> dict[int, float]:
        """For each output that a threshold decides, the probability above which it is chosen."""

    @abc.abstractmethod
    def _with_cutoffs(self, cutoffs: Mapping[int, float]) -> Self: ...

    @abc.abstractmethod
    def _with_given(self, threshold: Any) -> Self:
        """With what a user gave as the `threshold`."""

    def with_threshold(
        self, threshold: Any = None, *, recall: Any = None, precision: Any = None, cost: Any = None
    ) -> Self:
        if not self.cutoffs:
            return super().with_threshold()
        if sum(given is not None for given in (threshold, recall, precision, cost)) != 1:
            raise DefError("give just one of a threshold, a recall, a precision and a cost.")
        if threshold is not None:
            return self._with_given(threshold)
        cutoffs, rule = {}, _rule(recall, precision, cost)
        for output, held_out in self._held_out().items():
            with located(f"for {self.names[output]!r}"):
                cutoffs[output] = rule(held_out)
        return self._with_cutoffs(cutoffs)

    def with_held_out(self, outputs: np.ndarray, y: Targets, weights: Any = None) -> Self:
        if np.shape(outputs) != (shape := (len(y), self.loss.size)):
            raise DefError(f"outputs must have shape {shape}, got {np.shape(outputs)}.")
        weights = as_sample_weights(weights, len(y))
        curves = {
            output: HeldOut.of(truth, self.probability(outputs, output), weights)
            for output, truth in zip(self.cutoffs, self.truths(y, self.cutoffs), strict=True)
        }
        return replace(self, held_out=curves or None)

    def expected(self) -> dict[int, tuple[float, float]]:
        """For each of the `cutoffs`, its recall and precision on the held-out rows."""
        return {output: own.at(self.cutoffs[output]) for output, own in self._held_out().items()}

    def _held_out(self) -> Mapping[int, HeldOut]:
        if not self.held_out:
            raise DefError(
                "this model keeps no figures from held-out rows, as a newly fitted MagicNet does. "
                "Give the threshold itself, or add them with task.with_held_out."
            )
        return self.held_out

    def scores(self, blocks: Iterable[tuple[slice, Any]], y: Targets, weights: Any) -> Scores:
        if self.loss.each or not 0 < len(self.ranked) * len(weights) <= MAX_RANKED:
            return super().scores(blocks, y, weights)
        odds = np.empty((len(self.ranked), len(weights)), np.float32)

        def noted() -> Iterator[tuple[slice, Any]]:
            for rows, logits in blocks:
                odds[:, rows] = self.odds(logits).T
                yield rows, logits

        scores = super().scores(noted(), y, weights)
        pairs = zip(self.truths(y, self.ranked), odds, strict=True)
        each = [ranking.areas(truth, own, weights) for truth, own in pairs]
        return self._with_areas(scores, np.array(each))

    def _with_areas(self, scores: Scores, each: np.ndarray) -> Scores:
        """`each` has the `ranking.areas` of each of the `ranked`."""
        baseline = scores["baseline"] | mean_areas(each[:, 2:])
        return scores | mean_areas(each[:, :2]) | {"baseline": baseline}


def mean_areas(each: np.ndarray) -> dict[str, float]:
    """The means of the two columns, over the rows that have figures. Empty if none has."""
    known = each[~np.isnan(each[:, 0])]
    return dict(zip(AREAS, known.mean(axis=0).tolist(), strict=True)) if len(known) else {}


def per_class(sums: Sums) -> Sums:
    hits, predicted, actual = sums["hits"], sums["predicted"], sums["actual"]
    return {
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, predicted + actual),
        "support": sums["support"],
    }


def as_probability(name: str, given: Any) -> float:
    check_number(name, given)
    if not 0 <= given <= 1:
        raise DefError(f"{name} must be from 0 to 1, got {given!r}.")
    return float(given)


def _rule(recall: Any, precision: Any, cost: Any) -> Callable[[HeldOut], float]:
    """What chooses a threshold for the one of these that is given."""
    if cost is not None:
        if not isinstance(cost, tuple | list | np.ndarray) or len(cost) != 2:
            raise DefError(f"cost must be a pair, (of a false alarm, of a miss), got {cost!r:.40}.")
        check_positive("the cost of a false alarm", cost[0])
        check_positive("the cost of a miss", cost[1])
        return lambda held_out: held_out.for_cost(float(cost[0]), float(cost[1]))
    name, given = ("precision", precision) if recall is None else ("recall", recall)
    check_positive(name, given)
    choose = HeldOut.for_precision if recall is None else HeldOut.for_recall
    return functools.partial(choose, wanted=as_probability(name, given))
