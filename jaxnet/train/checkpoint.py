"""Saves a run as it goes, and picks it up again."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jaxnet import storage
from jaxnet.errors import DefError, FileError, carry
from jaxnet.model import History, Model, saving
from jaxnet.net import Params, State
from jaxnet.train.chunks import Totals
from jaxnet.train.identity import describe, is_same
from jaxnet.train.pure import TrainState

FIRST_SAVE_SECONDS = 1.0
COST = 0.02
"""The most of a run's time that saving may take."""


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
    totals: Totals = {}  # noqa: RUF012
    best: tuple[Params, State] | None = None

    @property
    def epochs(self) -> int:
        return len(self.history.get("loss", []))

    @property
    def latest(self) -> tuple[Params, State]:
        """The params and state that a model of this moment has."""
        return self.current.average or (self.current.params, self.current.state)


class Checkpoint:
    """A model file that also holds the rest of a run. Only the leading process writes it."""

    def __init__(self, path: storage.FilePath, is_leader: bool) -> None:
        self.path, self.is_leader = path, is_leader
        self.due, self.terminated = math.inf, False
        self.identity: dict[str, Any] = {}
        self.saved = saving.read(path) if Path(path).expanduser().exists() else None
        if self.saved and "run" not in self.saved[0]:
            raise FileError(f"{path} exists and is no checkpoint. Choose another path.")
        # Such a run keeps the way that it held rows out.
        self.is_format_1 = bool(self.saved and self.saved[0]["run"].get("is_format_1"))
        if is_leader:
            saving.check_suffix(path)
            storage.check_writable(path)
            storage.remove_leftovers(path)

    def resume(self, identity: dict[str, Any], fresh: Run, epochs: int) -> Run:
        """The saved run, if there is one. Raises `DefError` if it has another `identity`."""
        self.identity = identity
        if not self.saved:
            return fresh
        (description, arrays), self.saved = self.saved, None
        with storage.damage_errors(self.path):
            saved, model = description["run"], Model.from_saved(description, arrays)
            theirs = dict(saved["identity"])
        for name, now in identity.items():
            if not is_same(theirs.get(name), now):
                change = f"was {describe(theirs.get(name))}, and now it is {describe(now)}"
                raise DefError(
                    f"{self.path} is from another run: its {name} {change}. To resume, repeat the "
                    "first call; or else choose another path."
                )
        with storage.damage_errors(self.path):
            best = (model.params, model.state) if saved["has_best"] else None
            current = saving.restored(fresh.current, arrays, "run/current")
            run = Run(current, model.history, saved["done"], dict(saved["totals"]), best)
        if run.epochs + bool(run.done) > epochs:
            raise DefError(f"{self.path} is past epoch {epochs} already. Ask for more, or load it.")
        if self.is_leader:
            where = f"{run.epochs} epochs and {run.done:,} rows, at step {int(current.step):,}"
            print(f"Resuming from {self.path} after {where}.", file=sys.stderr)
        return run

    def save(self, run: Run, model: Callable[[], Model]) -> None:
        if not self.is_leader:
            return
        start = time.perf_counter()
        description, arrays = (so_far := model()).to_saved()
        place = {"done": run.done, "totals": run.totals, "has_best": run.best is not None}
        description["run"] = {"identity": self.identity, "is_format_1": self.is_format_1, **place}
        arrays |= saving.flattened(run.current, "run/current")
        try:
            saving.write(self.path, Model.kind, (description, arrays))
        except FileError as error:
            carry(error, so_far)
            raise
        self.due = start + (time.perf_counter() - start) / COST

    def save_if_due(self, run: Run, model: Callable[[], Model]) -> None:
        if self.due == math.inf:
            self.due = time.perf_counter() + FIRST_SAVE_SECONDS / 2  # It waits for a chunk's end.
        elif time.perf_counter() >= self.due:
            self.save(run, model)

    @contextmanager
    def catching_sigterm(self) -> Iterator[None]:
        """Meanwhile, SIGTERM only sets `terminated`. It is passed on afterwards."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL if before is None else before)
            if self.terminated:
                signal.raise_signal(signal.SIGTERM)
