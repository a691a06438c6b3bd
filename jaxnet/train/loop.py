"""The training loop: many steps in each compiled call, in chunks short enough to interrupt."""

import bisect
import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.blocks import compiled, on_padded, slices, take
from jaxnet.layers import Targets
from jaxnet.model import batch_limit
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing
from jaxnet.targets import has_labels
from jaxnet.train.dataset import Batches, Dataset
from jaxnet.train.pure import Settings, TrainState, all_finite, example_losses, step

CHUNK_SECONDS = 0.7


class Totals(NamedTuple):
    """Weighted sums over rows."""

    weight: float
    loss: float
    correct: float

    def figures(self, y: Targets) -> dict[str, float]:
        accuracy = {"accuracy": float(self.correct / self.weight)} if has_labels(y) else {}
        return {"loss": float(self.loss / self.weight)} | accuracy


def _correct(logits: Array, y: Targets) -> Array:
    return logits.argmax(axis=1) == y if has_labels(y) else jnp.zeros(len(logits), bool)


@compiled
def _run_chunk(
    net: Net, settings: Settings, current: TrainState, batches: Batches, count: Array
) -> tuple[TrainState, Array, Array]:
    """Takes the first `count` steps. As that is traced, one compilation serves any length.

    Also returns each step's mean loss and number correct, and whether all stayed finite.
    """

    def one(i: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        current, record = carry
        x, y, weights = take(batches, i)
        current, info = step(net, settings, current, x, y, weights)
        correct = (weights * _correct(info.logits, y)).sum()
        return current, record.at[i].set(jnp.stack([info.loss, correct]))

    record = jnp.zeros((len(batches.weights), 2))
    current, record = jax.lax.fori_loop(0, count, one, (current, record))
    return current, record, all_finite(current.params, current.state, record)


@compiled
def _score(net: Net, settings: Settings, current: TrainState, x: Array, y: Targets) -> Array:
    logits = net.logits(current.params, x, state=current.state)
    return jnp.stack([example_losses(net, settings, logits, y), _correct(logits, y)], axis=1)


class Diverged(Exception):
    """Step number ``args[0]`` left the loss or the weights not finite."""


class Loop:
    """Moves `current` on through epochs. Whenever it is stopped, `current` is whole and finite."""

    def __init__(
        self, net: Net, settings: Settings, steps: Preprocessing, current: TrainState
    ) -> None:
        self.net, self.steps, self.current = net, steps, current
        self.settings = jax.device_put(settings)
        self.chunk_steps = 1

    def epoch(
        self, data: Dataset, order: np.ndarray, batch_size: int
    ) -> Iterator[tuple[int, Totals]]:
        """Trains on the rows in `order`. Yields each chunk's number of rows, and the totals."""
        # A batch larger than the data shrinks to one of a few sizes, which share compilations.
        grain = max(256, 1 << max(0, len(order).bit_length() - 3))
        batch_size = min(batch_size, -(-len(order) // grain) * grain)
        capacity = data.capacity(batch_size)

        def gather(start: int) -> tuple[Batches, int]:
            rows = order[start : start + min(self.chunk_steps, capacity) * batch_size]
            return data.gather(self.steps, rows, batch_size), len(rows)

        totals, done = np.zeros((1, 3)), 0
        following = gather(0)
        while done < len(order):
            (batches, rows), started = following, time.perf_counter()
            count = -(-rows // batch_size)
            after, record, finite = self._run(batches, count)
            done += rows
            if done < len(order):  # The device is busy meanwhile.
                following = gather(done)
            if not finite:
                self._stop_before_divergence(batches, count)
            self.current = after
            self.chunk_steps = max(1, int(CHUNK_SECONDS * count / (time.perf_counter() - started)))
            weights, (loss, correct) = batches.weights[:count], np.asarray(record, float)[:count].T
            by_step = np.stack([weights.sum(1), loss * (weights > 0).sum(1), correct], axis=1)
            # Added in order, so that where chunks end does not show even in the last digit.
            totals = np.concatenate([totals, by_step]).cumsum(axis=0)[-1:]
            yield rows, Totals(*totals[0])

    def score(self, data: Dataset) -> Totals:
        """The totals over `data` in prediction mode."""
        size, totals = min(256, batch_limit(self.net)), np.zeros(2)
        for part in slices(len(data.rows), size):
            rows = data.rows[part]
            x, y = self.steps.inputs(data.x[rows]), self.steps.targets(take(data.y, rows))
            scores = on_padded(
                lambda *b: _score(self.net, self.settings, self.current, *b), size, x, y
            )
            totals += data.weights[rows] @ scores
        return Totals(data.weights[data.rows].sum(), *totals)

    def _run(self, batches: Batches, count: int) -> tuple[TrainState, Array, Array]:
        result: tuple[TrainState, Array, Array] = _run_chunk(
            self.net, self.settings, self.current, batches, np.int32(count)
        )
        return result

    def _stop_before_divergence(self, batches: Batches, count: int) -> None:
        """Replays shorter parts of a chunk that failed, to find its last good step."""
        good = bisect.bisect(range(1, count), False, key=lambda n: not self._run(batches, n)[2])
        self.current = self._run(batches, good)[0]
        raise Diverged(int(self.current.step) + 1)
