"""An `FFNet` as Shark sees it: one vector of parameters, and numbered layers of neurons.

Each function is pure, so `jax.grad` and `jax.vjp` work through it.
"""

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnet.errors import DataError, DefError, check_int
from jaxnet.layers import Dense
from jaxnet.net import Net
from jaxnet.net.ffnet import SHORTCUT
from jaxnet.net.forward import Params
from jaxnet.net.graph import Node


def to_vector(net: Net, params: Params) -> Array:
    """All weight matrices with a row for each receiving neuron, the biases, and the shortcut."""
    net.check_arrays(params, net.init_state())
    return jnp.concatenate([jnp.ravel(params[layer][name].T) for layer, name in _order(net)])


def from_vector(net: Net, vector: ArrayLike) -> Params:
    """The inverse of `to_vector`."""
    rest = jnp.asarray(vector, float)
    if rest.shape != (net.num_params,):
        raise DataError(f"the net has {net.num_params} params, but the vector is {rest.shape}.")
    params: Params = {layer: {} for layer in net.param_shapes}
    for layer, name in _order(net):
        shape = net.param_shapes[layer][name]
        own, rest = jnp.split(rest, [math.prod(shape)])
        params[layer][name] = own.reshape(shape[::-1]).T
    return params


def responses(net: Net, params: Params, x: ArrayLike) -> Array:
    """``(batch, neurons)``: every neuron's response, from the inputs to the outputs."""
    activations = net.activations(params, x)
    names = [net.nodes[0].name, *(layer[-1].name for layer in _layers(net))]
    return jnp.concatenate([activations[name] for name in names], axis=1)


def eval_layer(net: Net, params: Params, index: int, x: ArrayLike) -> Array:
    """The responses of one layer, counted from 0, to its own inputs. It omits any shortcut."""
    layers, y = _layers(net), jnp.asarray(x, float)
    check_int("index", index, 0, len(layers) - 1)
    if y.shape[1:] != (in_shape := layers[index][0].in_shape):
        raise DataError(f"layer {index} takes shape (batch, {in_shape[0]}), got {y.shape}.")
    for node in layers[index]:
        y = node.layer.apply(params.get(node.name, {}), y)
    return y


def _layers(net: Net) -> list[list[Node]]:
    """Shark's layers: each fc layer, with the activation and dropout after it."""
    layers: list[list[Node]] = []
    for node in net.nodes[1:-1]:
        is_fc = isinstance(node.layer, Dense)
        if not is_fc and (node.param_shapes or not layers):
            raise DefError(f"Shark's FFNet has nothing like {node.name!r}.")
        if not is_fc:
            layers[-1].append(node)
        elif node.name != SHORTCUT:
            layers.append([node])
    return layers


def _order(net: Net) -> list[tuple[str, str]]:
    names = [layer[0].name for layer in _layers(net)]
    wanted = [(name, part) for part in "wb" for name in names] + [(SHORTCUT, part) for part in "wb"]
    return [(name, part) for name, part in wanted if part in net.param_shapes.get(name, {})]
