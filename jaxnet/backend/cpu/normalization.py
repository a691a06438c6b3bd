"""Normalizations in the layout of the convolutions around them."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.backend.cpu.primitives import apart
from jaxnet.layers import Activation, Arrays, BatchNorm, Context, Layer, Linear, LocalResponseNorm

MOST_CHANNELS = 512


@dataclass(frozen=True)
class TunedLocalResponseNorm(Layer):
    """With sums of slices, XLA would redo the power for each neighbour's gradient."""

    norm: LocalResponseNorm

    def apply(self, params: Arrays, x: Array) -> Array:
        norm, depth = self.norm, x.shape[-1]
        if depth > MOST_CHANNELS:
            return norm.apply(params, x)
        x = jnp.moveaxis(x, 0, -2)  # The layout of the convolutions around it.
        near = jnp.asarray(norm.neighbours(depth), x.dtype)
        base = norm.k + norm.alpha / norm.n * (x * x @ near)
        return jnp.moveaxis(x * jnp.exp(-norm.beta * jnp.log(base)), -2, 0)


@dataclass(frozen=True)
class TunedBatchNorm(Layer):
    """``activation(norm(x))``. It trains with batch and depth as one long axis, to vectorize."""

    norm: BatchNorm
    activation: Activation = Linear()  # noqa: RUF009

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.activation.apply({}, self.norm.apply(params, x))

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        if x.ndim == 2:
            y, state = self.norm.train(params, x, ctx)
            return self.activation.apply({}, y), state
        batch, x = len(x), jnp.moveaxis(x, 0, -2)
        flat = apart(x.reshape(-1, batch * x.shape[-1]))

        def moment(centre: Array, power: int) -> Array:
            return (
                ((flat - apart(jnp.tile(centre, batch))) ** power).mean(axis=0).reshape(batch, -1)
            )

        mean, var, state = self.norm.statistics(moment, len(flat), ctx)
        params, mean, var = apart(jax.tree.map(lambda a: jnp.tile(a, batch), (params, mean, var)))
        y = apart(self.activation.apply({}, self.norm.standardize(params, flat, mean, var)))
        return jnp.moveaxis(y.reshape(x.shape), -2, 0), state
