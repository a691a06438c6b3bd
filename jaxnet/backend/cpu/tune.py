"""The one pass that swaps layers for blocks that run as kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxnet.backend.chains import chained
from jaxnet.backend.cpu.operations import Convolution, Grouping, Normalization, Pooling, Product
from jaxnet.backend.cpu.primitive import Operation
from jaxnet.backend.cpu.sequence_operations import Attending, Gating, Recurring, Standardizing
from jaxnet.backend.cpu.sharded import on_each_device
from jaxnet.layers import (
    TRAINING_FIELDS,
    Activation,
    Arrays,
    Attend,
    BatchNorm,
    Composite,
    Context,
    Conv,
    Dense,
    Gelu,
    GruSteps,
    Layer,
    LayerNorm,
    Linear,
    LocalResponseNorm,
    LstmSteps,
    Maxout,
    Pool,
    Relu,
    Run,
    Shape,
    as_images,
    flatten,
    from_images,
    is_built_in,
    unknown_fields,
)

POINTWISE = 1, 1, 1, 1, (0, 0, 0, 0), None
"""The window, stride, groups, pad and pool of a convolution that is a dense layer at each pixel."""


@dataclass(frozen=True)
class Block(Layer):
    """What stands in for a `layer`."""

    layer: Any

    @property
    def sees(self) -> str:
        return str(self.layer.sees)

    @property
    def blank(self) -> float:
        return float(self.layer.blank)

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        return self.layer.out_lengths(lengths, in_shape)


class CompositeBlock(Block, Composite):
    def compose(self, run: Run, params: Arrays, x: Array, lengths: Array | None) -> Array:
        layer: Composite = self.layer
        return layer.compose(lambda part, *rest: run(swapped(part), *rest), params, x, lengths)


@dataclass(frozen=True)
class Fused(Block):
    """It takes in the activation that follows. Its kernel does a relu itself."""

    activation: Activation = Linear()  # noqa: RUF009

    @property
    def relu(self) -> bool:
        return self.activation == Relu()

    def absorb(self, layer: Layer) -> Block | None:
        """This followed by `layer`, if one block can do both."""
        if isinstance(layer, Activation) and layer.monotone and self.activation == Linear():
            return replace(self, activation=layer)
        return None

    def activated(self, y: Array) -> Array:
        return y if self.relu else self.activation.apply({}, y)


@dataclass(frozen=True)
class ConvBlock(Fused):
    """A pool may follow too. It goes before the activation, which then sees fewer values."""

    pool: Pool | None = None

    def absorb(self, layer: Layer) -> Block | None:
        if isinstance(block := swapped(layer), PoolBlock) and not self.pool:
            return replace(self, pool=block.layer)
        return super().absorb(layer)

    def apply(self, params: Arrays, x: Array) -> Array:
        conv, pool = self.layer.on_images(x.shape[1:]), self.pool
        if pool and x.ndim == 3:
            pool = pool.on_images((self.layer.slides(x.shape[1:])[1].stops, 1))
        operation: Operation = Convolution(conv, pool, self.relu)
        if (conv.sx, conv.sy, conv.stride, conv.groups, conv.pad, pool) == POINTWISE:
            operation = Product(Dense(conv.filters, each=True, bias=conv.bias), self.relu)
            params = params | {"w": params["w"][0, 0]}
        y = on_each_device(operation, params, as_images(x))
        return self.activated(from_images(y, x))


class PoolBlock(Block):
    def apply(self, params: Arrays, x: Array) -> Array:
        pooling = Pooling(self.layer.on_images(x.shape[1:]))
        return from_images(on_each_device(pooling, params, as_images(x)), x)


class MaxoutBlock(Block):
    def apply(self, params: Arrays, x: Array) -> Array:
        groups = self.layer.groups(x)
        y = on_each_device(Grouping(), params, groups.reshape(-1, groups.shape[-1]))
        return y.reshape(groups.shape[:-1])


@dataclass(frozen=True)
class OneCall(Block):
    """A layer that is one `operation`."""

    operation: Callable[[Any], Operation]

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.operation(self.layer)(x=x, **params)["y"]


class ResponseBlock(Block):
    """It needs no kernel. With sums of slices, XLA would redo the power for each neighbour."""

    def apply(self, params: Arrays, x: Array) -> Array:
        norm, depth = self.layer, x.shape[-1]
        if depth > 512:
            return LocalResponseNorm.apply(norm, params, x)
        near = jnp.asarray(norm.neighbours(depth), x.dtype)
        base = norm.k + norm.alpha / norm.n * (x * x @ near)
        return x * jnp.exp(-norm.beta * jnp.log(base))


class DenseBlock(Fused):
    def apply(self, params: Arrays, x: Array) -> Array:
        x = x if self.layer.each else flatten(x)
        return self.activated(Product(self.layer, self.relu)(x=x, **params)["y"])

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        if x.size > len(params["w"]):
            return self.apply(params, x), {}
        # XLA never stores the gradient of one row's product, but fuses it into the update.
        return self.activation.apply({}, self.layer.apply(params, x)), {}


class NormBlock(Fused):
    def apply(self, params: Arrays, x: Array) -> Array:
        return self.activation.apply({}, self.layer.apply(params, x))

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        y, state = self.layer.train_by(Normalization(self.layer, self.relu), params, x, ctx)
        return self.activated(y), state


WINDOW = ("sx", "sy", "stride", "pad")
BLOCKS: dict[type[Layer], tuple[Callable[[Any], Block], tuple[str, ...]]] = {
    Conv: (ConvBlock, (*WINDOW, "filters", "groups", "dilation", "bias", *TRAINING_FIELDS)),
    Pool: (PoolBlock, WINDOW),
    Maxout: (MaxoutBlock, ("group_size",)),
    LocalResponseNorm: (ResponseBlock, ("k", "n", "alpha", "beta")),
    Dense: (DenseBlock, ("num_neurons", "each", "bias", *TRAINING_FIELDS)),
    BatchNorm: (NormBlock, ("eps", "momentum")),
    LayerNorm: (partial(OneCall, operation=Standardizing), ("eps",)),
    Gelu: (partial(OneCall, operation=Gating), ()),
    Attend: (partial(OneCall, operation=Attending), ("heads", "causal")),
    GruSteps: (partial(OneCall, operation=Recurring), ()),
    LstmSteps: (partial(OneCall, operation=Recurring), ()),
}
"""Each layer's block, and the fields that it knows. A subclass may compute something else."""


def swapped(layer: Layer) -> Layer:
    if isinstance(layer, Composite) and is_built_in(type(layer)):
        return CompositeBlock(layer)
    block, known = BLOCKS.get(type(layer), (None, ()))
    return block(layer) if block and not unknown_fields(layer, known) else layer


def tuned[N: Any](nodes: Sequence[N], is_padded: bool = False) -> list[N]:
    """Nodes that compute the same last output from the same params.

    A layer whose work moves into an earlier one leaves `Linear` in its place. That needs a chain
    from which nothing branches, and a pool must be shown where padded sequences end.
    """
    layers: list[Layer] = []
    start, follows = 0, set(chained(nodes))
    for i, node in enumerate(nodes):
        block = layers[start] if i in follows and not (is_padded and node.layer.blank) else None
        if isinstance(block, Fused) and (longer := block.absorb(node.layer)):
            layers[start] = longer
            layers.append(Linear())
        else:
            start = i
            layers.append(swapped(node.layer))
    return [replace(node, layer=layer) for node, layer in zip(nodes, layers, strict=True)]
