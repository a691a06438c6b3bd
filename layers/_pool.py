"""Layers that reduce each group to one value: pooling over positions, maxout over channels."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Arrays, Layer, Shape, check_sequence, register
from jaxnet.layers._padded import filled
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
        self.check_axes(in_shape)
        for slide in self.slides(in_shape):
            last_start = (slide.stops - 1) * slide.stride - slide.before
            may_overrun = len(in_shape) == 2 and slide.after >= slide.window
            if slide.before >= slide.window or last_start >= slide.length or may_overrun:
                raise DefError(f"with pad={self.pad}, a window would hold nothing but padding.")
        return super().out_shape(in_shape)


@register("pool")
@dataclass(frozen=True)
class Pool(Pooling):
    """The maximum of each window. A tie goes to the lowest x, then the lowest y."""

    blank = -np.inf

    def apply(self, params: Arrays, x: Array) -> Array:
        y = as_images(x)
        for axis, slide in enumerate(self.slides(x.shape[1:]), start=1):
            y = first_max(jnp.stack(slide.taps(slide.pad(y, axis, -jnp.inf), axis)), 0)
        return from_images(y, x)


class Mean(Layer):
    """A mean over positions. Over padded ones, it is divided by the share that is real."""

    def along(self, params: Arrays, x: Array, lengths: Array) -> Array:
        real = self.apply(params, filled(jnp.ones((*x.shape[:2], 1)), lengths))
        return (self.apply(params, x) / jnp.where(real > 0, real, 1)).astype(x.dtype)


@register("avgpool")
@dataclass(frozen=True)
class AveragePool(Pooling, Mean):
    """The mean of the part of each window that lies inside the image."""

    def apply(self, params: Arrays, x: Array) -> Array:
        y = as_images(x)
        for axis, slide in enumerate(self.slides(x.shape[1:]), start=1):
            starts = np.arange(slide.stops) * slide.stride - slide.before
            inside = np.minimum(starts + slide.window, slide.length) - np.maximum(starts, 0)
            total = jnp.stack(slide.taps(slide.pad(y, axis), axis)).sum(axis=0)
            y = total / inside.reshape(-1, *[1] * (3 - axis)).astype(y.dtype)
        return from_images(y, x)


@dataclass(frozen=True)
class Summary(Layer):
    """Keeps one value for each channel."""

    sees = "steps"

    def out_shape(self, in_shape: Shape) -> Shape:
        return in_shape[-1:]


@register("global_avgpool")
@dataclass(frozen=True)
class GlobalAveragePool(Summary, Mean):
    """Each channel's mean over the whole image or sequence."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return as_images(x).mean(axis=(1, 2))


@register("global_maxpool")
@dataclass(frozen=True)
class GlobalPool(Summary):
    """Each channel's maximum over the whole image or sequence, with the ties of `Pool`."""

    blank = -np.inf

    def apply(self, params: Arrays, x: Array) -> Array:
        return first_max(first_max(as_images(x), 1), 1)


@register("first")
@dataclass(frozen=True)
class First(Layer):
    """The first step of a sequence."""

    sees = "step"

    def out_shape(self, in_shape: Shape) -> Shape:
        return check_sequence(in_shape)[1:]

    def apply(self, params: Arrays, x: Array) -> Array:
        return x[:, 0]


@register("last")
@dataclass(frozen=True)
class Last(First):
    """The last real step of a sequence."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return x[:, -1]

    def along(self, params: Arrays, x: Array, lengths: Array) -> Array:
        return jnp.asarray(x)[jnp.arange(len(x)), lengths - 1]


@register("maxout")
@dataclass(frozen=True)
class Maxout(Layer):
    """The maximum of each `group_size` consecutive channels. Leftover channels are dropped.

    A tie goes to the first channel.
    """

    group_size: int = 2

    sees = "step"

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
