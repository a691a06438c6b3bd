"""The compiled calls that train a host and predict with it."""

import math
import threading
import time
from typing import Any

import jax
import numpy as np

from jaxnet.backend import Compiled, bucket, on_padded, slices
from jaxnet.magic.host import Host
from jaxnet.tables.examples import Examples
from jaxnet.train.chunks import Metrics, run_chunk
from jaxnet.train.pure import Settings, TrainState

CHUNK_WORK = 5e8
"""Params times rows in one compiled call: about a twentieth of a second."""

_logits = Compiled(lambda net, params, state, x: net.logits(params, x, state=state))


class Rig:
    """A `host`, the most steps in a `chunk`, and how many `seconds` it took to compile."""

    def __init__(self, host: Host) -> None:
        self.host, self.batch_size, data = host, host.space.batch_size[1], host.examples.data
        most = min(256, data.capacity(self.batch_size))
        self.chunk = int(np.clip(CHUNK_WORK / (host.net.num_params * self.batch_size), 1, most))
        self.block = min(1024, bucket(math.ceil(data.count / 4)))
        self.seconds, self._lock = 0.0, threading.Lock()

    def compile(self) -> None:
        """Once, so that no candidate's time goes to it."""
        with self._lock:
            if not self.seconds:
                began, host, row = time.perf_counter(), self.host, np.zeros(1, int)
                blank = self.blank()
                self.take(host.examples, host.settings(host.largest), blank, row, 1)
                self.predict(host.examples, blank, row)
                self.seconds = time.perf_counter() - began

    def blank(self) -> TrainState:
        return self.host.start(self.host.largest, self.host.examples, 0)

    def take(
        self, examples: Examples, how: Settings, current: TrainState, rows: np.ndarray, size: int
    ) -> TrainState:
        """Trains on `rows`, `size` at a time."""
        encoding, shape = examples.encoding, (self.chunk, self.batch_size)
        batches = examples.data.only(rows).batches(encoding, examples.task, size, shape)
        steps = np.int32(len(rows) // size)
        outcome = run_chunk(
            self.host.net, how, Metrics(), encoding.scaling, current, batches, steps
        )
        after: TrainState = jax.block_until_ready(outcome.current)
        return after

    def predict(self, examples: Examples, current: TrainState, rows: np.ndarray) -> np.ndarray:
        """``(n, rows)`` logits, in the targets' units."""

        def block(x: np.ndarray) -> Any:
            return _logits(self.host.net, current.params, current.state, x)

        x, size = examples.data.x[rows], self.block
        logits = np.concatenate([on_padded(block, size, x[part]) for part in slices(len(x), size)])
        return np.ascontiguousarray(examples.task.restore(logits).T)
