"""Our own vector kernels for CPUs. Each equals the plain layers that it replaces, to rounding."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend  # It adds settings, so importing it later would void all that is compiled.
import numpy as np
from jax import Array
from jax.sharding import AxisType

from jaxnet.backend.cpu import single, xla
from jaxnet.backend.options import Compiled, check_process
from jaxnet.layers import Arrays, Layer, Padded


def fastest[T](nodes: Sequence[T], params: Any, x: Any) -> Sequence[T]:
    """`nodes`, with kernels in place of layers if those can run on these arrays here."""
    floats = [a for a in jax.tree.leaves((params, x)) if a.dtype.kind != "i"]
    if not _applies(floats, {AxisType.Auto}):
        return nodes
    from jaxnet.backend.cpu.tune import tuned

    return tuned(nodes, isinstance(x, Padded))


def apply(layer: Layer, params: Arrays, x: Array) -> Array:
    """``layer.apply(params, x)``, likewise, for a layer that is a part of another."""
    if not _applies((params, x), {AxisType.Auto}):
        return layer.apply(params, x)
    from jaxnet.backend.cpu.tune import swapped

    return swapped(layer).apply(params, x)


def in_one_pass[T](function: Callable[[T, Any], T], state: T, others: Any) -> T:
    """``function(state, others)``, a new `state`: as one kernel, if it treats elements alike."""
    if not _applies([a for a in jax.tree.leaves((state, others)) if np.shape(a)], set()):
        return function(state, others)
    from jaxnet.backend.cpu.elementwise import updated

    return updated(function, state, others)


def on_one_row(compiled: Compiled, *arguments: Any) -> np.ndarray:
    """``compiled(*arguments)``, whose last is one row, but without XLA where that is quicker."""
    check_process()
    result = single.call(compiled.function, *arguments)
    return np.asarray(compiled(*arguments)) if result is None else result


def _applies(arrays: Any, mesh_axes: set[AxisType]) -> bool:
    device = jax.config.jax_default_device or jax.default_backend()
    return (
        os.environ.get("JAXNET_KERNELS") != "0"
        and os.name == "posix"
        and getattr(device, "platform", device) == "cpu"
        and {array.dtype for array in jax.tree.leaves(arrays)} == {np.dtype(np.float32)}
        and {*jax.sharding.get_abstract_mesh().axis_types} <= mesh_axes
        and xla.version() in xla.KNOWN_VERSIONS
    )
