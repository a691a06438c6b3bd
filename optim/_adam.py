"""Adam, as published and as ConvNetJS has it."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxnet.optim._base import Method, Rate, Scalar, moving_mean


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
class AdamConvNetJS(Adam):
    """ConvNetJS's rule. It multiplies where Adam divides, and counts examples, not updates."""

    learning_rate: Rate = 0.01
    batch_size: Scalar = 1

    def correction(self, beta: Scalar, t: Array) -> Array:
        return 1 - beta ** (t.astype(float) * self.batch_size)
