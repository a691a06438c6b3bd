"""What each threshold did on held-out rows, and which one to trust on new rows."""

import math
from typing import NamedTuple, Self

import numpy as np

from jaxnet.data.ranking import Curve
from jaxnet.errors import DataError

LEVELS = np.sin(np.linspace(0, np.pi / 2, 160)) ** 2
"""The shares of the positive rows, and of the negative, at which a point is kept."""

FEWEST_ROWS = 10
"""A precision that rests on fewer rows may be luck."""


class HeldOut(NamedTuple):
    """A thinned curve of probabilities, whose thresholds lie midway between those of two rows.

    `squares` is the same curve for the squared weights, which says how sure each point is.
    """

    curve: Curve
    squares: Curve

    @classmethod
    def of(cls, is_positive: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Self:
        weights = weights / weights.max()
        whole = Curve.of(is_positive, probabilities, weights)
        kept = np.unique([total.searchsorted(LEVELS * total[-1]) for total in whole[1:]])
        edges = np.concatenate([[1], whole.thresholds[1:], [0]])
        middles = (edges[kept] + edges[kept + 1]) / 2
        curves = (
            Curve.of(is_positive, probabilities, w, whole.thresholds[kept])
            for w in (weights, weights**2)
        )
        return cls(*(curve._replace(thresholds=middles) for curve in curves))

    def at(self, threshold: float) -> tuple[float, float]:
        """The recall and the precision. As in `evaluate`, each is 0 with nothing to count."""
        thresholds, *totals = (values[::-1] for values in self.curve)
        hits, alarms = (float(np.interp(threshold, thresholds, total)) for total in totals)
        return hits / float(totals[0][0] or 1), hits / (hits + alarms or 1)

    def for_recall(self, wanted: float) -> float:
        """The highest threshold that is likely to give that recall; or a lower, if it is free."""
        curve = self._checked()
        rows = curve.true_positives[-1] ** 2 / self.squares.true_positives[-1]
        sure = _at_least(curve.recall, rows)
        if sure[-1] < wanted:
            raise DataError(
                f"{rows:,.0f} held-out rows of it are too few to promise a recall of {wanted}. "
                f"Ask for {_rounded_down(sure[-1])} or less."
            )
        alarms = curve.false_positives[np.argmax(sure >= wanted)]
        return float(curve.thresholds[curve.false_positives == alarms][-1])

    def for_precision(self, wanted: float) -> float:
        """The lowest threshold that is likely to give that precision; or a higher, if free."""
        curve = self._checked()
        taken, squared = (c.true_positives + c.false_positives for c in self)
        rows = taken**2 / np.where(squared > 0, squared, 1)
        sure = _at_least(curve.precision, np.maximum(rows, 1)) * (rows >= FEWEST_ROWS)
        if not sure.any():
            raise DataError(f"{rows[-1]:.0f} held-out rows are too few to promise a precision.")
        if sure[best := sure.argmax()] < wanted:
            raise DataError(
                f"no threshold gives a precision of {wanted} on enough held-out rows to rely on. "
                f"The most is {_rounded_down(sure[best])}, at a recall of {curve.recall[best]:.2g}."
            )
        hits = curve.true_positives[sure >= wanted][-1]
        is_enough = (curve.true_positives == hits) & (sure >= wanted)
        return float(curve.thresholds[is_enough][0])

    def for_cost(self, alarm: float, miss: float) -> float:
        """The middle one of the thresholds that cost within a standard error of the least."""
        curve, (_, hits, alarms) = self._checked(), self.squares
        costs = alarm * curve.false_positives - miss * curve.true_positives
        best = costs.argmin()
        variance = alarm**2 * np.abs(alarms - alarms[best]) + miss**2 * np.abs(hits - hits[best])
        near = curve.thresholds[costs - costs[best] <= np.sqrt(variance)]
        return float(np.median(near))

    def _checked(self) -> Curve:
        if not (self.curve.true_positives[-1] and self.curve.false_positives[-1]):
            raise DataError("all of the held-out rows had it, or none. Give the threshold itself.")
        return self.curve


def _at_least(share: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Wilson's lower bound, at one standard error, on a `share` that was seen in so many `rows`."""
    spread = np.sqrt(rows * share * (1 - share) + 1 / 4)
    return np.asarray((rows * share + 1 / 2 - spread) / (rows + 1))


def _rounded_down(share: float) -> float:
    return math.floor(1000 * share) / 1000
