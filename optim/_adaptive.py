"""Methods that divide each step by the size of past gradients."""

from dataclasses import dataclass

from jax import Array, lax

from jaxnet.optim._base import Method, Rate, Scalar, moving_mean


@dataclass(frozen=True)
class Adagrad(Method):
    """Divides each step by the root of the sum of all squared gradients."""

    learning_rate: Rate = 0.01
    eps: Scalar = 1e-8

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        total = moments[0] + g * g
        return -self.learning_rate * g * lax.rsqrt(total + self.eps), total


@dataclass(frozen=True)
class Windowgrad(Method):
    """Adagrad that forgets: each step is divided by the recent RMS gradient."""

    learning_rate: Rate = 0.01
    ro: Scalar = 0.95
    eps: Scalar = 1e-8

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        mean_square = moving_mean(moments[0], g * g, self.ro)
        return -self.learning_rate * g * lax.rsqrt(mean_square + self.eps), mean_square


@dataclass(frozen=True)
class Adadelta(Method):
    """Windowgrad whose rate is the recent RMS step, so it takes no learning rate."""

    ro: Scalar = 0.95
    eps: Scalar = 1e-8

    num_moments = 2

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        grad_square, step_square = moving_mean(moments[0], g * g, self.ro), moments[1]
        v, u = step_square + self.eps, grad_square + self.eps
        step = -g * v * lax.rsqrt(v * u)  # sqrt(v / u), with one root and no division.
        return step, grad_square, moving_mean(step_square, step * step, self.ro)
