"""Many small arrays as one, because a compiled call costs microseconds for each that it takes."""

import math
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnet.layers import Shape

SMALL = 2**14
"""Copying a larger array in and out would cost more than passing it by itself."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A pytree whose small float arrays are joined in `flat`. The `others` have no shape listed."""

    flat: Array
    others: list[Array]
    structure: Any = field(metadata={"static": True})
    shapes: tuple[Shape | None, ...] = field(metadata={"static": True})

    @staticmethod
    def of(tree: Any) -> "Packed":
        leaves, structure = jax.tree.flatten(tree)
        dtype = jnp.result_type(float)
        shapes = tuple(a.shape if a.dtype == dtype and a.size < SMALL else None for a in leaves)
        small = [a.ravel() for a, shape in zip(leaves, shapes, strict=True) if shape is not None]
        others = [a for a, shape in zip(leaves, shapes, strict=True) if shape is None]
        return Packed(jnp.concatenate([jnp.zeros(0), *small]), others, structure, shapes)

    def unpack(self) -> Any:
        others, leaves, start = iter(self.others), [], 0
        for shape in self.shapes:
            if shape is None:
                leaves.append(next(others))
            else:
                leaves.append(self.flat[start : (start := start + math.prod(shape))].reshape(shape))
        return jax.tree.unflatten(self.structure, leaves)


pack, unpack = jax.jit(Packed.of), jax.jit(Packed.unpack)
