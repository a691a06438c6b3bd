"""Local response normalization as a matrix product."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxnet.layers._base import Arrays, Layer
from jaxnet.layers._normalization import LocalResponseNorm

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
