"""A layer's place in a net: its name, where its input comes from, and its shapes."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.errors import DefError
from jaxnet.layers import Layer, Shape

MERGES = ("sum", "concat")


@dataclass(frozen=True)
class Node:
    """One layer, wired in.

    Attributes:
        name: Its key in params, state and activations.
        layer: What it computes.
        inputs: The names of the earlier layers that feed it.
        merge: How several inputs become one: "sum", or "concat" along the depth.
        frozen: Whether training leaves its params and state alone.
        in_shape: One example as the layer gets it, after merging.
        out_shape: One example as it leaves.
    """

    name: str
    layer: Layer
    inputs: tuple[str, ...]
    merge: str | None
    frozen: bool
    in_shape: Shape
    out_shape: Shape

    @property
    def param_shapes(self) -> dict[str, Shape]:
        return _array_shapes(self.layer, self.in_shape)[0]

    @property
    def state_shapes(self) -> dict[str, Shape]:
        return _array_shapes(self.layer, self.in_shape)[1]

    @property
    def num_params(self) -> int:
        return sum(math.prod(shape) for shape in self.param_shapes.values())

    def merged(self, inputs: Sequence[Array]) -> Array:
        if self.merge == "concat":
            return jnp.concatenate(inputs, axis=-1)
        return functools.reduce(operator.add, inputs)


@functools.lru_cache(maxsize=4096)
def _array_shapes(layer: Layer, in_shape: Shape) -> list[dict[str, Shape]]:
    """The shapes of a layer's params and state, found without allocating them."""
    if type(layer).init is Layer.init and type(layer).init_state is Layer.init_state:
        return [{}, {}]
    arrays = jax.eval_shape(
        lambda: (layer.init(jax.random.key(0), in_shape), layer.init_state(in_shape))
    )
    for group in arrays:
        if not isinstance(group, dict) or not all(hasattr(a, "shape") for a in group.values()):
            raise DefError("init must give a flat dict of arrays. Join nested names, as in 'q_w'.")
    return [{name: array.shape for name, array in group.items()} for group in arrays]


def check_output(node: Node) -> None:
    """Raises `DefError` if a user's layer returns another shape than its `out_shape` says."""
    layer, shape = node.layer, node.in_shape

    def output() -> Array:
        params = layer.init(jax.random.key(0), shape) | layer.init_state(shape)
        return layer.apply(params, jnp.zeros((2, *shape)))

    is_ours = type(layer).__module__.startswith("jaxnet.")
    if not is_ours and (got := jax.eval_shape(output).shape) != (2, *node.out_shape):
        raise DefError(f"apply turns a batch of {(2, *shape)} into {got}. Say so in out_shape.")


def merged_shape(inputs: Sequence[Node], merge: str | None) -> Shape:
    """The shape of `inputs` once merged. Raises `DefError` if they do not fit together."""
    shapes = [node.out_shape for node in inputs]
    if merge == "concat" and len({shape[:-1] for shape in shapes}) == 1:
        return (*shapes[0][:-1], sum(shape[-1] for shape in shapes))
    if len(set(shapes)) == 1:
        return shapes[0]
    need = "the same height and width" if merge == "concat" else "the same shape"
    given = " and ".join(f"{node.name!r} is {node.out_shape}" for node in inputs)
    raise DefError(f"to {merge}, inputs need {need}, but {given}.")
