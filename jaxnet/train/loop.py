"""A run, epoch by epoch: validation, early stopping, callbacks and checkpoints."""

import signal
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.data import Dataset, Rows
from jaxnet.errors import DivergenceError, carry, required_arguments
from jaxnet.model import History, Model
from jaxnet.net import Params, State
from jaxnet.optim import Method
from jaxnet.train.checkpoint import Checkpoint, Run
from jaxnet.train.chunks import Diverged, Runner, means
from jaxnet.train.diagnosis import warn_if_no_better
from jaxnet.train.progress import Report

Callback = Callable[..., bool | None]
"""Takes a `Model` and a `History`, and perhaps the `Progress`."""


class Progress(NamedTuple):
    """Where a run stands after an epoch.

    Attributes:
        epoch: How many have finished.
        step: How many updates there have been.
        learning_rate: That of the last one. It is None if the method has none, or for one of
            Optax's unless it comes from `optax.inject_hyperparams`.
        opt_state: The optimizer's state.
    """

    epoch: int
    step: int
    learning_rate: float | None
    opt_state: Any


@dataclass
class Loop:
    """Moves a `run` on for so many `epochs`, unless told to stop. Its weights stay finite."""

    runner: Runner
    run: Run
    train: Rows
    held: Rows | None
    batch_size: int
    epochs: int
    patience: int | None
    callback: Callback | None
    checkpoint: Checkpoint | None

    def model(self, *, latest: bool = False) -> Model:
        """With early stopping, the best epoch's model, unless the `latest` is asked for."""
        runner, run = self.runner, self.run
        arrays = self._arrays() if latest or run.best is None else run.best
        return Model(
            runner.net, *arrays, inputs=runner.inputs, task=runner.task, history=run.history
        )

    def finish(self, report: Report) -> None:
        with self.checkpoint.catching_sigterm() if self.checkpoint else nullcontext():
            try:
                while self.run.epochs < self.epochs and not self._is_stale():
                    self._train(report)
                    self._close_epoch(report)
                    if self._is_told_to_stop():
                        break
                if self.runner.devices.is_leader and self.runner.settings.loss is None:
                    warn_if_no_better(self.runner, self.run, self.train.sample, self.batch_size)
            except Diverged as failure:
                self.run = self.run._replace(current=failure.args[0])
                model = self.model(latest=True)
                raise DivergenceError(
                    int(self.run.current.step) + 1, model, model.history
                ) from None
            except (Exception, KeyboardInterrupt) as error:  # Such as a loader's or a callback's.
                if self.run.epochs or self.run.done or not isinstance(error, Exception):
                    carry(error, self.model())
                    self._save()
                raise
            self._save()

    def _train(self, report: Report) -> None:
        """Takes the rest of this epoch's steps."""
        run, epoch = self.run, self.run.epochs + 1
        # A callback or a loader may change the data between epochs.
        read_ahead = isinstance(self.train, Dataset) and not self.callback and epoch < self.epochs
        for current, rows, sums in self.runner.epoch(
            run.current, self.train, self.batch_size, epoch, run.done, read_ahead
        ):
            # Added in order, so that where chunks end does not show even in the last digit.
            totals = {k: np.r_[run.totals.get(k, 0.0), a].cumsum()[-1] for k, a in sums.items()}
            self.run = run = run._replace(current=current, done=run.done + rows, totals=totals)
            report(epoch, run.done, means(totals))
            if self.checkpoint:
                if self._anywhere(self.checkpoint.terminated):
                    self._save()
                    self._anywhere(False)  # No process leaves before the leader has saved.
                    raise SystemExit(128 + signal.SIGTERM)
                self.checkpoint.save_if_due(run, self.model)

    def _close_epoch(self, report: Report) -> None:
        run, figures = self.run, means(self.run.totals)
        if self.held:
            scores = means(self.runner.score(self.held, self.batch_size, *self._arrays()))
            figures |= {f"val_{name}": value for name, value in scores.items()}
            report(run.epochs + 1, run.done, figures)
        history = {name: [*run.history.get(name, []), value] for name, value in figures.items()}
        is_best = self.patience is not None and _best_epoch(history) == run.epochs + 1
        self.run = Run(run.current, history, best=self._arrays() if is_best else run.best)

    def _is_told_to_stop(self) -> bool:
        if self.callback is None:
            return False
        model, wants_more = self.model(latest=True), required_arguments(self.callback) > 2
        answer = self.callback(model, model.history, *([self._progress()] if wants_more else []))
        return self._anywhere(isinstance(answer, bool | np.bool_) and bool(answer))

    def _progress(self) -> Progress:
        current, settings = self.runner.devices.local((self.run.current, self.runner.settings))
        if isinstance(method := settings.optimizer, Method):
            rate = getattr(method.at(current.step - 1), "learning_rate", None)
        else:
            import optax

            found = optax.tree.get_all_with_path(current.opt_state, "learning_rate")
            rate = next((value for _, value in found if isinstance(value, jax.Array)), None)
        rate = None if rate is None else float(rate)
        return Progress(self.run.epochs, int(current.step), rate, current.opt_state)

    def _is_stale(self) -> bool:
        run = self.run
        if self.patience is None or not run.epochs:
            return False
        return self._anywhere(run.epochs - _best_epoch(run.history) >= max(1, self.patience))

    def _anywhere(self, is_so: bool) -> bool:
        return bool(self.runner.devices.of_all(is_so).any())

    def _arrays(self) -> tuple[Params, State]:
        params, state = self.runner.devices.local(self.run.latest)
        return params, state

    def _save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.run, self.model)


def _best_epoch(history: History) -> int:
    return 1 + int(np.nan_to_num(history["val_loss"], nan=np.inf).argmin())
