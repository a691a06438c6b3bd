"""ConvNetJS's Trainer: learning from one example at a time."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np

from jaxnet import storage
from jaxnet.data import Inputs, new_inputs, task_of
from jaxnet.data.checks import as_numbers
from jaxnet.errors import DataError, DefError, DivergenceError, check_choice, check_int
from jaxnet.model import Model, saving
from jaxnet.net import Net
from jaxnet.train import online
from jaxnet.train.online import Packed, pack, unpack
from jaxnet.train.options import (
    DECAYS,
    check_batch_size,
    first_state,
    is_full_batch,
    make_settings,
    net_of,
)
from jaxnet.train.pure import trainable

DEFAULTS = {
    "learning_rate": 0.01,
    "momentum": 0.9,
    "ro": 0.95,
    "eps": 1e-8,
    "beta1": 0.9,
    "beta2": 0.999,
    "l1_decay": 0.0,
    "l2_decay": 0.0,
}
CHANGEABLE = (*DEFAULTS, "weight_decay", "clip_norm")

TIMED = 100
"""Both passes are one compiled call. The forward one is timed alone for one example in so many."""


def _is_code(option: Any) -> bool:
    return callable(option) or hasattr(option, "update")


class Trainer:
    """Adds up the gradients of single examples, and updates after every `batch_size` of them.

    The options are ConvNetJS's, with its defaults: learning_rate 0.01, momentum 0.9, ro 0.95,
    eps 1e-8, beta1 0.9, beta2 0.999, and no l1_decay or l2_decay. They and `batch_size` are
    attributes that can be changed between calls, without compiling again. It also takes `fit`'s
    weight_decay and clip_norm.

    Args:
        net_or_model: A net to train from random weights, or a model to train a copy of.
        method: A name in `jaxnet.optim.METHODS`, or an Optax optimizer.
        batch_size: The number of examples in each update.
        seed: Fixes the starting weights and dropout.
    """

    kind = "trainer"

    def __init__(
        self,
        net_or_model: Net | Model,
        *,
        method: Any = "sgd",
        batch_size: int = 1,
        seed: int = 0,
        **options: Any,
    ) -> None:
        for name in options:
            check_choice("option", name, [*CHANGEABLE, "method", "batch_size", "seed"])
        self._net, self._method = net_of(net_or_model), method
        check_batch_size(self._net, 1)
        if is_full_batch(method):
            raise DefError("this method needs all examples at once. Use fit.")
        defaults = {k: v for k, v in DEFAULTS.items() if isinstance(method, str) or k in DECAYS}
        self._configure({"batch_size": batch_size} | defaults | options)
        self._current = pack(first_state(net_or_model, unpack(self._settings), seed))
        old = net_or_model if isinstance(net_or_model, Model) else None
        self._inputs = old.inputs if old else None
        self._task = replace(old.task, held_out=None) if old else task_of(self._net)
        self._pending: Packed | None = None
        self._rows = self._seen = 0
        self._model: Model | None = None
        self._forward_time: float | None = None

    def _configure(self, options: dict[str, Any]) -> None:
        rest = dict(options)
        check_int("batch_size", batch_size := rest.pop("batch_size"))
        self._settings = pack(make_settings(self._method, rest, batch_size))
        self._options = options

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._options:
            raise AttributeError(f"a Trainer has no {name!r}.")
        return self._options[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif name in ("method", "model"):
            raise DefError(f"{name} cannot change. Start a new Trainer from trainer.model.")
        else:
            check_choice("option", name, [*CHANGEABLE, "batch_size"])
            self._configure(self._options | {name: value})

    @property
    def method(self) -> Any:
        return self._method

    @property
    def model(self) -> Model:
        """The model as it is now. Examples since the last update have not changed its params."""
        if self._model is None:
            params, state = unpack(self._current)[:2]
            self._model = Model(self._net, params, state, inputs=self._inputs, task=self._task)
        return self._model

    def save(self, path: storage.FilePath) -> None:
        """Writes everything, pending gradients included, for `jaxnet.load` to go on from."""
        saving.write(path, self.kind, self.to_saved())

    @classmethod
    def load(cls, path: storage.FilePath, **code: Any) -> Self:
        """`jaxnet.load`, given the Optax `method` or the schedule, which a file cannot hold."""
        with storage.damage_errors(path):
            return cls.from_saved(*saving.read(path), **code)

    def to_saved(self) -> storage.Saved:
        description, arrays = self.model.to_saved()
        options = {"method": self._method, **self._options}
        plain = {k: np.asarray(v).item() for k, v in options.items() if not _is_code(v)}
        counts = {"rows": self._rows, "seen": self._seen, "is_scaled": self._inputs is not None}
        description |= {"options": plain, "code": sorted(options.keys() - plain.keys()), **counts}
        arrays |= saving.flattened(unpack(self._current), "run/current")
        arrays |= saving.flattened(self._pending and unpack(self._pending)[0], "run/pending")
        return description, arrays

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], arrays: Mapping[str, Any], **code: Any) -> Self:
        if saved["kind"] != "trainer":
            raise DefError(f"it holds a {saved['kind']}, not a Trainer. Use jaxnet.load.")
        if missing := [name for name in saved["code"] if name not in code]:
            raise DefError(f"its {missing[0]} is code. Use Trainer.load(path, {missing[0]}=...).")
        trainer = cls(Model.from_saved(saved, arrays), **saved["options"] | code)
        trainer._current = pack(saving.restored(unpack(trainer._current), arrays, "run/current"))
        trainer._rows, trainer._seen = int(saved["rows"]), int(saved["seen"])
        trainer._inputs = trainer._inputs if saved["is_scaled"] else None
        if trainer._rows:
            like = trainable(trainer._net, trainer.model.params)
            grads = saving.restored(like, arrays, "run/pending")
            trainer._pending = pack((grads, float(trainer._rows)))
        return trainer

    def train(self, x: Any, y: Any) -> dict[str, float]:
        """Learns from one example, without a batch axis.

        Args:
            x: The input.
            y: A class index; or for regression a vector, ``{"dim": i, "val": v}`` for output `i`
                alone, or a number for output 0 alone.

        Returns:
            fwd_time, and bwd_time with any update, in milliseconds; cost_loss, and softmax_loss as
            its older name; l1_decay_loss and l2_decay_loss, 0 without an update; their sum, loss.
            The sum of the times is measured at each call, and fwd_time at every hundredth.
        """
        inputs, x = self._checked(x)
        y = self._task.cast(self._task.check_single(x, y))
        x = jax.tree.map(np.array, inputs.apply(x))
        seen = self._seen + 1
        rows = self._rows + 1 if self._rows + 1 < self._options["batch_size"] else 0
        backward = online.accumulate if rows else online.accumulate_and_update

        if self._forward_time is None or not seen % TIMED:
            self._time_forward(x, y)
        start = time.perf_counter()
        current, pending, report = backward(
            self._net, self._settings, self._current, self._pending, x, y
        )
        cost, l1_loss, l2_loss, finite = np.asarray(report).tolist()
        elapsed = 1000 * (time.perf_counter() - start)
        forward_time = min(self._forward_time or 0, elapsed / 2)

        if not (finite and math.isfinite(cost)):
            self._pending, self._rows = None, 0
            raise DivergenceError(seen, self.model, {})
        # One assignment, so that Ctrl-C cannot leave half of a step behind.
        vars(self).update(
            _current=current, _pending=pending, _rows=rows, _seen=seen, _inputs=inputs, _model=None
        )
        return {
            "fwd_time": forward_time,
            "bwd_time": elapsed - forward_time,
            "cost_loss": cost,
            "softmax_loss": cost,
            "l1_decay_loss": l1_loss,
            "l2_decay_loss": l2_loss,
            "loss": cost + l1_loss + l2_loss,
        }

    def _time_forward(self, x: np.ndarray, y: Any) -> None:
        for _ in range(1 + (self._forward_time is None)):  # The first call compiles.
            start = time.perf_counter()
            online.forward(self._net, self._current, x, y).block_until_ready()
            self._forward_time = 1000 * (time.perf_counter() - start)

    def _checked(self, x: Any) -> tuple[Inputs, np.ndarray]:
        """The inputs, which a new net takes from its first example; and a batch of that one."""
        shape, inputs = self._net.in_shape, self._inputs
        if self._net.input_layer.length:
            batch = [x]
        elif hasattr(x, "to_frame"):  # A row of a DataFrame is matched by name.
            batch = x.to_frame().T
        else:
            x, whole = as_numbers("x", x), inputs.whole_shape if inputs else shape
            if x.size not in (math.prod(shape), math.prod(whole)):
                raise DataError(f"train takes one example of shape {shape}, got {x.shape}.")
            batch = x if x.shape == (1, *shape) else x[None]
        inputs = inputs or new_inputs(self._net, batch, is_all=False)
        return inputs, inputs.check(batch)
