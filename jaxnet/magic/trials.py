"""Cross-validates one candidate, within the time that it is allowed."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.backend import Compiled, bucket, on_padded, slices
from jaxnet.magic.folds import Fold
from jaxnet.magic.host import Host
from jaxnet.magic.judge import Judge
from jaxnet.magic.pace import Pace
from jaxnet.magic.screen import idle_texts
from jaxnet.magic.space import Candidate
from jaxnet.train.chunks import Metrics, run_chunk
from jaxnet.train.pure import Settings, TrainState

CHECKS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0)
"""How far into its training a fold's net is judged. It is kept at the best of these.

Regression keeps the last. Averaging repairs overfitted values better than half-trained ones.
"""
CHUNK_WORK = 5e8
"""Params times rows in one compiled call: about a tenth of a second."""
JUDGED_ROWS, JUDGED_VALUES = 50_000, 1_000_000

_logits = Compiled(lambda net, params, state, x: net.logits(params, x, state=state))


@dataclass
class Trial:
    """What came of one candidate.

    Attributes:
        index: Its place in the search.
        epochs: How many it ran for, which a time limit may have cut.
        scores: Its score without each part of the judged rows, and last with all. Empty if it
            diverged.
        logits: ``(n, rows)`` for the judged rows, each from the fold that held it out.
        params: The host's params from each fold, or from the one that trained on all rows.
    """

    index: int
    candidate: Candidate
    epochs: float
    seconds: float
    scores: list[float]
    logits: np.ndarray
    params: list[Any]


class Check(NamedTuple):
    """A fold's net at one moment, with its logits and summed loss on the rows held out."""

    loss: float
    logits: np.ndarray
    params: Any
    epochs: float


class Stopped(Exception):
    """The search was told to stop."""


class CrossValidation:
    """The data and folds on which candidates are tried. Threads may share it."""

    def __init__(self, host: Host, folds: list[Fold], metric: str, seed: int) -> None:
        data, rng = host.examples.data, np.random.default_rng([seed, 0, 1])
        self.data, self.task = replace(data, x=np.ascontiguousarray(data.x)), host.examples.task
        self.host, self.seed, self.stop = host, seed, threading.Event()
        most = max(1, min(JUDGED_ROWS, JUDGED_VALUES // host.net.out_shape[0]) // len(folds))
        self.folds = [Fold(train, np.sort(rng.permutation(held)[:most])) for train, held in folds]
        self.idle = [idle_texts(host.examples, fold.train) for fold in self.folds]
        self.judged = folds = [fold for fold in self.folds if len(fold.held)]
        held = np.concatenate([fold.held for fold in folds])
        self.all_rows = Judge(self.task, metric, data.y, host.examples.sample_weight, data.weights)
        self.judge = self.all_rows.on(held)
        fold_of = np.repeat(range(len(folds)), [len(fold.held) for fold in folds])
        parts = fold_of % 5 if len(folds) > 1 else 2 * np.arange(len(held)) // len(held)
        self.subsets = [parts != part for part in np.unique(parts)] + [parts >= 0]
        """The judged rows without each part in turn, and last all of them."""

        work = host.net.num_params * host.batch_size
        self.chunk = int(np.clip(CHUNK_WORK / work, 1, min(256, data.capacity(host.batch_size))))

    def compile(self, candidate: Candidate) -> None:
        """Takes one step, so that no candidate's time goes to compilation."""
        current = self.host.start(candidate, 0)
        self._take(self.host.settings(candidate), current, np.zeros(1, int), 1)

    def run(self, index: int, candidate: Candidate, seconds: float) -> Trial:
        """Raises `Stopped` soon after `stop` is set."""
        start, runs = time.perf_counter(), []
        for k in range(len(self.folds)):
            share = (start + seconds - time.perf_counter()) / (len(self.folds) - k)
            rng = np.random.default_rng([self.seed, index, k, 1])
            runs.append(list(self._checks(candidate, k, rng, share)))
        losses = np.array([[check.loss for check in run] for run in runs])
        # A fold is kept at the check that suited the others, so its own rows stay unseen.
        kept = [run[np.delete(losses, k, 0).sum(axis=0).argmin()] for k, run in enumerate(runs)]
        logits, scores = np.concatenate([check.logits for check in kept], axis=1), []
        if np.isfinite(losses[:, -1]).all() and np.isfinite(logits).all():
            outputs = self.judge.outputs(logits)
            scores = [self.judge.on(rows).score(outputs[:, rows]) for rows in self.subsets]
        epochs, seconds = float(np.mean([r[-1].epochs for r in runs])), time.perf_counter() - start
        params = [check.params for check in kept[len(self.judged) :] or kept]
        return Trial(index, candidate, epochs, seconds, scores, logits, params)

    def _checks(
        self, candidate: Candidate, k: int, rng: np.random.Generator, seconds: float
    ) -> Iterator[Check]:
        """Trains on fold `k`, and stops to look at each of `CHECKS`."""
        fold = self.folds[k]
        size, held = min(candidate.batch_size, len(fold.train)), fold.held
        pace = Pace(math.ceil(candidate.epochs * len(fold.train) / size), seconds)
        judge = self.all_rows.on(held)
        waiting = np.empty(0, int)
        current = self.host.start(candidate, int(rng.integers(2**32)), self.idle[k])
        for goal in CHECKS if self.task.classes and len(self.judged) > 1 else CHECKS[-1:]:
            while steps := pace.towards(goal, self.chunk):
                if self.stop.is_set():
                    raise Stopped
                while len(waiting) < steps * size:
                    waiting = np.concatenate([waiting, rng.permutation(fold.train)])
                order, waiting = np.split(waiting, [steps * size])
                start = pace.progress - pace.stride * (pace.done + 0.5)
                settings = self.host.settings(candidate, start, pace.stride)
                current = self._take(settings, current, order, size)
            # A fold that holds nothing out still has a row to show if it has diverged.
            logits = self.predict(current, held if len(held) else fold.train[:1])
            with np.errstate(all="ignore"):
                loss, logits = 0 * logits.sum(), logits[:, : len(held)]
                if len(held):
                    loss = judge.loss(judge.evidence(judge.outputs(logits))) * judge.emphasis.sum()
            epochs = pace.done * size / len(fold.train)
            yield Check(loss if np.isfinite(loss) else np.inf, logits, current.params, epochs)

    def _take(
        self, settings: Settings, current: TrainState, rows: np.ndarray, size: int
    ) -> TrainState:
        """Trains on `rows`, `size` at a time."""
        host, encoding = self.host, self.host.examples.encoding
        shape, steps = (self.chunk, host.batch_size), np.int32(len(rows) // size)
        batches = self.data.only(rows).batches(encoding, self.task, size, shape)
        outcome = run_chunk(
            host.net, settings, Metrics(), encoding.scaling, current, batches, steps
        )
        after: TrainState = jax.block_until_ready(outcome.current)
        return after

    def predict(self, current: TrainState, rows: np.ndarray) -> np.ndarray:
        """``(n, rows)`` logits, in the targets' units."""

        def block(x: np.ndarray) -> Any:
            return _logits(self.host.net, current.params, current.state, x)

        x, size = self.data.x[rows], min(1024, bucket(len(self.folds[0].held)))
        logits = np.concatenate([on_padded(block, size, x[part]) for part in slices(len(x), size)])
        return np.ascontiguousarray(self.task.restore(logits).T)
