"""Pictures of what a layer has learned, and of what it does with one example."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxnet.errors import DataError, check_choice
from jaxnet.layers import Arrays, Layer
from jaxnet.model import Model, model_of
from jaxnet.net.forward import Params, plain_logits
from jaxnet.plot.canvas import BLUE, mosaic, prepare, stretched

MOST_TILES = 256


def filters(model: Model, layer: str | None = None, ax: Axes | None = None) -> Figure:
    """A layer's weights, by default the first's: a tile a filter, in colour if it sees RGB."""
    model = model_of(model)
    nodes = {node.name: node for node in model.net.nodes if "w" in node.param_shapes}
    layer = layer or next(iter(nodes), "")
    check_choice("layer with weights", layer, nodes)
    figure, ax = prepare(ax, f"Weights of {layer}")
    w = np.asarray(model.params[layer]["w"])
    tiles = np.moveaxis(w.reshape(*nodes[layer].in_shape, -1) if w.ndim == 2 else w, -1, 0)
    if tiles.ndim == 2:
        ax.imshow(tiles, aspect="auto", interpolation="nearest", **_signed(tiles))
        ax.set(xlabel="input", ylabel="neuron")
    elif tiles.shape[-1] == 3:
        mosaic(ax, 0.5 + tiles[:MOST_TILES] / (2 * np.abs(tiles).max() or 1))
    else:
        planes = np.moveaxis(tiles, -1, 1).reshape(-1, *tiles.shape[1:3], 1)
        mosaic(ax, planes[:MOST_TILES], **_signed(planes))
    return figure


def activations(model: Model, x: Any, layer: str, ax: Axes | None = None) -> Figure:
    """A layer's output for one example: a tile for each channel, or a bar for each unit."""
    model = model_of(model)
    outputs = jax.jit(model.net.activations)(model.params, _batch(model, x), state=model.state)
    check_choice("layer", layer, outputs)
    return _draw(np.asarray(outputs[layer][0]), f"Activations of {layer}", ax)


def gradients(model: Model, x: Any, y: Any, layer: str, ax: Axes | None = None) -> Figure:
    """The gradient of one example's loss with respect to a layer's output."""
    model = model_of(model)
    net, task = model.net, model.task
    check_choice("layer", layer, [node.name for node in net.nodes[:-1]])
    y = jax.tree.map(jnp.asarray, task.cast(task.check([y], 1)))
    nodes = [replace(n, layer=_Nudged(n.layer)) if n.name == layer else n for n in net.nodes]

    def loss(nudge: Array, params: Params, x: Array) -> Array:
        params = params | {layer: params.get(layer, {}) | {"/nudge": nudge}}
        return net.loss_layer.losses(plain_logits(nodes, params, model.state, x, None)[0], y)[0]

    zeros = jnp.zeros(next(node.out_shape for node in nodes if node.name == layer))
    grads = jax.jit(jax.grad(loss))(zeros, model.params, _batch(model, x))
    return _draw(np.asarray(grads), f"Gradients at {layer}", ax)


@dataclass(frozen=True)
class _Nudged(Layer):
    """`layer` plus an array of zeros, whose gradient is that of the output."""

    layer: Layer

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.layer.apply(params, x) + params["/nudge"]


def _batch(model: Model, x: Any) -> Any:
    shape = model.inputs.whole_shape
    if np.size(x) not in (np.prod(shape), np.prod(model.net.in_shape)):
        raise DataError(f"this picture takes one example of shape {shape}, got {np.shape(x)}.")
    return model.inputs.apply(model.inputs.check(np.reshape(x, (1, -1))))


def _signed(values: np.ndarray) -> dict[str, Any]:
    limit = np.abs(values).max() or 1
    return {"cmap": "coolwarm", "vmin": -limit, "vmax": limit}


def _draw(values: np.ndarray, title: str, ax: Axes | None) -> Figure:
    figure, ax = prepare(ax, title)
    if values.ndim == 1:
        ax.bar(range(len(values[:MOST_TILES])), values[:MOST_TILES], color=BLUE)
        ax.set_xlabel("unit")
    elif values.shape[-1] == 3:
        mosaic(ax, stretched(values)[None])
    else:
        style = _signed(values) if values.min() < 0 else {"cmap": "magma"}
        mosaic(ax, np.moveaxis(values, -1, 0)[:MOST_TILES, ..., None], **style)
    return figure
