"""Many steps in each compiled call, in chunks short enough to interrupt."""

import bisect
import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.backend import Compiled, on_padded, take
from jaxnet.data import Batches, Inputs, Rows, Scaling, Task, read
from jaxnet.layers import Arrays, Each, Targets, by_row, shares
from jaxnet.net import Net, Params, State
from jaxnet.train.devices import Devices, on_every_device
from jaxnet.train.own_loss import OwnLoss
from jaxnet.train.pure import (
    LossFunction,
    Settings,
    TrainState,
    all_finite,
    example_losses,
    seen,
    step,
)

CHUNK_SECONDS = 0.7
SMALL_PARAMS = 200_000

Totals = dict[str, float]
"""Sums over rows: their "weight", and each figure times it."""


class Outcome(NamedTuple):
    """The state after a chunk, each step's sum of each figure, and whether all stayed finite."""

    current: TrainState
    record: Arrays
    finite: Array


@jax.tree_util.register_static
class Metrics(tuple[OwnLoss, ...]):
    """A user's own functions of outputs and targets."""

    def figures(self, net: Net, logits: Array, y: Targets) -> Arrays:
        """What a history follows besides the loss: a value for each row, by name."""
        outputs = net.loss_layer.apply({}, logits)
        own = {metric.name: by_row(metric, outputs, y) for metric in self}
        return by_row(net.loss_layer.figures, logits, y) | own


def _run_chunk(
    net: Net,
    settings: Settings,
    metrics: Metrics,
    scale: Scaling,
    current: TrainState,
    batches: Batches,
    count: int,
) -> Outcome:
    """Takes the first `count` steps. As that is traced, one compilation serves any length."""

    @jax.jit  # So that it is traced once, for its figures' names and for the loop.
    def one(current: TrainState, x: Any, y: Targets, weights: Array) -> tuple[TrainState, Arrays]:
        x, y = seen(net, settings, current, scale(x), y)
        current, info = step(net, replace(settings, augment=None), current, x, y, weights)
        figures = metrics.figures(net, info.logits, y)
        sums = {name: (shares(weights, y) * row).sum() for name, row in figures.items()}
        return current, sums | {"loss": info.loss}

    def recorded(i: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        current, sums = one(carry[0], *take(batches, i))
        return current, carry[1].at[i].set(jnp.stack([*sums.values()]))

    names = one.eval_shape(current, *take(batches, 0))[1]
    record = jnp.zeros((len(batches.weights), len(names)))
    current, record = jax.lax.fori_loop(0, count, recorded, (current, record))
    finite = all_finite(current.params, current.state, record)
    return on_every_device(Outcome(current, dict(zip(names, record.T, strict=True)), finite))


def _score_rows(
    net: Net, settings: Settings, metrics: Metrics, scale: Scaling, arrays: Any, x: Any, y: Targets
) -> Arrays:
    """Each row's figures, and as its "weight" how many positions it has that count."""
    logits = net.logits(arrays[0], scale(x), state=arrays[1])
    mass = y.like(logits).mass if isinstance(y, Each) else jnp.ones(len(logits))
    losses = example_losses(net, settings, logits, y)
    return {"weight": mass, "loss": losses} | metrics.figures(net, logits, y)


run_chunk, _run_small = (Compiled(_run_chunk, use, static=3) for use in ("usual", "small"))
_score = Compiled(_score_rows, static=3)


class Diverged(Exception):
    """The step after ``args[0]``, a `TrainState`, left the loss or the weights not finite."""


class Runner:
    """Feeds a net's steps with rows, on some `devices`. The state is its caller's."""

    def __init__(
        self,
        net: Net,
        settings: Settings,
        inputs: Inputs,
        task: Task,
        devices: Devices,
        metrics: Mapping[str, LossFunction] | None = None,
    ) -> None:
        self.net, self.inputs, self.task, self.devices = net, inputs, task, devices
        self.settings: Settings = devices.put(settings)
        self.scale = devices.put(inputs.scaling)
        self.own_loss = settings.loss and OwnLoss.of("loss", settings.loss, task)
        self.metrics = [OwnLoss.of(*pair, task) for pair in (metrics or {}).items()]
        self.counts_rows = bool(self.own_loss or self.metrics)
        self.chunk_steps = 1
        self._ahead: Iterator[tuple[Batches, np.ndarray]] | None = None
        is_small = (
            all(len(node.out_shape) == 1 for node in net.nodes) and net.num_params < SMALL_PARAMS
        )
        self._run_chunk = _run_small if is_small else run_chunk

    def epoch(
        self, current: TrainState, data: Rows, size: int, number: int, done: int, read_ahead: bool
    ) -> Iterator[tuple[TrainState, int, dict[str, np.ndarray]]]:
        """Trains on an epoch's rows after the first `done`, `size` at a time.

        After each chunk it yields the state, the rows used, and each step's `Totals`. With
        `read_ahead`, the next epoch's first chunk is gathered while this one's last runs.
        """
        chunks = self._ahead or self._chunks(data, size, number, done)
        following, self._ahead = next(chunks, None), None
        while following:
            (batches, weights), started = following, time.perf_counter()
            count, rows = len(weights), (weights > 0).sum(axis=1)
            take_steps = functools.partial(self._take, self._settings(rows[0]), current, batches)
            outcome = take_steps(count)
            following = next(chunks, None)  # The device is busy meanwhile.
            if read_ahead and not following:
                chunks = self._chunks(data, size, number + 1, 0)
                self._ahead = itertools.chain([next(chunks)], chunks)
            if not outcome.finite:
                raise Diverged(_last_finite(take_steps, count))
            wanted = max(1, CHUNK_SECONDS * count / (time.perf_counter() - started))
            steps = int(min(wanted, len(batches.weights)))
            self.chunk_steps = int(self.devices.of_all(steps).min())
            current = outcome.current
            record = {name: np.asarray(a, float)[:count] for name, a in outcome.record.items()}
            record |= {"weight": weights.sum(axis=1).astype(float), "loss": record["loss"] * rows}
            yield current, int(rows.sum()), record

    def score(self, data: Rows, batch_size: int, params: Params, state: State) -> Totals:
        """The totals over `data`, in prediction mode. A user's loss gets batches as in training."""
        most = 32 if self.net.out_shape[1:] else 256
        size = batch_size if self.counts_rows else min(most, self.net.block_rows)
        totals = Counter[str]()
        for part in read(data, lambda: size):
            own = self.devices.local((*self._settings(part.count), self.scale))
            score = functools.partial(_score, self.net, *own, (params, state))
            x, y, weights = take((part.x, part.y, part.weights), part.rows)
            scores = on_padded(
                score, size, self.inputs.cast(self.inputs.crop(x)), self.task.cast(y)
            )
            weights = weights * scores.pop("weight")
            totals.update({"weight": weights.sum()} | {k: weights @ a for k, a in scores.items()})
        return dict(totals)

    def _chunks(
        self, data: Rows, size: int, epoch: int, done: int
    ) -> Iterator[tuple[Batches, np.ndarray]]:
        """Batches on the devices, and the row weights of the steps that they hold."""
        shape = data.sample.capacity(size), size + -size % self.devices.count
        for part in read(data, lambda: self.chunk_steps * size, epoch, done):
            # A user's function is compiled for its number of rows, so a short batch goes by itself.
            whole = part.count - part.count % size if self.counts_rows else 0
            for rows in filter(len, np.split(part.rows, [whole])):
                batches = part.only(rows).batches(self.inputs, self.task, size, shape)
                weights = batches.weights[: -(-len(rows) // size)]
                yield self.devices.put(batches, None, "rows"), weights

    def _settings(self, rows: int) -> tuple[Settings, Metrics]:
        """Those for batches with so many real `rows`."""
        loss = self.own_loss
        settings = replace(self.settings, loss=loss.on(int(rows))) if loss else self.settings
        return settings, Metrics(metric.on(int(rows)) for metric in self.metrics)

    def _take(
        self, how: tuple[Settings, Metrics], current: TrainState, batches: Batches, count: int
    ) -> Outcome:
        with self.devices.active():
            outcome: Outcome = self._run_chunk(
                self.net, *how, self.scale, current, batches, np.int32(count)
            )
        return outcome


def _last_finite(take_steps: Callable[[int], Outcome], count: int) -> TrainState:
    """Replays shorter parts of a chunk that failed, to find its last good step."""
    good = bisect.bisect(range(1, count), False, key=lambda steps: not take_steps(steps).finite)
    return take_steps(good).current


def means(totals: Totals) -> dict[str, float]:
    """Each figure's mean, with the loss first."""
    names = ["loss", *sorted(totals.keys() - {"loss", "weight"})]
    return {name: float(totals[name] / totals["weight"]) for name in names}
