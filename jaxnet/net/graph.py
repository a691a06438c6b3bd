"""A layer's place in a net: its name, where its input comes from, and its shapes."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DefError
from jaxnet.layers import Layer, Shape, is_built_in

MERGES = ("sum", "concat", "product")


@dataclass(frozen=True)
class Node:
    """One layer, wired in.

    Attributes:
        name: Its key in params, state and activations.
        layer: What it computes.
        inputs: The names of the earlier layers that feed it.
        merge: How several inputs become one: "sum", "product", or "concat" along the depth.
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
        """A flat input counts at every position. Sequences end where the shortest does."""
        rank = 1 + len(self.in_shape)
        if self.merge and rank == 3:
            steps = min(x.shape[1] for x in inputs if x.ndim == rank)
            inputs = [x[:, :steps] if x.ndim == rank else x for x in inputs]
        if self.merge == "concat":
            return jnp.concatenate(inputs, axis=-1)
        inputs = [jnp.expand_dims(x, range(1, 1 + rank - x.ndim)) for x in inputs]
        return functools.reduce(operator.mul if self.merge == "product" else operator.add, inputs)

    def in_lengths(self, lengths: Mapping[str, Any]) -> Any:
        """Those of its merged input, given those of some layers' outputs; or None."""
        given = [lengths[name] for name in self.inputs if name in lengths]
        return functools.reduce(lambda a, b: a.clip(None, b), given) if given else None


def lengths_of(nodes: Sequence[Node], lengths: Any) -> dict[str, Any]:
    """For each layer that gives sequences, their lengths, if the input's are `lengths`."""
    found = {} if lengths is None else {nodes[0].name: lengths}
    for node in nodes[1:]:
        if len(node.out_shape) == 2 and (given := node.in_lengths(found)) is not None:
            found[node.name] = node.layer.out_lengths(given, node.in_shape)
    return found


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

    if is_built_in(type(layer)):
        return
    if (got := jax.eval_shape(output).shape) != (2, *node.out_shape):
        raise DefError(f"apply turns a batch of {(2, *shape)} into {got}. Say so in out_shape.")


def check_lengths(nodes: Sequence[Node]) -> None:
    """Raises `DefError` if a user's layer changes a sequence's length without saying how."""
    longest = getattr(nodes[0].layer, "length", None)
    ends = lengths_of(nodes, np.array(longest)) if longest else {}
    for node in nodes:
        if ends.get(node.name, node.out_shape[0]) != node.out_shape[0]:
            raise DefError(
                f"{node.name!r} turns {node.in_shape[0]} steps into {node.out_shape[0]}. Say how "
                "long shorter sequences come out, in out_lengths."
            )


def merged_shape(inputs: Sequence[Node], merge: str | None) -> Shape:
    """The shape of `inputs` once merged. Raises `DefError` if they do not fit together."""
    shapes = [node.out_shape for node in inputs]
    if merge == "concat" and len({shape[:-1] for shape in shapes}) == 1:
        return (*shapes[0][:-1], sum(shape[-1] for shape in shapes))
    widest = max(shapes, key=len)
    if set(shapes) <= ({widest, widest[-1:]} if merge == "product" else {widest}):
        return widest
    need = "the same size but for the depth" if merge == "concat" else "the same shape"
    given = " and ".join(f"{node.name!r} is {node.out_shape}" for node in inputs)
    raise DefError(f"for a {merge}, inputs need {need}, but {given}.")
