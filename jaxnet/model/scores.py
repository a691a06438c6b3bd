"""What `evaluate` returned, as numbers and tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet.data import Choices, Task
from jaxnet.net import Table

LOWER_IS_BETTER = ("loss", "rmse", "mae")
MOST_PARTS = 50


def main_score(task: Task) -> str:
    """Several values are judged by R², as each may have units of its own."""
    if task.loss.task != "regression":
        return "loss"
    return "r2" if task.loss.size > 1 else "rmse"


def number(value: float, scale: float | None = None, digits: int = 3) -> str:
    """Written out in full, and as finely as `digits` of `scale`, which by default is itself."""
    size = abs(value if scale is None else scale)
    if not np.isfinite(size):
        return str(value)
    places = digits - 1 - int(np.floor(np.log10(size or 1)))
    return f"{round(float(value), max(0, places)) + 0.0:,.{max(0, places)}f}"


def beside_guess(score: float, guess: float) -> list[str]:
    """A model's score and a constant guess's, written equally finely."""
    return [number(value, max(abs(score), abs(guess) / 100), 4) for value in (score, guess)]


def overall(scores: Mapping[str, Any]) -> list[list[str]]:
    """Each score's name and `beside_guess`, less those whose units would mean nothing."""
    hidden = []
    if "rmse" in scores:
        hidden = ["loss", "rmse", "mae"] if "per_target" in scores else ["loss"]
    guesses = scores["baseline"]
    return [[k, *beside_guess(scores[k], guesses[k])] for k in guesses if k not in hidden]


def rules(task: Task) -> dict[int, str]:
    """For each output that a threshold decides, that in words."""
    cutoffs = task.cutoffs if isinstance(task, Choices) else {}
    rule = "It says {!r} where the chance of that is above {:.3g}."
    return {i: rule.format(task.names[i], cutoffs[i]) for i in list(cutoffs)[:MOST_PARTS]}


def of_scores(scores: Mapping[str, Any], footer: str) -> Table:
    """What `evaluate` returned, beside a constant guess."""
    return Table.of([["Score", "Model", "Constant guess"], *overall(scores)], {1, 2}, footer)


def of_parts(scores: Mapping[str, Any], classes: Sequence[object] | None) -> Table | None:
    """The scores of each target, class or output; or None if there is only one value."""
    if "per_class" not in scores and len(scores["per_output"]["rmse"]) == 1:
        return None
    if by_name := scores.get("per_target"):
        what = "Target"
    else:
        what = "Class" if "per_class" in scores else "Output"
        parts = scores.get("per_class") or scores["per_output"]
        values = [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]
        by_name = dict(zip(classes or range(len(values)), values, strict=True))
    header = list(max(by_name.values(), key=len))
    rows = [
        [str(name), *(_cell(own.get(key)) for key in header)]
        for name, own in list(by_name.items())[:MOST_PARTS]
    ]
    footer = f"And {len(by_name) - MOST_PARTS:,} more." if len(by_name) > MOST_PARTS else ""
    return Table.of([[what, *header], *rows], set(range(1, 1 + len(header))), footer)


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else number(value)
