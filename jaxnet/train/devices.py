"""Data parallelism: each device of a mesh takes its share of every batch's rows."""

import contextlib
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnet.errors import DefError


class Devices:
    """A one-axis mesh, which may span processes; or with None, JAX's default device."""

    def __init__(self, mesh: Mesh | None) -> None:
        if mesh is not None and not (isinstance(mesh, Mesh) and len(mesh.axis_names) == 1):
            raise DefError(
                "mesh must have one axis, as jax.sharding.Mesh(jax.devices(), 'batch') has, "
                f"got {mesh!r}."
            )
        # Made anew, so that XLA works out the shardings whatever the given axis's type.
        self.mesh = mesh and Mesh(mesh.devices, "rows")
        self.count = mesh.size if mesh else 1
        self.spans_processes = bool(mesh and mesh.is_multi_process)
        self.is_leader = not self.spans_processes or jax.process_index() == 0

    def active(self) -> contextlib.AbstractContextManager[Any]:
        return jax.set_mesh(self.mesh) if self.mesh else contextlib.nullcontext()

    def put(self, tree: Any, *split: str | None) -> Any:
        """`tree` on the devices: whole on each, or divided along the axis marked "rows"."""
        if self.mesh is None:
            return jax.device_put(tree)
        sharding = NamedSharding(self.mesh, PartitionSpec(*split))

        def spread(array: Any) -> jax.Array:
            whole = array if isinstance(array, jax.Array) else np.asarray(array)
            return jax.make_array_from_callback(whole.shape, sharding, lambda part: whole[part])

        return jax.tree.map(spread, tree)

    def local(self, tree: Any) -> Any:
        """Arrays that are whole on each device, as ordinary ones."""
        return jax.tree.map(lambda a: a.addressable_data(0), tree) if self.mesh else tree

    def of_all(self, *numbers: int) -> np.ndarray:
        """``(processes, n)``: every process's `numbers`. All must ask at the same point."""
        own = np.array(numbers, np.int32)
        return np.asarray(multihost_utils.process_allgather(own) if self.spans_processes else [own])


def on_every_device[T](tree: T) -> T:
    """Inside compiled code, makes each device hold all of `tree`."""
    if jax.sharding.get_abstract_mesh().empty:
        return tree
    whole: T = jax.lax.with_sharding_constraint(tree, PartitionSpec())
    return whole
