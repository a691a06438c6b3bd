"""Runs trials, one on each core, until the time or the count is used up."""

import time
from collections.abc import Generator
from concurrent import futures
from dataclasses import replace

import jax
import numpy as np
from joblib import cpu_count

from jaxnet.backend import with_settings
from jaxnet.magic import selection
from jaxnet.magic.space import Space
from jaxnet.magic.trials import CrossValidation, Trial
from jaxnet.model import Ensemble, Model

MOST_WORKERS = 16
FIRST_SECONDS, FIRST_SHARE = 2, 0.08
"""The first trial gets the larger of these, and so leaves a model early on."""


class Search:
    """The `trials` so far. Each has a seed of its own, so the threads' order does not matter."""

    def __init__(self, validation: CrossValidation, space: Space) -> None:
        self.validation, self.space = validation, space
        self.trials: list[Trial] = []

    def run(self, count: float, deadline: float) -> Generator[Trial | None, None, None]:
        """Yields each trial as it ends, and None now and then. Closing it stops the threads."""
        validation, finished = self.validation, {trial.index for trial in self.trials}
        indices = (i for i in range(2**31) if i not in finished)
        workers = min(MOST_WORKERS, cpu_count()) if jax.default_backend() == "cpu" else 2
        validation.stop.clear()
        with futures.ThreadPoolExecutor(max(2, workers)) as pool:
            try:
                first = self.space.candidate(0, validation.seed)
                compiling = pool.submit(with_settings(validation.compile), first)
                validation.predict(validation.host.start(first, 0), validation.folds[0].held[:1])
                compiling.result()
                running: set[futures.Future[Trial]] = set()
                closing = 0.03 * min(deadline - time.perf_counter(), 100)
                while True:
                    left = deadline - time.perf_counter()
                    must = not self.trials and not running
                    if count and len(running) < workers and (left > closing or must):
                        running.add(pool.submit(with_settings(self._try), next(indices), left))
                        count -= 1
                        continue
                    if not running:
                        return
                    done, running = futures.wait(running, 0.25, futures.FIRST_COMPLETED)
                    yield from [self._add(future.result()) for future in done]
                    yield None
            finally:
                validation.stop.set()

    def _try(self, index: int, left: float) -> Trial:
        candidate = self.space.candidate(index, self.validation.seed)
        quick = min(left, max(FIRST_SECONDS, FIRST_SHARE * left))
        return self.validation.run(index, candidate, left if index else quick)

    def _add(self, trial: Trial) -> Trial:
        """Records `trial`, and lets go of the arrays of those that can no longer be chosen."""
        self.trials.append(trial)
        judge, subsets = self.validation.judge, range(len(self.validation.subsets))
        lists = [
            {t.index for t in selection.shortlist(self.trials, judge, subset)} for subset in subsets
        ]
        for other in self.trials:
            if other.index not in lists[-1]:
                other.params = []
            if not any(other.index in indices for indices in lists):
                other.logits = np.empty(0)
        return trial

    def recipe(self, size: int) -> selection.Recipe:
        judge = self.validation.judge
        best = selection.shortlist(self.trials, judge, -1)
        return selection.choose(best, judge, self.validation.subsets[-1], size)

    def model(self, recipe: selection.Recipe) -> Ensemble:
        """Every fold's net of every member, as ordinary models."""
        host, members, shares = self.validation.host, [], []
        task = replace(host.examples.task, priorities=recipe.priorities)
        for trial, count in recipe.members:
            # Nets that differ only in how they started or trained share a compilation.
            net = host.net_of(replace(trial.candidate, drop_prob=0, frequency=1))
            last = list(net.param_shapes)[-1]
            for fold_params in trial.params:
                params = host.extract(net, fold_params)
                params[last] = {name: recipe.sharpness * a for name, a in params[last].items()}
                members.append(Model(net, params, inputs=host.examples.encoding, task=task))
                shares.append(count)
        return Ensemble(members, shares)
