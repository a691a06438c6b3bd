"""The dense layer, in the form that suits its size."""

from dataclasses import dataclass

from jax import Array

from jaxnet.layers import Arrays, Dense, Layer, flatten

FUSED_LIMIT = 4096
"""Up to this many multiplications, calling a matrix kernel costs more than the arithmetic."""


@dataclass(frozen=True)
class TunedDense(Layer):
    dense: Dense

    def apply(self, params: Arrays, x: Array) -> Array:
        x, w = flatten(x), params["w"]
        y = (x[:, :, None] * w).sum(axis=1) if len(x) * w.size < FUSED_LIMIT else x @ w
        return self.dense.add_bias(params, y)
