"""Picks an ensemble from the trials, and estimates how it will do on new rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from jaxnet.data import Scores
from jaxnet.magic.judge import Judge, Priorities
from jaxnet.magic.trials import CrossValidation, Trial

CAUTION = 10
"""The weight, in rows, of the entropy of an ensemble's shares beside the logarithm of its loss."""

BLOCKS = 24
"""How many parts of the rows are left out in turn, to find an estimate's standard error."""


class Recipe(NamedTuple):
    """How to mix trials.

    Attributes:
        members: Each chosen trial, and how many times it counts.
        sharpness: A factor on every logit, which calibrates their average.
        priorities: The task's, which say what to predict from the probabilities.
    """

    members: Counter[Trial]
    sharpness: float = 1.0
    priorities: Priorities = None

    def outputs(self, judge: Judge, rows: np.ndarray) -> np.ndarray:
        each = (
            picks * judge.outputs(self.sharpness * trial.logits.compress(rows, 1))
            for trial, picks in self.members.items()
        )
        return np.asarray(sum(each) / self.members.total())


def ranked(trials: Sequence[Trial], judge: Judge, subset: int) -> list[Trial]:
    """From best to worst on one subset of the judged rows. Those that diverged come last."""
    return sorted(
        trials, key=lambda t: (judge.badness(t.scores[subset]) if t.scores else np.inf, t.index)
    )


def picks(
    trials: Sequence[Trial], validation: CrossValidation, subset: int, size: int
) -> Counter[Trial]:
    """Adds, `size` times, the trial that most lowers the loss of the average on a subset.

    The first few picks go to the leaders by the metric, unasked. A trial pays for being picked
    again, as among many that do about equally well, the best on few rows was only lucky.
    """
    rows = validation.subsets[subset]
    judge, trials = validation.judge.on(rows), ranked(trials, validation.judge, subset)
    evidence = np.stack([judge.evidence(judge.outputs(t.logits.compress(rows, 1))) for t in trials])
    counts, total = np.zeros(len(trials), int), np.zeros_like(evidence[0])
    for count in range(1, size + 1):
        crowding = (xlogy(counts + 1, counts + 1) - xlogy(counts, counts)) / count
        losses = judge.loss((total + evidence) / count) * np.exp(CAUTION * crowding / len(judge.y))
        best = count - 1 if count <= min(size, len(trials)) / 8 + 1 else losses.argmin()
        total += evidence[best]
        counts[best] += 1
    return Counter(
        {trials[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable") if counts[i]}
    )


def choose(trials: Sequence[Trial], validation: CrossValidation, subset: int, size: int) -> Recipe:
    rows, members = validation.subsets[subset], picks(trials, validation, subset, size)
    judge = validation.judge.on(rows)
    recipe = Recipe(members, judge.sharpness(lambda f: Recipe(members, f).outputs(judge, rows)))
    return recipe._replace(priorities=judge.priorities(recipe.outputs(judge, rows)))


def unseen(
    trials: Sequence[Trial], validation: CrossValidation, size: int
) -> dict[str, np.ndarray]:
    """The outputs and predictions for each part of the rows, by a recipe chosen without it."""
    judge = validation.judge
    outputs = np.empty(trials[0].logits.shape)
    chosen = judge.choose(trials[0].logits, None).copy()
    for subset, rows in enumerate(validation.subsets[:-1]):
        recipe = choose(trials, validation, subset, size)
        outputs[:, ~rows] = recipe.outputs(judge, ~rows)
        chosen[~rows] = judge.choose(outputs[:, ~rows], recipe.priorities)
    return {"outputs": outputs, "chosen": chosen}


def estimate(
    judge: Judge, outputs: np.ndarray, chosen: np.ndarray, units: np.ndarray, leader: float
) -> Scores:
    """The score, and how far 19 of 20 tests on a third as many new rows would lie from it.

    That counts the luck in both sets of rows. Rows that share a number in `units` share theirs.
    New rows also get far more nets than a judged row did. That may gain half as much again as
    averaging has gained over the score of the `leader`.
    """
    blocks = units % BLOCKS
    rests = [blocks != block for block in np.unique(blocks)]
    scores = [judge.on(rest).score(outputs[:, rest], chosen[rest]) for rest in rests]
    standard_error = np.sqrt((len(scores) - 1) * np.var(scores))
    score = judge.score(outputs, chosen)
    gain = max(0, judge.badness(leader) - judge.badness(score))
    return {
        "metric": judge.metric,
        "score": score,
        "baseline": judge.baseline(),
        "error": float(2 * np.sqrt(1 + 3) * standard_error + gain / 2),
    }
