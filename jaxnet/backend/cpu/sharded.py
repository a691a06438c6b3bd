"""Tuned layers on several devices."""

from dataclasses import dataclass

import jax
from jax import Array
from jax.sharding import AxisType, PartitionSpec

from jaxnet.layers import Arrays, Layer


@dataclass(frozen=True)
class OnEachDevice(Layer):
    """Under a one-axis mesh, gives each device its own rows.

    The tuned forms merge the batch axis with others, where XLA would lose track of its split.
    """

    layer: Layer

    def apply(self, params: Arrays, x: Array) -> Array:
        mesh = jax.sharding.get_abstract_mesh()
        if mesh.axis_types != (AxisType.Auto,) or len(x) % mesh.size:
            return self.layer.apply(params, x)
        rows = PartitionSpec(*mesh.axis_names)
        specs = PartitionSpec(), rows
        apply = jax.shard_map(self.layer.apply, in_specs=specs, out_specs=rows, check_vma=False)
        y: Array = apply(params, x)
        return y
