"""Learned vectors: for token ids, for positions, and for a step that is put in front."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import check_int
from jaxnet.layers._base import Arrays, Layer, Shape, check_sequence, check_size, register

SPREAD = 0.1
"""The deviation of the starting vectors."""


def _vectors(key: Array, shape: Shape) -> Arrays:
    check_size("weights", shape)
    return {"w": SPREAD * jax.random.normal(key, shape)}


@register("embedding")
@dataclass(frozen=True)
class Embedding(Layer):
    """Replaces each id by its row of ``w``, which is ``(vocabulary, num_neurons)``.

    A def takes the `vocabulary` from the input.
    """

    num_neurons: int
    vocabulary: int

    sees = "step"

    def __post_init__(self) -> None:
        check_int("num_neurons", self.num_neurons, high=2**62)
        check_int("vocabulary", self.vocabulary, high=2**31)

    def out_shape(self, in_shape: Shape) -> Shape:
        return (*in_shape, self.num_neurons)

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        return _vectors(key, (self.vocabulary, self.num_neurons))

    def apply(self, params: Arrays, x: Array) -> Array:
        """Compiled code cannot raise, so a bad id gives NaN rather than another's vector."""
        return jnp.asarray(params["w"]).at[x].get(mode="fill", wrap_negative_indices=False)


@register("positions")
@dataclass(frozen=True)
class Positions(Layer):
    """Adds its own row of ``w`` to each step of a sequence. ``w`` is ``(length, depth)``."""

    sees = "step"

    def out_shape(self, in_shape: Shape) -> Shape:
        return check_sequence(in_shape)

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        return _vectors(key, in_shape)

    def apply(self, params: Arrays, x: Array) -> Array:
        return x + params["w"][: x.shape[1]]


@register("class_token")
@dataclass(frozen=True)
class ClassToken(Layer):
    """Puts ``w``, ``(1, depth)``, before a sequence, for attention to gather the whole in."""

    sees = "step"

    def out_shape(self, in_shape: Shape) -> Shape:
        length, depth = check_sequence(in_shape)
        return length + 1, depth

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        return lengths + 1

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        return _vectors(key, (1, in_shape[-1]))

    def apply(self, params: Arrays, x: Array) -> Array:
        return jnp.concatenate([jnp.broadcast_to(params["w"], x[:, :1].shape), x], axis=1)
