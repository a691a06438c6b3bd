"""The forward pass: runs a net's layers in order, as they are or as kernels."""

import functools
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
from jax import Array

from jaxnet.backend import cpu
from jaxnet.layers import Arrays, Context, flatten
from jaxnet.net.graph import Node

__all__ = ["Training", "plain_logits", "run"]

Params = dict[str, Arrays]
"""Arrays by layer name and then by their own, as in ``params["conv1"]["w"]``."""

State = dict[str, Arrays]


class Training(NamedTuple):
    """What training mode adds: this step's key, and which rows of the batch are real."""

    key: Array
    mask: Array


def layer_key(key: Array, name: str) -> Array:
    """A key that depends on the name alone, so that adding a layer changes no other's draws."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()) >> 1)


def run(
    nodes: Sequence[Node], params: Params, state: State, x: Array, training: Training | None
) -> tuple[Arrays, State]:
    """Every layer's output, and the new state."""
    outputs: Arrays = {}
    new_state = dict(state)
    for node in nodes:
        name, layer = node.name, node.layer
        own_params, own_state = params.get(name, {}), state.get(name, {})
        own_params = jax.lax.stop_gradient(own_params) if node.frozen else own_params
        with jax.named_scope(name):
            if node.inputs:
                x = node.merged([outputs[source] for source in node.inputs])
            if training is None or (node.frozen and own_state):
                outputs[name] = layer.apply(own_params | own_state, x)
            else:
                ctx = Context(layer_key(training.key, name), own_state, training.mask)
                outputs[name], updated = layer.train(own_params, x, ctx)
                new_state |= {name: updated} if own_state else {}
    return outputs, new_state


def plain_logits(
    nodes: Sequence[Node], params: Params, state: State, x: Array, training: Training | None
) -> tuple[Array, State]:
    """What enters the last layer, as ``(batch, n)``, and the new state."""
    *body, loss = nodes
    outputs, state = run(body, params, state, x, training)
    return flatten(loss.merged([outputs[source] for source in loss.inputs])), state


@functools.partial(jax.jit, static_argnums=0)
def logits(
    nodes: tuple[Node, ...], params: Params, state: State, x: Array, training: Training | None
) -> tuple[Array, State]:
    """`plain_logits`, with the CPU's kernels where they apply."""
    return plain_logits(cpu.fastest(nodes, params, x), params, state, x, training)
