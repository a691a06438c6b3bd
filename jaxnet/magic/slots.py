"""Layers and methods whose state or settings say how they act, so that one compilation serves."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet import optim
from jaxnet.backend import cpu
from jaxnet.layers import (
    REGISTRY,
    Arrays,
    Columns,
    Context,
    Dense,
    Layer,
    Prototypes,
    Regression,
    Shape,
    Targets,
    drop,
    ramp,
    wave,
)

WARM_UP = 0.05


def _zeros(*names: str) -> Arrays:
    return {name: jnp.zeros(()) for name in names}


class Dropping(Layer):
    """Dropout follows, as much as its state says."""

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return drop(ctx.key, self.apply(params | ctx.state, x), ctx.state["drop_prob"]), ctx.state


@dataclass(frozen=True)
class AnyColumns(Dropping, Columns):
    def init_state(self, in_shape: Shape) -> Arrays:
        return _zeros("steps", "drop_prob")

    def curve(self, params: Arrays, x: Array) -> Array:
        return jnp.where(params["steps"], ramp(x), wave(x))


@dataclass(frozen=True)
class AnyPrototypes(Prototypes):
    def init_state(self, in_shape: Shape) -> Arrays:
        return _zeros("drop_prob")

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return self.dropping(ctx.state["drop_prob"], params, x, ctx.key), ctx.state


@dataclass(frozen=True)
class Slot(Dropping, Dense):
    """An fc layer whose state picks its activation and dropout, or passes the input on unused."""

    activations: tuple[str, ...] = ()

    def init_state(self, in_shape: Shape) -> Arrays:
        return _zeros("used", "activation", "drop_prob")

    def apply(self, params: Arrays, x: Array) -> Array:
        z = y = cpu.apply(Dense(self.num_neurons), {name: params[name] for name in "wb"}, x)
        for i, name in enumerate(self.activations):
            y = jnp.where(params["activation"] == i, REGISTRY[name]().apply({}, z), y)
        return jnp.where(params["used"], y, x) if x.shape == y.shape else y


@dataclass(frozen=True)
class Link(Layer):
    """Passes values on; or if its state says "log", gives the standard score of ``mean * exp(x)``.

    The gradient skips the exp. That turns the squared error into Poisson's deviance, and the
    absolute error into that of the logarithms, so the net still learns the mean or the median.
    """

    def init_state(self, in_shape: Shape) -> Arrays:
        return _zeros("log", "highest") | {"mean_over_std": jnp.zeros(in_shape)}

    def apply(self, params: Arrays, x: Array) -> Array:
        linked = params["mean_over_std"] * jnp.expm1(jnp.minimum(x, params["highest"]))
        return x + jax.lax.stop_gradient(jnp.where(params["log"], linked - x, 0))


@dataclass(frozen=True)
class Absolute(Regression):
    """Halved, so that its gradients are about the size of the squared error's."""

    def losses(self, logits: Array, y: Targets) -> Array:
        return 0.5 * jnp.abs(self.errors(logits, y)).sum(axis=-1)


@dataclass(frozen=True)
class Annealed(optim.AdamW):
    """Its rate warms up and anneals. Update `t` is ``progress + stride * t`` of the way through."""

    beta2: optim.Scalar = 0.95
    progress: optim.Scalar = 0.0
    stride: optim.Scalar = 0.0

    def at(self, updates: Array) -> Self:
        progress = jnp.minimum(1, self.progress + self.stride * (updates + 1))
        shape = jnp.minimum(progress / WARM_UP, (1 + jnp.cos(jnp.pi * progress)) / 2)
        return replace(self, learning_rate=self.learning_rate * shape)


@dataclass(frozen=True)
class AnyMethod(Annealed):
    """Adam, Nesterov or Windowgrad, as its `index` picks."""

    index: optim.Scalar = 0.0

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        rate, adam = self.learning_rate, super().rule(g, moments, t)
        nesterov = (*optim.Nesterov(rate, self.beta1).rule(g, moments, t), moments[1])
        change, square = optim.Windowgrad(rate, self.beta2).rule(g, moments[1:], t)
        return tuple(
            jnp.where(self.index == 0, a, jnp.where(self.index == 1, b, c))
            for a, b, c in zip(adam, nesterov, (change, moments[0], square), strict=True)
        )
