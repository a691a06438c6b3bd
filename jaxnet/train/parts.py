"""A large batch's gradient, added up over parts, which is faster and needs less memory."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import get_abstract_mesh

from jaxnet.layers import Dropout, Layer, Recurrent
from jaxnet.net import Net
from jaxnet.net.forward import Params, State

GATES = 28
"""About how many values a recurrent layer writes and reads again for each that it outputs."""

Batch = tuple[Any, Any, Array, Array]
"""Inputs, targets, row weights and a random key."""


def size(net: Net, x: Any) -> int:
    """The rows in each part: as many as suit a CPU's cache, or an accelerator's memory."""
    rows = len(x)
    if any(type(layer).train not in (Layer.train, Dropout.train) for layer in net.layers):
        return rows  # Such a layer may need the whole batch, as batchnorm does.
    cached = 2**22 if jax.default_backend() == "cpu" else 2**28
    budget = max(cached, 8 * net.num_params)  # Each part costs a pass over the gradient.
    sizes = (
        math.prod(n.out_shape) * (GATES if isinstance(n.layer, Recurrent) else 1) for n in net.nodes
    )
    share = x.shape[1] / net.in_shape[0] if net.input_layer.length else 1
    fitting = max(8, budget // (share * sum(sizes)))
    even = math.ceil(rows / math.ceil(rows / fitting))
    return min(rows, even + -even % _devices())


def total(loss: Callable[[Batch], Array], batch: Batch, size: int) -> Array:
    """The sum of `loss` over the parts. Its gradient recomputes each part, to save memory."""
    if size == len(batch[2]):
        return loss(batch)
    losses: Array = jax.lax.map(jax.checkpoint(loss), _split(batch, size))
    return losses.sum()


def gradient(
    loss: Callable[[Params, Batch], tuple[Array, tuple[Array, State]]],
    params: Params,
    batch: Batch,
    size: int,
) -> tuple[Array, Array, State, Params]:
    """The summed loss, the logits, the new state and the summed gradient."""
    rows, of_part = len(batch[2]), jax.value_and_grad(loss, has_aux=True)
    if size == rows:
        (value, (logits, state)), grads = of_part(params, batch)
        return value, logits, state, grads

    def add(so_far: Params, part: Batch) -> tuple[Params, Any]:
        (value, (logits, _)), grads = of_part(params, part)
        return jax.tree.map(jnp.add, so_far, grads), (value, logits)

    zeros = jax.tree.map(jnp.zeros_like, params)
    grads, (values, logits) = jax.lax.scan(add, zeros, _split(batch, size))
    shape = logits.shape[2:]
    logits = logits.reshape(len(logits), _devices(), -1, *shape).swapaxes(0, 1)
    return values.sum(), logits.reshape(-1, *shape)[:rows], {}, grads


def _devices() -> int:
    return get_abstract_mesh().size or 1


def _split(batch: Batch, size: int) -> Batch:
    """`batch` with a leading axis of parts. Padding repeats the last row, with weight 0.

    Each part takes rows from every device, so that none has to move.
    """
    x, y, weights, key = batch
    count = math.ceil(len(weights) / size)

    def split(array: Any, mode: str = "edge") -> Array:
        rest = jnp.shape(array)[1:]
        margins = [(0, count * size - len(weights))] + [(0, 0)] * len(rest)
        by_device = jnp.pad(array, margins, mode).reshape(_devices(), count, -1, *rest)
        return by_device.swapaxes(0, 1).reshape(count, size, *rest)

    return (
        jax.tree.map(split, x),
        jax.tree.map(split, y),
        split(weights, "constant"),
        jax.random.split(key, count),
    )
