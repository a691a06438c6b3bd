"""What happens around the steps: validation, early stopping, callbacks and checkpoints."""

import signal
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import jax
import numpy as np

from jaxnet.errors import DefError, DivergenceError, carry
from jaxnet.model import Model
from jaxnet.train.checkpoint import Checkpoint
from jaxnet.train.dataset import Dataset
from jaxnet.train.diagnosis import warn_if_no_better
from jaxnet.train.loop import Diverged, History, Loop, Run
from jaxnet.train.prepare import Rows
from jaxnet.train.progress import Report

Callback = Callable[[Model, History], bool | None]


@dataclass(frozen=True)
class Epochs:
    """Drives a `loop` until it has run `count` epochs, or is told to stop."""

    loop: Loop
    train: Rows
    held: Rows | None
    batch_size: int
    count: int
    patience: int | None
    callback: Callback | None
    checkpoint: Checkpoint | None

    def model(self, *, latest: bool = False) -> Model:
        """With early stopping, the best epoch's model, unless the `latest` is asked for."""
        loop, run = self.loop, self.loop.run
        params, state = loop.arrays() if latest or run.best is None else run.best
        return Model(loop.net, params, state, loop.steps, run.history)

    def run(self, report: Report) -> None:
        with self.checkpoint.catching_sigterm() if self.checkpoint else nullcontext():
            try:
                while self.loop.run.epochs < self.count and not self._is_stale():
                    if self._one(report):
                        break
                if self.loop.devices.is_leader and self.loop.settings.loss is None:
                    warn_if_no_better(self.loop, self.train.sample, self.batch_size)
            except Diverged as failure:
                model = self.model(latest=True)
                raise DivergenceError(failure.args[0], model, model.history) from None
            except jax.errors.JAXTypeError as error:
                raise DefError(
                    "a loss, a schedule, a layer or an augmenting function is compiled, so it must "
                    "use jax.numpy in place of NumPy, and jnp.where in place of if."
                ) from error
            except (Exception, KeyboardInterrupt) as error:  # Such as a loader's or a callback's.
                if self.loop.run.epochs or self.loop.run.done or not isinstance(error, Exception):
                    carry(error, self.model())
                    self._save()
                raise
            self._save()

    def _one(self, report: Report) -> bool:
        """Finishes an epoch. Returns whether the callback asks to stop."""
        loop, y, epoch = self.loop, self.train.sample.y, self.loop.run.epochs + 1
        # A callback or a loader may change the data between epochs.
        is_fixed = isinstance(self.train, Dataset) and self.callback is None
        for run in loop.epoch(
            self.train, self.batch_size, read_ahead=is_fixed and epoch < self.count
        ):
            report(epoch, run.done, run.totals.figures(y))
            if self.checkpoint:
                if loop.devices.of_all(self.checkpoint.terminated).any():
                    self._save()
                    loop.devices.of_all(0)  # No process leaves before the leader has saved.
                    raise SystemExit(128 + signal.SIGTERM)
                self.checkpoint.save_if_due(run, self.model)
        run = loop.run
        figures, best = run.totals.figures(y), run.best
        if self.held:
            scores = loop.score(self.held).figures(self.held.sample.y)
            figures |= {f"val_{name}": value for name, value in scores.items()}
            report(epoch, run.done, figures)
        history = {name: [*run.history.get(name, []), value] for name, value in figures.items()}
        if self.patience is not None and _best_epoch(history) == epoch:
            best = loop.arrays()
        loop.run = Run(run.current, history, best=best)
        if self.callback is None:
            return False
        answer = self.callback((model := self.model(latest=True)), model.history)
        return bool(loop.devices.of_all(isinstance(answer, bool | np.bool_) and bool(answer)).any())

    def _is_stale(self) -> bool:
        run = self.loop.run
        if self.patience is None or not run.epochs:
            return False
        is_stale = run.epochs - _best_epoch(run.history) >= max(1, self.patience)
        return bool(self.loop.devices.of_all(is_stale).any())

    def _save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.loop.run, self.model)


def _best_epoch(history: History) -> int:
    return 1 + int(np.nan_to_num(history["val_loss"], nan=np.inf).argmin())
