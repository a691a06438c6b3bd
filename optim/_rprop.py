"""Resilient backpropagation, for whole data sets at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxnet.optim._base import Method, OptState, Scalar, Tree

GROW, SHRINK = 1.2, 0.5
SMALLEST, LARGEST = 1e-12, 50.0


class RpropState(NamedTuple):
    """The step sizes, signs and last steps; and the last loss."""

    inner: OptState
    value: Array


@dataclass(frozen=True)
class Rprop(Method):
    """Igel and Huesken's iRprop+. Each weight has a step size, and only the gradient's sign counts.

    A size starts at `learning_rate`, grows while the sign holds and shrinks when it flips. If
    the loss rose too, that weight's last step is taken back. `update` takes the loss as `value`.
    """

    learning_rate: Scalar = 0.01
    worse: Scalar = 0.0
    """Set by `update`: 1 if the loss rose."""

    num_moments = 3

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        size, last_sign, last_step = moments
        held, flipped = last_sign * g > 0, last_sign * g < 0
        factor = jnp.where(held, GROW, jnp.where(flipped, SHRINK, 1))
        size = jnp.where(t == 1, self.learning_rate, jnp.clip(size * factor, SMALLEST, LARGEST))
        sign = jnp.where(flipped, 0, jnp.sign(g))
        step = jnp.where(flipped, -self.worse * last_step, -sign * size)
        return step, size, sign, step

    def init(self, params: Tree) -> Any:
        return RpropState(super().init(params), jnp.array(jnp.inf, jnp.result_type(float)))

    def update(
        self, grads: Tree, state: Any, params: Tree = None, **extras: Any
    ) -> tuple[Tree, Any]:
        value = jnp.asarray(extras.get("value", state.value), state.value.dtype)
        now = Rprop(self.learning_rate, (value > state.value).astype(value.dtype))
        steps, inner = Method.update(now, grads, state.inner)
        return steps, RpropState(inner, value)
