"""Kernels on several devices."""

import jax
from jax import Array
from jax.sharding import PartitionSpec

from jaxnet.backend.cpu.primitive import Operation
from jaxnet.layers import Arrays


def on_each_device(operation: Operation, params: Arrays, x: Array) -> Array:
    """Under a mesh, gives each device its own rows, as XLA cannot divide a kernel itself."""

    def apply(params: Arrays, x: Array) -> Array:
        return operation(x=x, **params)["y"]

    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty or len(x) % mesh.size:
        return apply(params, x)
    rows = PartitionSpec(mesh.axis_names)
    specs = PartitionSpec(), rows
    y: Array = jax.shard_map(apply, in_specs=specs, out_specs=rows, check_vma=False)(params, x)
    return y
