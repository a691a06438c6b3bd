"""The report's charts of probabilities. Every axis is in percent."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from jaxnet.data import Curve
from jaxnet.plot.canvas import BLUE, GREY, ORANGE
from jaxnet.plot.charts import axes, chart
from jaxnet.plot.markup import Html, say

BINS = 10


def interval(hits: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% confidence interval for the share of `hits`."""
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return low, high


def rankings(is_true: np.ndarray, chance: np.ndarray, threshold: float, name: Html) -> list[Html]:
    """The ROC and precision-recall curves of the class with that `name`."""
    curve = Curve.of(is_true, chance)
    at = np.flatnonzero(curve.thresholds > threshold)[-1]
    roc, pr = _square(), _square()
    roc.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    roc.plot(curve.false_positive_rate, curve.recall, color=BLUE)
    _mark(roc, curve.false_positive_rate[at], curve.recall[at], threshold)
    pr.plot([0, 1], [is_true.mean()] * 2, "--", color=GREY, lw=1)
    pr.plot(curve.recall, curve.precision, color=BLUE, drawstyle="steps-pre")
    _mark(pr, curve.recall[at], curve.precision[at], threshold)
    finds = say("Rows of {} that it finds (recall)", name)
    notes = (
        "To find more, it must raise more false alarms. The dashed line is guessing.",
        "The more it finds, the fewer of its finds are right. The dashed line is guessing.",
    )
    others, right = say("Other rows that it calls {}", name), "Finds that are right (precision)"
    return [
        chart(roc, f"ROC curve: area {curve.roc_auc:.3f}", notes[0], others, finds),
        chart(
            pr, f"Precision and recall: area {curve.average_precision:.3f}", notes[1], finds, right
        ),
    ]


def calibration(
    is_true: np.ndarray, chance: np.ndarray, x: object, y: object, threshold: float | None = None
) -> Html:
    """How often a thing is true, by the `chance` that it was given."""
    ax, bins = _square(), np.minimum(chance * BINS // 1, BINS - 1)
    groups = [bins == k for k in np.unique(bins)]
    said = [chance[group].mean() for group in groups]
    ax.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    ax.vlines(said, *np.array([interval(is_true[g]) for g in groups]).T, color=BLUE, alpha=0.35)
    ax.plot(said, [is_true[group].mean() for group in groups], "o", color=BLUE, ms=4)
    if threshold is not None:
        ax.axvline(threshold, color=ORANGE, lw=1)
        ax.set_title(f"│ {_named(threshold)}", color=ORANGE, size=9)
    note = "Honest probabilities lie on the dashed line. A long bar means few rows."
    return chart(ax, "Calibration", note, x, y)


def surest(hits: np.ndarray, sure: np.ndarray) -> Html:
    """How often it is right, if it may pass over the rows of which it is least `sure`."""
    ax, counts = _square(), np.arange(1, len(hits) + 1)
    ax.plot(counts / len(hits), hits[np.argsort(-sure)].cumsum() / counts, color=BLUE)
    note = "What is gained if the rows that it doubts most are left to a person."
    names = "Rows that it answers, surest first", "Answers that are right"
    return chart(ax, "When it is sure", note, *names)


def _square() -> Axes:
    ax = axes(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.yaxis.set_major_formatter("{x:.0%}")
    return ax


def _mark(ax: Axes, x: float, y: float, threshold: float) -> None:
    ax.plot(x, y, "o", color=ORANGE)
    ax.set_title(f"● {_named(threshold)}", color=ORANGE, size=9)


def _named(threshold: float) -> str:
    return f"its threshold, {100 * threshold:.3g}%"
