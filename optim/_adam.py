"""Adam: as published, with decoupled decay, and as ConvNetJS has it."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import DefError
from jaxnet.optim._base import Method, OptState, Rate, Scalar, Tree, moving_mean


@dataclass(frozen=True)
class Adam(Method):
    """Kingma and Ba's method: the mean gradient over its RMS, both corrected for starting at 0."""

    learning_rate: Rate = 0.001
    beta1: Scalar = 0.9
    beta2: Scalar = 0.999
    eps: Scalar = 1e-8

    num_moments = 2

    def correction(self, beta: Scalar, t: Array) -> Array:
        """The factor on a moving mean at update `t`."""
        return 1 / (1 - beta**t)

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        mean = moving_mean(moments[0], g, self.beta1)
        mean_square = moving_mean(moments[1], g * g, self.beta2)
        rms = jnp.sqrt(mean_square * self.correction(self.beta2, t))
        rate = self.learning_rate * self.correction(self.beta1, t)
        return -rate * mean / (rms + self.eps), mean, mean_square


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, whose steps also shrink the params by a share of ``learning_rate * weight_decay``.

    `update` takes a net's `decay_multipliers` as `multipliers`. Without them, all params decay.
    """

    weight_decay: Scalar = 0.01

    def update(
        self, grads: Tree, state: OptState, params: Tree = None, **extras: Any
    ) -> tuple[Tree, OptState]:
        if params is None:
            raise DefError("AdamW shrinks the params, so call update(grads, state, params).")
        share = self.at(state.updates).learning_rate * self.weight_decay
        multipliers = extras.get("multipliers") or jax.tree.map(lambda _: (1, 1), params)

        def decayed(step: Array, p: Array, multiplier: tuple[float, float]) -> Array:
            return step - (share * multiplier[1] * p).astype(step.dtype) if multiplier[1] else step

        steps, state = super().update(grads, state)
        return jax.tree.map(decayed, steps, params, multipliers), state


@dataclass(frozen=True)
class AdamConvNetJS(Adam):
    """ConvNetJS's rule. It multiplies where Adam divides, and counts examples, not updates."""

    learning_rate: Rate = 0.01
    batch_size: Scalar = 1

    def correction(self, beta: Scalar, t: Array) -> Array:
        return 1 - beta ** (t.astype(float) * self.batch_size)
