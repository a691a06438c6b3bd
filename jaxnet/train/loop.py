"""The training loop: many steps in each compiled call, in chunks short enough to interrupt."""

import bisect
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.augment import centre
from jaxnet.blocks import compiled, compiled_small, on_padded, take
from jaxnet.forward import Params, State
from jaxnet.layers import Targets
from jaxnet.model import batch_limit
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing
from jaxnet.targets import has_labels
from jaxnet.train.dataset import Batches
from jaxnet.train.devices import Devices, on_every_device
from jaxnet.train.prepare import Rows
from jaxnet.train.pure import Settings, TrainState, all_finite, example_losses, step

CHUNK_SECONDS = 0.7
SMALL_PARAMS = 200_000

Chunk = tuple[Batches, np.ndarray]
"""Batches on the devices, and the row weights of the steps that they hold."""

History = dict[str, list[float]]
"""One value an epoch: "loss", for classes "accuracy", and with validation the same after "val_"."""


class Totals(NamedTuple):
    """Weighted sums over rows."""

    weight: float = 0.0
    loss: float = 0.0
    correct: float = 0.0

    def figures(self, y: Targets) -> dict[str, float]:
        accuracy = {"accuracy": float(self.correct / self.weight)} if has_labels(y) else {}
        return {"loss": float(self.loss / self.weight)} | accuracy


class Run(NamedTuple):
    """All that a run needs to go on. It is replaced in one assignment, so it is always whole.

    Attributes:
        current: The weights and the optimizer's state.
        history: The figures of the epochs that have finished.
        done: How many rows of the present epoch have been used.
        totals: Their sums.
        best: With early stopping, the params and state of the best epoch.
    """

    current: TrainState
    history: History
    done: int = 0
    totals: Totals = Totals()
    best: tuple[Params, State] | None = None

    @property
    def epochs(self) -> int:
        return len(self.history.get("loss", []))


def _correct(logits: Array, y: Targets) -> Array:
    return logits.argmax(axis=1) == y if has_labels(y) else jnp.zeros(len(logits), bool)


def _run_chunk(
    net: Net,
    settings: Settings,
    current: TrainState,
    batches: Batches,
    count: Array,
    pixels: tuple[Array, Array],
) -> tuple[TrainState, Array, Array]:
    """Takes the first `count` steps. As that is traced, one compilation serves any length.

    Also returns each step's mean loss and number correct, and whether all stayed finite.
    """

    def one(i: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        current, record = carry
        x, y, weights = take(batches, i)
        x = x * pixels[0] + pixels[1] if x.dtype == jnp.uint8 else x
        current, info = step(net, settings, current, x, y, weights)
        correct = (weights * _correct(info.logits, y)).sum()
        return current, record.at[i].set(jnp.stack([info.loss, correct]))

    record = jnp.zeros((len(batches.weights), 2))
    current, record = jax.lax.fori_loop(0, count, one, (current, record))
    finite = all_finite(current.params, current.state, record)
    result: tuple[TrainState, Array, Array] = on_every_device((current, record, finite))
    return result


_run_large, _run_small = compiled(_run_chunk), compiled_small(_run_chunk)


@compiled
def _score(
    net: Net, settings: Settings, params: Params, state: State, x: Array, y: Targets
) -> Array:
    logits = net.logits(params, x, state=state)
    return jnp.stack([example_losses(net, settings, logits, y), _correct(logits, y)], axis=1)


class Diverged(Exception):
    """Step number ``args[0]`` left the loss or the weights not finite."""


class Loop:
    """Moves a `run` on through epochs. Whenever it is stopped, the weights are finite."""

    def __init__(
        self, net: Net, settings: Settings, steps: Preprocessing, run: Run, devices: Devices
    ) -> None:
        self.net, self.steps, self.devices = net, steps, devices
        self.run = run._replace(current=devices.put(run.current))
        pixels = tuple(np.resize(factor, net.in_shape[-1]) for factor in steps.pixel_factors())
        self.settings, self.pixels = devices.put((settings, pixels))
        self.chunk_steps = 1
        self._ahead: Iterator[Chunk] | None = None
        is_small = len(net.in_shape) == 1 and net.num_params < SMALL_PARAMS
        self._run_chunk = _run_small if is_small else _run_large

    def epoch(self, data: Rows, batch_size: int, *, read_ahead: bool = False) -> Iterator[Run]:
        """Trains on the rest of the present epoch, and yields after each chunk.

        With `read_ahead`, the next epoch's first chunk is gathered while this one's last runs.
        """
        capacity, number = data.sample.capacity(batch_size), self.run.epochs + 1
        chunks = self._ahead or self._chunks(data, batch_size, number, self.run.done)
        following, self._ahead = next(chunks, None), None
        while following:
            (batches, weights), started = following, time.perf_counter()
            after, record, finite = self._take(batches, count := len(weights))
            following = next(chunks, None)  # The device is busy meanwhile.
            if read_ahead and not following:
                chunks = self._chunks(data, batch_size, number + 1, 0)
                self._ahead = itertools.chain([next(chunks)], chunks)
            if not finite:
                self._stop_before_divergence(batches, count)
            wanted = max(1, CHUNK_SECONDS * count / (time.perf_counter() - started))
            self.chunk_steps = int(self.devices.of_all(int(min(wanted, capacity))).min())
            rows, (loss, correct) = (weights > 0).sum(axis=1), np.asarray(record, float)[:count].T
            by_step = np.stack([weights.sum(axis=1), loss * rows, correct], axis=1)
            # Added in order, so that where chunks end does not show even in the last digit.
            totals = Totals(
                *np.concatenate([[self.run.totals], by_step]).cumsum(axis=0)[-1].tolist()
            )
            done = self.run.done + int(rows.sum())
            self.run = self.run._replace(current=after, done=done, totals=totals)
            yield self.run

    def score(self, data: Rows, arrays: tuple[Params, State] | None = None) -> Totals:
        """The totals over `data` in prediction mode, with the present weights unless given."""
        size, totals, read = min(256, batch_limit(self.net)), np.zeros(3), data.reader()
        own = self.devices.local(self.settings), *(arrays or self.arrays())
        while len(rows := (part := read(size)).rows):
            x = self.steps.inputs(centre(part.x, self.net.in_shape)[rows])
            y, weights = self.steps.targets(take(part.y, rows)), part.weights[rows]
            scores = on_padded(lambda *batch: _score(self.net, *own, *batch), size, x, y)
            totals += [weights.sum(), *(weights @ scores)]
        return Totals(*totals)

    def arrays(self) -> tuple[Params, State]:
        """The present params and state, on one device."""
        params, state = self.devices.local(self.run.current[:2])
        return params, state

    def _chunks(self, data: Rows, batch_size: int, epoch: int, done: int) -> Iterator[Chunk]:
        width, read = batch_size + -batch_size % self.devices.count, data.reader(epoch, done)
        while len((part := read(self.chunk_steps * batch_size)).rows):
            batches = part.gather(self.steps, batch_size, width)
            weights = batches.weights[: -(-len(part.rows) // batch_size)]
            yield self.devices.put(batches, None, "rows"), weights

    def _take(self, batches: Batches, count: int) -> tuple[TrainState, Array, Array]:
        with self.devices.active():
            result: tuple[TrainState, Array, Array] = self._run_chunk(
                self.net, self.settings, self.run.current, batches, np.int32(count), self.pixels
            )
        return result

    def _stop_before_divergence(self, batches: Batches, count: int) -> None:
        """Replays shorter parts of a chunk that failed, to find its last good step."""
        good = bisect.bisect(range(1, count), False, key=lambda n: not self._take(batches, n)[2])
        self.run = self.run._replace(current=self._take(batches, good)[0])
        raise Diverged(int(self.run.current.step) + 1)
