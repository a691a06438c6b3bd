"""Picks an ensemble from the trials, and estimates how it will do on new rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from jaxnet.magic.judge import Judge
from jaxnet.magic.space import PROVEN
from jaxnet.magic.trials import Trial

SHORTLIST = 20


class Recipe(NamedTuple):
    """How to mix trials.

    Attributes:
        members: Each chosen trial, and how many times it counts.
        sharpness: A factor on every logit, as an average of nets is too unsure of itself.
        priorities: A factor on each class's probability, when one class is to be chosen.
    """

    members: list[tuple[Trial, int]]
    sharpness: float = 1.0
    priorities: tuple[float, ...] | None = None

    def outputs(self, judge: Judge, rows: np.ndarray) -> np.ndarray:
        each = (
            n * judge.outputs(self.sharpness * t.logits.compress(rows, 1)) for t, n in self.members
        )
        return np.asarray(sum(each) / sum(n for _, n in self.members))


def ranked(trials: Sequence[Trial], judge: Judge, subset: int) -> list[Trial]:
    """From best to worst on one subset of the judged rows. Those that diverged come last."""
    return sorted(
        trials, key=lambda t: (judge.badness(t.scores[subset]) if t.scores else np.inf, t.index)
    )


def shortlist(trials: Sequence[Trial], judge: Judge, subset: int) -> list[Trial]:
    """The best trials on one subset of the judged rows, and then the other proven ones.

    The best tend to be alike, and a net that overfits alone may still help their average.
    """
    finished = ranked([trial for trial in trials if trial.scores], judge, subset)
    return [t for place, t in enumerate(finished) if place < SHORTLIST or t.index < len(PROVEN)]


def choose(trials: Sequence[Trial], judge: Judge, rows: np.ndarray, size: int) -> Recipe:
    """Adds, `size` times, the trial that most lowers the loss of the average on `rows`.

    `trials` are sorted. The first quarter of the picks go to the leaders unasked, as a hedge.
    """
    judge = judge.on(rows)
    evidence = np.stack([judge.evidence(judge.outputs(t.logits.compress(rows, 1))) for t in trials])
    picks: Counter[int] = Counter()
    total = np.zeros_like(evidence[0])
    for count in range(1, size + 1):
        is_hedge = count <= min(size, len(trials)) / 4 + 0.5
        best = count - 1 if is_hedge else int(judge.loss((total + evidence) / count).argmin())
        total += evidence[best]
        picks[best] += 1
    recipe = Recipe([(trials[i], n) for i, n in picks.most_common()])
    if not judge.has_classes:
        return recipe

    def loss(log_sharpness: float) -> float:
        outputs = recipe._replace(sharpness=2.0 ** float(log_sharpness)).outputs(judge, rows)
        # The penalty stands for one doubtful row, so a few lucky ones cannot breed certainty.
        return float(judge.loss(judge.evidence(outputs)) + log_sharpness**2 / len(judge.y))

    found = minimize_scalar(loss, bounds=(-2, 2), method="bounded", options={"xatol": 0.05})
    recipe = recipe._replace(sharpness=2.0 ** float(found.x))
    return recipe._replace(priorities=judge.priorities(recipe.outputs(judge, rows)))


def unseen(
    trials: Sequence[Trial], judge: Judge, subsets: list[np.ndarray], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The outputs and predictions for each part of the rows, by a recipe chosen without it."""
    best = shortlist(trials, judge, -1)[0]
    outputs, chosen = np.empty(best.logits.shape), np.empty_like(judge.y)
    for subset, rows in enumerate(subsets[:-1]):
        recipe = choose(shortlist(trials, judge, subset), judge, rows, size)
        outputs[:, ~rows] = recipe.outputs(judge, ~rows)
        chosen[~rows] = judge.choose(outputs[:, ~rows], recipe.priorities)
    return outputs, chosen
