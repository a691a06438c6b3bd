"""Layers that divide values by the size of others: in the batch, or in the same example."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxnet.errors import DefError, check_int, check_number, check_positive
from jaxnet.layers._base import Arrays, Context, Layer, Shape, register
from jaxnet.layers._padded import filled, real_steps
from jaxnet.layers._window import Slide


@register("lrn")
@dataclass(frozen=True)
class LocalResponseNorm(Layer):
    """``x_i / (k + alpha / n * sum(x_j ** 2)) ** beta``, over channels with ``|i - j| <= n // 2``.

    As in ConvNetJS, an even `n` spans ``n + 1`` channels.
    """

    k: float
    n: int
    alpha: float
    beta: float

    sees = "step"

    def __post_init__(self) -> None:
        check_positive("k", self.k)
        check_int("n", self.n)
        check_number("alpha", self.alpha, 0)
        check_number("beta", self.beta)

    def neighbours(self, depth: int) -> np.ndarray:
        """``(depth, depth)``: which channels enter each channel's sum."""
        channels = np.arange(depth)
        return np.abs(channels[:, None] - channels) <= self.n // 2

    def apply(self, params: Arrays, x: Array) -> Array:
        depth, axis = x.shape[-1], x.ndim - 1
        reach = min(self.n // 2, depth - 1)
        channels = Slide(depth, 2 * reach + 1, 1, reach, reach)
        energy = sum(channels.taps(channels.pad(x * x, axis), axis))
        scale: Array = (self.k + self.alpha / self.n * energy) ** -float(self.beta)
        return x * scale


@register("l2norm")
@dataclass(frozen=True)
class L2Norm(Layer):
    """Scales the channels at each position to a vector of length 1."""

    sees = "step"

    def apply(self, params: Arrays, x: Array) -> Array:
        return x * lax.rsqrt(jnp.maximum((x * x).sum(axis=-1, keepdims=True), 1e-24))


@dataclass(frozen=True)
class Standardizing(Layer):
    """``(x - mean) / sqrt(var + eps) * scale + b``, with a `scale` and a `b` for each channel."""

    eps: float = 1e-5

    sees = "step"

    def __post_init__(self) -> None:
        check_positive("eps", self.eps)

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        return {"scale": jnp.ones(in_shape[-1]), "b": jnp.zeros(in_shape[-1])}

    def standardize(self, params: Arrays, x: Array, mean: Array, var: Array) -> Array:
        y = (x - mean) * (lax.rsqrt(var + self.eps) * params["scale"]) + params["b"]
        return y.astype(jnp.result_type(x, params["b"]))  # The statistics may be more precise.


@register("layernorm")
@dataclass(frozen=True)
class LayerNorm(Standardizing):
    """Standardizes over the channels, at each position of each example."""

    def out_shape(self, in_shape: Shape) -> Shape:
        if in_shape[-1] == 1:
            raise DefError("it standardizes over channels, which would erase an input of depth 1.")
        return in_shape

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.standardize(params, x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))


@register("groupnorm")
@dataclass(frozen=True, kw_only=True)
class GroupNorm(Standardizing):
    """Standardizes each of so many `groups` of channels, over all positions of each example."""

    groups: int

    sees = "steps"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("groups", self.groups)

    def out_shape(self, in_shape: Shape) -> Shape:
        if in_shape[-1] % self.groups:
            raise DefError(f"groups is {self.groups}, which must divide the depth, {in_shape[-1]}.")
        if in_shape == (self.groups,):
            raise DefError("each group would hold one value, which standardizing erases.")
        return in_shape

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.along(params, x, None)

    def along(self, params: Arrays, x: Array, lengths: Array | None) -> Array:
        flat, size = x.reshape(len(x), -1, x.shape[-1]), x.shape[-1] // self.groups
        count = flat.shape[1] if lengths is None else lengths[:, None, None]

        def average(values: Array) -> Array:
            totals = filled(values, lengths).sum(axis=1, dtype=jnp.result_type(x, np.float32))
            means = totals.reshape(len(x), 1, self.groups, size).mean(axis=-1)
            return jnp.repeat(means, size, axis=-1) / count

        mean = average(flat)
        return self.standardize(params, flat, mean, average((flat - mean) ** 2)).reshape(x.shape)


@register("batchnorm")
@dataclass(frozen=True)
class BatchNorm(Standardizing):
    """Standardizes each channel over the batch's real rows, or by running statistics to predict.

    As in PyTorch, each batch moves the running `mean` and unbiased `var` a share `momentum` of
    the way to its own. A batch with a single value for each channel uses them as they are.
    """

    momentum: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("momentum", self.momentum)
        if self.momentum > 1:
            raise DefError(f"momentum must be at most 1, got {self.momentum}.")

    def init_state(self, in_shape: Shape) -> Arrays:
        return {"mean": jnp.zeros(in_shape[-1]), "var": jnp.ones(in_shape[-1])}

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.standardize(params, x, params["mean"], params["var"])

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        return self.train_by(lambda **inputs: self.by_batch(inputs), params, x, ctx)

    def train_by(
        self, by_batch: Callable[..., Arrays], params: Arrays, x: Array, ctx: Context
    ) -> tuple[Array, Arrays]:
        """`train`, with a stand-in for `by_batch`."""
        old, mask = ctx.state, ctx.mask
        if ctx.lengths is not None:  # Each step is then a row, which is real or not.
            mask = (mask[:, None] & real_steps(ctx.lengths, x.shape[1])).ravel()
        flat = x.reshape(len(mask), -1, x.shape[-1])
        count = mask.sum(dtype=old["mean"].dtype) * flat.shape[1]
        weights = {
            "shares": jnp.where(mask & (count > 1), 1 / count, 0),
            "rest": (count <= 1).astype(count.dtype),
        }
        fixed = lax.stop_gradient(weights | {"old_mean": old["mean"], "old_var": old["var"]})
        found = by_batch(x=flat, **params, **fixed)
        seen = found | {"var": found["var"] * jnp.where(count > 1, count / (count - 1), 1)}
        state = {k: old[k] + self.momentum * (seen[k] - old[k]) for k in old}
        return found["y"].reshape(x.shape), state

    def by_batch(self, inputs: Arrays) -> Arrays:
        """The "mean" and "var" of "x", ``(batch, positions, depth)``, and its standard form "y".

        Each value counts by its row's entry in "shares", and the old statistics for the "rest".
        """
        x, shares = inputs["x"], inputs["shares"][:, None]

        def average(values: Array, otherwise: Array) -> Array:
            by_row = jnp.where(shares > 0, values.sum(axis=1, dtype=shares.dtype) * shares, 0)
            return by_row.sum(axis=0) + inputs["rest"] * otherwise

        mean = average(x, inputs["old_mean"])
        var = average(jnp.square(x - mean), inputs["old_var"])
        statistics: Arrays = lax.stop_gradient({"mean": mean, "var": var})
        return statistics | {"y": self.standardize(inputs, x, mean, var)}
