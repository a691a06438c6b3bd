"""Layers that reduce each group to one value: pooling over positions, maxout over channels."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Arrays, Layer, Shape, register
from jaxnet.layers._window import Window, as_images, from_images


def first_max(x: Array, axis: int) -> Array:
    """The maximum along `axis`. The first winner gets the gradient, which `jnp.max` splits."""
    won = lax.broadcasted_iota(int, x.shape, axis) == jnp.argmax(x, axis, keepdims=True)
    return jnp.where(won, x, 0).sum(axis)


@dataclass(frozen=True)
class Pooling(Window):
    """A window that summarises each channel, and ignores the padding."""

    stride: int = 2

    def out_shape(self, in_shape: Shape) -> Shape:
        for slide in self.slides(in_shape):
            last_start = (slide.stops - 1) * slide.stride - slide.before
            if slide.before >= slide.window or last_start >= slide.length:
                raise DefError(f"with pad={self.pad}, a window would hold nothing but padding.")
        return super().out_shape(in_shape)


@register("pool")
@dataclass(frozen=True)
class Pool(Pooling):
    """The maximum of each window. A tie goes to the lowest x, then the lowest y."""

    def apply(self, params: Arrays, x: Array) -> Array:
        x = as_images(x)
        for axis, slide in enumerate(self.slides(x.shape[1:]), start=1):
            x = first_max(jnp.stack(slide.taps(slide.pad(x, axis, -jnp.inf), axis)), 0)
        return from_images(x)


@register("avgpool")
@dataclass(frozen=True)
class AveragePool(Pooling):
    """The mean of the part of each window that lies inside the image."""

    def apply(self, params: Arrays, x: Array) -> Array:
        x = as_images(x)
        for axis, slide in enumerate(self.slides(x.shape[1:]), start=1):
            starts = np.arange(slide.stops) * slide.stride - slide.before
            inside = np.minimum(starts + slide.window, slide.length) - np.maximum(starts, 0)
            total = jnp.stack(slide.taps(slide.pad(x, axis), axis)).sum(axis=0)
            x = total / inside.reshape(-1, *[1] * (3 - axis)).astype(x.dtype)
        return from_images(x)


@register("global_avgpool")
@dataclass(frozen=True)
class GlobalAveragePool(Layer):
    """Each channel's mean over the whole image."""

    def out_shape(self, in_shape: Shape) -> Shape:
        return in_shape[-1:]

    def apply(self, params: Arrays, x: Array) -> Array:
        return as_images(x).mean(axis=(1, 2))


@register("global_maxpool")
@dataclass(frozen=True)
class GlobalPool(Layer):
    """Each channel's maximum over the whole image, with the ties of `Pool`."""

    def out_shape(self, in_shape: Shape) -> Shape:
        return in_shape[-1:]

    def apply(self, params: Arrays, x: Array) -> Array:
        return first_max(first_max(as_images(x), 1), 1)


@register("maxout")
@dataclass(frozen=True)
class Maxout(Layer):
    """The maximum of each `group_size` consecutive channels. Leftover channels are dropped.

    A tie goes to the first channel.
    """

    group_size: int = 2

    def __post_init__(self) -> None:
        check_int("group_size", self.group_size)

    def out_shape(self, in_shape: Shape) -> Shape:
        if in_shape[-1] < self.group_size:
            raise DefError(f"group_size is {self.group_size}, but the depth is {in_shape[-1]}.")
        return (*in_shape[:-1], in_shape[-1] // self.group_size)

    def groups(self, x: Array) -> Array:
        """`x` with its channels split into ``(groups, group_size)``."""
        count = x.shape[-1] // self.group_size
        return x[..., : count * self.group_size].reshape(*x.shape[:-1], count, self.group_size)

    def apply(self, params: Arrays, x: Array) -> Array:
        return first_max(self.groups(x), x.ndim)
