"""Runs trials, one on each core, and then trains the chosen ones on all rows."""

import itertools
import math
import time
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from joblib import cpu_count

from jaxnet.backend import with_settings
from jaxnet.data import Task
from jaxnet.magic import proposals, selection
from jaxnet.magic.intervals import Intervals
from jaxnet.magic.space import Candidate, Space
from jaxnet.magic.trials import CrossValidation, Trial
from jaxnet.model import Ensemble

MOST_WORKERS = 16
FIRST_SECONDS, FIRST_SHARE = 2, 0.15
"""The first trial gets the larger of these, and so leaves a model early on."""

REFITS, REFITTING = 2, 0.4
"""The nets for each pick that train on all rows, and the most of the time that is kept for them."""

WHOLE = 6
"""How many of the folds' nets one that trained on all rows counts as."""

GENERATION = 16
"""Without a time limit, so many candidates share their parents, and the threads' order is moot."""

KEPT = 96
"""With more trials than this beside the picks, the worse half let go of their arrays."""

Job = Callable[[], Any]


class Findings(NamedTuple):
    """The `outputs` and `chosen` predictions that `selection.unseen` gives, and any `intervals`."""

    outputs: np.ndarray
    chosen: np.ndarray
    intervals: Intervals | None


class Search:
    """The `trials` so far, each with a seed of its own, and the ensemble of `size` picks."""

    def __init__(self, validation: CrossValidation, space: Space, size: int) -> None:
        self.validation, self.space, self.size = validation, space, size
        self.trials: list[Trial] = []
        self._parents: list[Candidate] = []
        self._renewal = 0
        is_cpu = jax.default_backend() == "cpu"
        self.workers = min(MOST_WORKERS, cpu_count()) if is_cpu else 2

    @property
    def usable(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.scores and trial.logits.size]

    def recipe(self) -> selection.Recipe:
        return selection.choose(self.usable, self.validation, -1, self.size)

    def run(self, count: float, deadline: float) -> Generator[Trial | None]:
        """Yields each trial as it ends, and None now and then. Closing it stops the threads."""
        first = self.validation.rigs[self._candidate(0).kind]
        examples, row = self.validation.examples, np.zeros(1, int)
        warming: list[Job] = [first.compile, lambda: first.predict(examples, first.blank(), row)]
        for _ in self._in_threads(iter(warming)):
            yield None
        for trial in self._in_threads(self._trials(count, deadline)):
            self.trials += [trial] if trial else []
            yield trial

    def polish(self, recipe: selection.Recipe, deadline: float | None) -> Findings:
        """Judges the `recipe`. With a `deadline`, it also trains the members on all rows."""
        validation, found = self.validation, dict[str, Any]()
        space = None if deadline is None else self.space
        jobs: list[Job] = [
            lambda: found.update(intervals=Intervals.of(validation, recipe, space, deadline or 0)),
            lambda: found.update(selection.unseen(self.usable, validation, self.size)),
        ]
        refits = self._refits(recipe, deadline) if deadline else ()
        list(self._in_threads(itertools.chain(jobs, refits)))
        return Findings(**found)

    def _in_threads(self, jobs: Iterator[Job | None]) -> Iterator[Any]:
        """What each job gives, and None now and then. A job of None waits for those before it."""
        self.validation.stop.clear()
        running: set[futures.Future[Any]] = set()
        with futures.ThreadPoolExecutor(self.workers) as pool:
            try:
                for job in itertools.chain(jobs, [None]):
                    if job:
                        running.add(pool.submit(with_settings(job)))
                    while len(running) >= (self.workers if job else 1):
                        done, running = futures.wait(running, 0.25, futures.FIRST_COMPLETED)
                        yield from [future.result() for future in done] or [None]
            finally:
                self.validation.stop.set()

    def _trials(self, count: float, deadline: float) -> Iterator[Job | None]:
        start, finished = time.perf_counter(), {trial.index for trial in self.trials}
        indices = (i for i in itertools.count() if i not in finished)
        for index in itertools.islice(indices, None if count == math.inf else int(count)):
            later, is_timed = index - len(proposals.PROVEN), deadline < math.inf
            if later >= 0 and not is_timed and not later % GENERATION:
                yield None
                self._renew_parents()
            elif later >= 0 and is_timed and len(self.trials) > self._renewal:
                self._renew_parents()
            one, now = self._candidate(index), time.perf_counter()
            reserve = min(self._refit_seconds(), REFITTING * (deadline - start))
            if index and deadline - now < reserve:
                return
            if self._can_compile(one.kind, deadline - now):
                quick = min(deadline, now + max(FIRST_SECONDS, FIRST_SHARE * (deadline - now)))
                yield partial(self.validation.run, index, one, deadline if index else quick)

    def _can_compile(self, kind: str, seconds: float) -> bool:
        rigs = self.validation.rigs
        return bool(rigs[kind].seconds) or seconds > 4 * max(rig.seconds for rig in rigs.values())

    def _renew_parents(self) -> None:
        """They are the ensemble's picks so far."""
        if not (usable := self.usable):
            return
        picks = selection.picks(usable, self.validation, -1, self.size)
        self._parents = [trial.candidate for trial in picks.elements()]
        self._renewal = len(self.trials) + min(GENERATION, len(self.trials) // 10)
        others = [t for t in selection.ranked(usable, self.validation.judge, -1) if t not in picks]
        for other in others[KEPT // 2 :] if len(others) > KEPT else ():
            other.params, other.whole, other.logits = [], [], np.empty(0)

    def _refit_seconds(self) -> float:
        """About how long all the refits would take, and one more trial."""
        usual = np.mean([trial.seconds for trial in self.trials] or 0)
        return float(usual * (1 + REFITS * self.size / self.validation.passes / self.workers))

    def _candidate(self, index: int) -> Candidate:
        rng = np.random.default_rng([self.validation.seed, index])
        one = proposals.proven(self.space, index % len(proposals.PROVEN), rng)
        if index < len(proposals.PROVEN):
            return one
        parents = self._parents or [one]
        return proposals.child(self.space, parents[rng.integers(len(parents))], rng)

    def _refits(self, recipe: selection.Recipe, deadline: float) -> Iterator[Job]:
        """As many as there is time for; or without a time limit, one for each member."""
        validation = self.validation

        def refit(trial: Trial, number: int) -> None:
            if params := validation.refit(trial, number, deadline):
                trial.whole.append(params)

        turns = [
            (number / picks, trial, number)
            for trial, picks in recipe.members.items()
            for number in range(len(trial.whole), REFITS * picks if deadline < math.inf else 1)
        ]
        turns.sort(key=lambda turn: turn[0])
        for _, trial, number in turns[: 3 * len(self.trials)]:  # A brief search stays brief.
            if time.perf_counter() + trial.seconds / validation.passes < deadline:
                yield partial(refit, trial, number)

    def model(self, recipe: selection.Recipe, task: Task) -> Ensemble:
        """Every net of every member, as ordinary models that do the `task`."""
        examples, members, shares = replace(self.validation.examples, task=task), [], []
        for trial, picks in recipe.members.items():
            host = self.validation.rigs[trial.candidate.kind].host
            nets, sharpness = trial.params + trial.whole, recipe.sharpness * trial.sharpness
            members += host.models(trial.candidate, examples, nets, sharpness)
            counts = np.array([1] * len(trial.params) + [WHOLE] * len(trial.whole))
            shares += list(picks * counts / counts.sum())
        return Ensemble(members, shares)
