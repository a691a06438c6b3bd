"""Gradient descent, with or without a running velocity."""

from dataclasses import dataclass

from jax import Array

from jaxnet.optim._base import Method, Rate, Scalar


@dataclass(frozen=True)
class SGD(Method):
    """Steps along a velocity that gathers the gradients. Momentum 0 is plain descent."""

    learning_rate: Rate = 0.01
    momentum: Scalar = 0.9

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        velocity = self.momentum * moments[0] - self.learning_rate * g
        return velocity, velocity


@dataclass(frozen=True)
class Nesterov(Method):
    """Momentum that looks ahead: each step already includes the next one's share of velocity."""

    learning_rate: Rate = 0.01
    momentum: Scalar = 0.9

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        descent = -self.learning_rate * g
        velocity = self.momentum * moments[0] + descent
        return self.momentum * velocity + descent, velocity
