"""The forward pass: runs a net's layers in order, as they are or as kernels."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
from jax import Array

from jaxnet.backend import cpu
from jaxnet.backend.chains import folded
from jaxnet.layers import Arrays, Context, Layer, Loss, Padded, applied, filled, unpadded
from jaxnet.net.graph import Node, lengths_of

__all__ = ["Training", "plain_logits", "run"]

Params = dict[str, Arrays]
"""Arrays by layer name and then by their own, as in ``params["conv1"]["w"]``."""

State = dict[str, Arrays]
Batch = Array | Padded


class Training(NamedTuple):
    """What training mode adds: this step's key, and which rows of the batch are real."""

    key: Array
    mask: Array


def layer_key(key: Array, name: str) -> Array:
    """A key that depends on the name alone, so that adding a layer changes no other's draws."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()) >> 1)


def run(
    nodes: Sequence[Node], params: Params, state: State, x: Batch, training: Training | None
) -> tuple[Arrays, State]:
    """Every layer's output, with zeros past the end of each sequence, and the new state."""
    x, lengths = unpadded(x)
    ends, outputs, new_state = lengths_of(nodes, lengths), dict[str, Array](), dict(state)
    for node in nodes:
        name, layer = node.name, node.layer
        own_params, own_state = params.get(name, {}), state.get(name, {})
        own_params = jax.lax.stop_gradient(own_params) if node.frozen else own_params
        with jax.named_scope(name):
            if node.inputs:
                x = node.merged([outputs[source] for source in node.inputs])
                lengths = node.in_lengths(ends)
            x = x if layer.sees == "step" else filled(x, lengths, layer.blank)
            if training is None or (node.frozen and own_state):
                y = applied(layer, own_params | own_state, x, lengths)
            else:
                ctx = Context(layer_key(training.key, name), own_state, training.mask, lengths)
                y, updated = layer.train(own_params, x, ctx)
                new_state |= {name: updated} if own_state else {}
            outputs[name] = filled(y, ends.get(name)) if layer.blank else y
    return {name: filled(y, ends.get(name)) for name, y in outputs.items()}, new_state


def plain_logits(
    nodes: Sequence[Node], params: Params, state: State, x: Batch, training: Training | None
) -> tuple[Array, State]:
    """What enters the loss, or without one what leaves the last layer; and the new state."""
    *body, last = nodes
    if isinstance(last.layer, Loss):
        nodes = [*body, replace(last, layer=_Logits(last.layer))]
    outputs, state = run(nodes, params, state, x, training)
    return outputs[last.name], state


@dataclass(frozen=True)
class _Logits(Layer):
    loss: Loss

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.loss.logits(x)


@functools.partial(jax.jit, static_argnums=0)
def logits(
    nodes: tuple[Node, ...], params: Params, state: State, x: Batch, training: Training | None
) -> tuple[Array, State]:
    """`plain_logits`, with the CPU's kernels where they apply."""
    fewer, params = (nodes, params) if training else folded(nodes, params, state, len(x))
    return plain_logits(cpu.fastest(fewer, params, x), params, state, x, training)
