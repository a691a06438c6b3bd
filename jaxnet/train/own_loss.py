"""A user's loss or metric, shown only real rows, and their targets as they were given."""

from dataclasses import dataclass, replace
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.backend import take
from jaxnet.data import Task
from jaxnet.layers import Targets
from jaxnet.train.pure import LossFunction, checked


@dataclass(frozen=True)
class OwnLoss:
    """`function` on a batch's first `rows`, with the `mean` and `std` of its values put back.

    A metric may also give one number for them all.
    """

    name: str
    function: LossFunction
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    rows: int | None = None

    @classmethod
    def of(cls, name: str, function: LossFunction, task: Task) -> Self:
        mean, std = task.standard or np.empty((2, 0))
        return cls(name, function, tuple(mean.tolist()), tuple(std.tolist()))

    def on(self, rows: int) -> Self:
        return replace(self, rows=rows)

    def __call__(self, logits: Array, y: Targets) -> Array:
        real, y = take((logits, y), slice(self.rows))
        if self.std:
            mean, std = np.array(self.mean), np.array(self.std)
            real = real * std + mean
            y = y | {"val": y["val"] * std[0] + mean[0]} if isinstance(y, dict) else y * std + mean
        values = self.function(real, y)
        if self.name != "loss" and not jnp.shape(values) and real.ndim != 3:
            values = jnp.full(len(real), values)
        values = checked(self.name, values, real, y)
        return jnp.pad(values, [(0, len(logits) - len(real)), *[(0, 0)] * (values.ndim - 1)])
