"""Layers that give values another shape."""

import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DefError, check_choice, check_int
from jaxnet.layers._base import Arrays, Layer, Shape, register, shape_of, volume
from jaxnet.layers._padded import real_steps
from jaxnet.layers._pool import Last


@register("upsample")
@dataclass(frozen=True)
class Upsample(Layer):
    """Makes an image's height and width, or a sequence's length, `factor` times as large.

    The `mode` "nearest" repeats each value, and "linear" interpolates between their centres.
    """

    factor: int = 2
    mode: str = "nearest"

    sees = "step"

    def __post_init__(self) -> None:
        check_int("factor", self.factor)
        check_choice("mode", self.mode, ["nearest", "linear"])

    def out_shape(self, in_shape: Shape) -> Shape:
        if len(in_shape) == 2:
            return in_shape[0] * self.factor, in_shape[1]
        sy, sx, depth = volume(in_shape)
        return shape_of(sy * self.factor, sx * self.factor, depth)

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        return lengths * self.factor

    def apply(self, params: Arrays, x: Array) -> Array:
        shape, x = self.out_shape(x.shape[1:]), x[:, None, None] if x.ndim == 2 else x
        for axis in range(1, x.ndim - 1):
            x = self._stretched(x, axis)
        return x.reshape(len(x), *shape)

    def along(self, params: Arrays, x: Array, lengths: Array) -> Array:
        if self.mode == "linear":  # It repeats the edge, which is now each sequence's own end.
            last = Last().along({}, x, lengths)[:, None]
            x = jnp.where(real_steps(lengths, x.shape[1])[..., None], x, last)
        return self.apply(params, x)

    def _stretched(self, x: Array, axis: int) -> Array:
        if self.mode == "nearest":
            return jnp.repeat(x, self.factor, axis)
        x = jnp.moveaxis(x, axis, 0)
        before, after = jnp.concatenate([x[:1], x[:-1]]), jnp.concatenate([x[1:], x[-1:]])
        offsets = ((np.arange(self.factor) + 0.5) / self.factor - 0.5).tolist()
        parts = [x + abs(by) * ((before if by < 0 else after) - x) for by in offsets]
        return jnp.moveaxis(jnp.stack(parts, axis=1).reshape(-1, *x.shape[1:]), 0, axis)


@register("reshape")
@dataclass(frozen=True)
class Reshape(Layer):
    """Reads an example's values in another `shape`, one of whose sizes may be -1 for the rest.

    ``[n]`` is flat, ``[length, depth]`` a sequence and ``[sy, sx, depth]`` an image.
    """

    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.shape, tuple) or len(self.shape) not in (1, 2, 3):
            raise DefError(f"shape must be a list of one to three sizes, got {self.shape!r}.")
        for size in self.shape:
            check_int("each size in shape", 1 if size == -1 else size, high=2**62)

    def out_shape(self, in_shape: Shape) -> Shape:
        rest = math.prod(in_shape) // abs(math.prod(self.shape))
        shape = tuple(rest if size == -1 else size for size in self.shape)
        if math.prod(shape) != math.prod(in_shape) or self.shape.count(-1) > 1:
            raise DefError(f"an input of shape {in_shape} cannot become {list(self.shape)}.")
        return shape_of(*shape) if len(shape) == 3 else shape

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        depth = self.out_shape(in_shape)[-1]
        return (lengths * in_shape[-1] + (depth - 1)) // depth

    def apply(self, params: Arrays, x: Array) -> Array:
        return x.reshape(len(x), *self.out_shape(x.shape[1:]))
