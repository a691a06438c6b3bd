"""Trains one candidate on each fold, within the time that it is allowed."""

import math
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxnet.magic.folds import Fold, units
from jaxnet.magic.judge import Judge
from jaxnet.magic.pace import Pace
from jaxnet.magic.rig import Rig
from jaxnet.magic.screen import idle_texts
from jaxnet.magic.space import Candidate
from jaxnet.tables.examples import Examples
from jaxnet.train.pure import TrainState

JUDGED_ROWS, JUDGED_VALUES = 50_000, 1_000_000


@dataclass(eq=False)
class Trial:
    """What came of one candidate.

    Attributes:
        index: Its place in the search.
        epochs: How many it ran for, which a time limit may have cut.
        logits: ``(n, rows)`` for the judged rows, each from the fold that held it out.
        params: The host's params from each fold, unless the folds are in time order.
        whole: Those of its nets that trained on all rows.
        sharpness: A factor on its logits, which `logits` includes, against overconfidence.
        scores: Its score without each part of the judged rows, and last with all. Empty if it
            diverged.
    """

    index: int
    candidate: Candidate
    epochs: float
    seconds: float
    logits: np.ndarray
    params: list[Any]
    whole: list[Any]
    sharpness: float = 1.0
    scores: list[float] = field(default_factory=list)


class Stopped(Exception):
    """The search was told to stop."""


class CrossValidation:
    """The rows and folds on which candidates are tried. Threads may share it.

    Attributes:
        passes: How many times the folds train on a row, on average.
        held: The judged rows, fold by fold.
        distinct: Where each first stands in `held`, as a splitter may hold a row out again.
        units: For each, as in `folds.units`.
        subsets: The judged rows without each of up to five parts in turn, and last all of them.
    """

    def __init__(
        self, examples: Examples, folds: list[Fold], judge: Judge, rigs: dict[str, Rig], seed: int
    ) -> None:
        data, rng = examples.data, np.random.default_rng([seed, 0, 1])
        self.examples = replace(examples, data=replace(data, x=np.ascontiguousarray(data.x)))
        self.rigs, self.seed, self.stop = rigs, seed, threading.Event()
        most = max(1, min(JUDGED_ROWS, JUDGED_VALUES // examples.task.loss.size) // len(folds))
        self.folds = [Fold(train, np.sort(rng.permutation(held)[:most])) for train, held in folds]
        self.idle = [idle_texts(examples, fold.train) for fold in self.folds]
        self.passes = sum(len(fold.train) for fold in folds) / data.count
        sizes = [len(fold.held) for fold in self.folds if len(fold.held)]
        self.held = np.concatenate([fold.held for fold in self.folds])
        self.judge, fold_of = judge.on(self.held), np.repeat(range(len(sizes)), sizes)
        _, self.distinct, places = np.unique(self.held, return_index=True, return_inverse=True)
        self.units, parts = units(examples, self.held), fold_of[self.distinct][places] % 5
        parts = parts if parts.any() else self.units % 2
        self.subsets = [parts != part for part in np.unique(parts)] + [parts >= 0]

    def run(self, index: int, candidate: Candidate, deadline: float) -> Trial:
        """Raises `Stopped` soon after `stop` is set."""
        rig, examples = self.rigs[candidate.kind], self.examples
        rig.compile()
        start, runs = time.perf_counter(), []
        for k, fold in enumerate(self.folds):
            seconds = (deadline - time.perf_counter()) / (len(self.folds) - k)
            runs.append(self._train(candidate, fold.train, self.idle[k], seconds, [index, k, 1]))
        states, epochs = zip(*runs, strict=True)
        # A fold that holds nothing out still has a row to show if it has diverged.
        each = [
            rig.predict(examples, state, np.append(held, train[0]))
            for state, (train, held) in zip(states, self.folds, strict=True)
        ]
        logits, params = np.hstack([own[:, :-1] for own in each]), [s.params for s in states]
        nets = (params, []) if len(self.folds[-1].held) else ([], params[-1:])
        trial = Trial(index, candidate, np.mean(epochs), time.perf_counter() - start, logits, *nets)
        return self._scored(trial) if all(np.isfinite(own).all() for own in each) else trial

    def _scored(self, trial: Trial) -> Trial:
        """An average is less sure than its members, so each is brought only halfway to its best."""
        judge = self.judge
        sharpness = judge.sharpness(lambda factor: judge.outputs(factor * trial.logits)) ** 0.5
        outputs = judge.outputs(logits := sharpness * trial.logits)
        scores = [judge.on(rows).score(outputs[:, rows]) for rows in self.subsets]
        return replace(trial, logits=logits, sharpness=sharpness, scores=scores)

    def refit(self, trial: Trial, number: int, deadline: float) -> Any:
        """The params of the trial's `number`th net on all rows; or None, if it diverged."""
        one = replace(trial.candidate, epochs=math.ceil(trial.epochs))
        rows = self.examples.data.rows
        idle = [name for name in self.idle[0] if all(name in own for own in self.idle)]
        seconds = deadline - time.perf_counter()
        current, epochs = self._train(one, rows, idle, seconds, [trial.index, number, 2])
        is_sound = np.isfinite(self.rigs[one.kind].predict(self.examples, current, rows[:64])).all()
        return current.params if is_sound and epochs > 0.7 * trial.epochs else None

    def _train(
        self, one: Candidate, rows: np.ndarray, idle: list[str], seconds: float, path: list[int]
    ) -> tuple[TrainState, float]:
        """A trained net, and how many epochs it had. Its random numbers follow from the `path`."""
        rig, rng = self.rigs[one.kind], np.random.default_rng([self.seed, *path])
        size, waiting = min(one.batch_size, len(rows)), np.empty(0, int)
        pace = Pace(math.ceil(one.epochs * len(rows) / size), seconds)
        current = rig.host.start(one, self.examples, int(rng.integers(2**32)), idle)
        while steps := pace.next(rig.chunk):
            if self.stop.is_set():
                raise Stopped
            epochs = math.ceil((steps * size - len(waiting)) / len(rows))
            waiting = np.concatenate([waiting, *(rng.permutation(rows) for _ in range(epochs))])
            order, waiting = np.split(waiting, [steps * size])
            start = pace.progress - pace.stride * (pace.done + 0.5)
            settings = rig.host.settings(one, start, pace.stride)
            current = rig.take(self.examples, settings, current, order, size)
        return current, pace.done * size / len(rows)
