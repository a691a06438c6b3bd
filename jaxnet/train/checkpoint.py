"""Saves a run as it goes, and picks it up again."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxnet import predictor, storage
from jaxnet.errors import DefError, FileError, carry
from jaxnet.model import Model
from jaxnet.train.loop import Run, Totals

FIRST_SAVE_SECONDS = 1.0
COST = 0.02
"""The most of a run's time that saving may take."""


def named(group: str, tree: Any) -> dict[str, np.ndarray]:
    """The arrays of `tree`, numbered in order."""
    return {f"run/{group}/{i}": np.asarray(a) for i, a in enumerate(jax.tree.leaves(tree))}


def restored(group: str, like: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `named`, for a tree `like` the one that was saved."""
    fresh, structure = jax.tree.flatten(like)
    saved = [
        arrays[f"run/{group}/{i}"]
        for i in range(sum(k.startswith(f"run/{group}/") for k in arrays))
    ]
    if [(a.shape, a.dtype) for a in saved] != [(a.shape, a.dtype) for a in fresh]:
        raise DefError("it was saved with another optimizer or another float type.")
    return jax.tree.unflatten(structure, saved)


class Checkpoint:
    """A model file that also holds the rest of a run. Only the leading process writes it."""

    def __init__(self, path: storage.FilePath, identity: dict[str, Any], is_leader: bool) -> None:
        self.path, self.identity, self.is_leader = path, identity, is_leader
        self.due, self.terminated = math.inf, False
        if is_leader:
            predictor.check_suffix(path)
            storage.check_writable(path)
            storage.remove_leftovers(path)

    def resume(self, fresh: Run, epochs: int) -> Run:
        """The saved run, if there is one. Raises `DefError` if it is not this one."""
        if not Path(self.path).expanduser().exists():
            return fresh
        description, arrays = storage.read(self.path)
        if "run" not in description:
            raise FileError(f"{self.path} exists and is no checkpoint. Choose another path.")
        with storage.damage_errors(self.path):
            saved, model = description["run"], Model.from_saved(description, arrays)
            theirs = dict(saved["identity"])
        for name, now in self.identity.items():
            if theirs.get(name) != now:
                raise DefError(
                    f"{self.path} is from another run: its {name} was {theirs.get(name)}, and now "
                    f"it is {now}. To resume, repeat the first call; or else choose another path."
                )
        with storage.damage_errors(self.path):
            best = (model.params, model.state) if saved["has_best"] else None
            current = restored("current", fresh.current, arrays)
            run = Run(current, model.history, saved["done"], Totals(*saved["totals"]), best)
        if run.epochs + bool(run.done) > epochs:
            raise DefError(f"{self.path} is past epoch {epochs} already. Ask for more, or load it.")
        if self.is_leader:
            where = (
                f"after {run.epochs} epochs and {run.done:,} rows, at step {int(current.step):,}"
            )
            print(f"Resuming from {self.path} {where}.", file=sys.stderr)
        return run

    def save(self, run: Run, model: Callable[[], Model]) -> None:
        if not self.is_leader:
            return
        start = time.perf_counter()
        description, arrays = (so_far := model()).to_saved()
        place = {"done": run.done, "totals": run.totals, "has_best": run.best is not None}
        description["run"] = {"identity": self.identity, **place}
        try:
            predictor.save(
                self.path, Model.kind, (description, arrays | named("current", run.current))
            )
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
