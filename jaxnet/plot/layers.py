"""Pictures of what a layer has learned, and of what it does with one example."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxnet.errors import DataError, DefError, check_choice
from jaxnet.layers import Arrays, Attention, Layer, by_row, unpadded, widened
from jaxnet.model import Model, model_of
from jaxnet.net import Net
from jaxnet.net.forward import Params, plain_logits, run
from jaxnet.net.graph import Node, lengths_of
from jaxnet.plot.canvas import BLUE, mosaic, prepare, stretched

MOST_TILES, MOST_HEATMAPS = 256, 12
NUDGE = "/nudge"


def filters(model: Model, layer: str | None = None, ax: Axes | None = None) -> Figure:
    """A layer's weights, by default the first's: a tile a filter, in colour if it sees RGB."""
    model = model_of(model)
    nodes = {node.name: node for node in model.net.nodes if "w" in node.param_shapes}
    layer = layer or next(iter(nodes), "")
    check_choice("layer with weights", layer, nodes)
    node, w = nodes[layer], np.asarray(model.params[layer]["w"])
    if w.ndim not in (2, 4):
        raise DefError(f"the weights of {layer!r}, {w.shape}, are neither a matrix nor filters.")
    figure, ax = prepare(ax, f"Weights of {layer}")
    sees_all = w.ndim == 2 and len(node.out_shape) == 1 and len(w) == np.prod(node.in_shape)
    tiles = np.moveaxis(w.reshape(*node.in_shape, -1) if sees_all else w, -1, 0)
    if tiles.ndim == 2:
        ax.imshow(tiles, aspect="auto", interpolation="nearest", **_signed(tiles))
        ax.set(xlabel="input", ylabel="neuron")
        ax.locator_params(integer=True, min_n_ticks=1)
    elif len(node.in_shape) == 2:  # Time runs across a tile, and the channels down.
        tiles = tiles.reshape(len(tiles), -1, tiles.shape[-1], 1).swapaxes(1, 2)
        mosaic(ax, tiles[:MOST_TILES], **_signed(tiles))
    elif tiles.shape[-1] == 3:
        mosaic(ax, 0.5 + tiles[:MOST_TILES] / (2 * np.abs(tiles).max() or 1))
    else:
        planes = np.moveaxis(tiles, -1, 1).reshape(-1, *tiles.shape[1:3], 1)
        mosaic(ax, planes[:MOST_TILES], **_signed(planes))
    return figure


def activations(model: Model, x: Any, layer: str, ax: Axes | None = None) -> Figure:
    """A layer's output for one example: a tile for each channel, or a bar for each unit.

    A sequence is one picture, with its steps across and its channels down.
    """
    model = model_of(model)
    batch = _for_net(model, _checked(model, x))
    outputs = jax.jit(model.net.activations)(model.params, batch, state=model.state)
    check_choice("layer", layer, outputs)
    return _draw(_real(model, batch, layer, outputs[layer][0]), f"Activations of {layer}", ax)


def gradients(model: Model, x: Any, y: Any, layer: str, ax: Axes | None = None) -> Figure:
    """The gradient of one example's loss with respect to a layer's output."""
    model = model_of(model)
    net, task, names = model.net, model.task, [node.name for node in model.net.nodes[:-1]]
    check_choice("layer", layer, names)
    if layer == names[0] and net.input_layer.vocabulary:
        raise DefError("token ids have no gradient. Name the embedding instead.")
    checked = _checked(model, x)
    y = jax.tree.map(jnp.asarray, task.cast(task.check_beside(checked, [y])))
    batch, node = _for_net(model, checked), net.nodes[names.index(layer)]
    nodes, shape = _nudged(net, node), node.out_shape

    def loss(nudge: Array, params: Params, x: Any) -> Array:
        logits, _ = plain_logits(nodes, params | {NUDGE: {"by": nudge}}, model.state, x, None)
        return by_row(net.loss_layer.losses, logits, y)[0]

    grads = jax.jit(jax.grad(loss))(jnp.zeros(shape), model.params, batch)
    return _draw(_real(model, batch, layer, grads), f"Gradients at {layer}", ax)


def heatmaps(model: Model, x: Any, ax: Axes | None = None) -> Figure:
    """Where the net looked: each picture stays bright where it raises its largest output.

    That is the gradient times the activations, at the last layer that tells places apart.
    """
    model = model_of(model)
    if (node := looked_at(model.net)) is None:
        raise DefError("this picture needs a net for images, with convolutions or attention.")
    pictures, (*places, depth) = model.check_inputs(x)[:MOST_HEATMAPS], node.out_shape
    sy, sx = places if len(places) == 2 else (math.isqrt(places[0]),) * 2
    nodes, zeros = _nudged(model.net, node)[:-1], jnp.zeros((len(pictures), *node.out_shape))

    def lead(nudge: Array, params: Params, state: Params, x: Array) -> tuple[Array, Array]:
        outputs, _ = run(nodes, params | {NUDGE: {"by": nudge}}, state, x, None)
        logits = outputs[nodes[-1].name]
        others = logits.mean(axis=1) if logits.shape[1] > 1 else 0
        return (logits.max(axis=1) - others).sum(), outputs[node.name]

    arrays = model.params, model.state, model.inputs.apply(pictures)
    found = jax.jit(jax.grad(lead, has_aux=True))(zeros, *arrays)
    grads, values = (np.reshape(a, (len(pictures), -1, depth))[:, -sy * sx :] for a in found)
    heat = (grads * (values - values.mean(axis=1, keepdims=True))).sum(axis=-1).clip(0)
    heat = (heat / (heat.max(axis=1, keepdims=True) + 1e-30)).reshape(-1, sy, sx, 1)
    heat = np.asarray(jax.image.resize(heat, (*pictures.shape[:3], 1), "linear"))
    figure, ax = prepare(ax, "Where the net looked: the bright parts")
    mosaic(ax, stretched(pictures) * (0.25 + 0.75 * np.minimum(1, 2 * heat) ** 0.5), cmap="gray")
    return figure


def looked_at(net: Net) -> Node | None:
    """What enters the last attention over a picture's patches, or else its last map over 2x2."""
    if len(net.in_shape) < 3 or net.in_shape[-1] not in (1, 3) or len(net.out_shape) > 1:
        return None
    attended = {node.inputs[0] for node in net.nodes if isinstance(node.layer, Attention)}
    maps = [n for n in net.nodes[1:] if len(n.out_shape) == 3 and min(n.out_shape[:2]) > 2]
    is_square = bool(maps) and maps[-1].out_shape[0] == maps[-1].out_shape[1]
    tokens = [node for node in net.nodes if node.name in attended and is_square]
    return next(reversed(tokens or maps), None)


def _nudged(net: Net, node: Node) -> list[Node]:
    """The net's layers, with a `_Nudge` after that one."""
    end, name, shape = net.nodes.index(node) + 1, node.name, node.out_shape
    rest = [
        replace(later, inputs=tuple(NUDGE if n == name else n for n in later.inputs))
        for later in net.nodes[end:]
    ]
    return [*net.nodes[:end], Node(NUDGE, _Nudge(), (name,), None, False, shape, shape), *rest]


@dataclass(frozen=True)
class _Nudge(Layer):
    """Adds an array of zeros, whose gradient is that of its input."""

    def apply(self, params: Arrays, x: Array) -> Array:
        return x + params["by"]


def _checked(model: Model, x: Any) -> Any:
    """One example, as a batch."""
    if model.net.input_layer.length:
        return model.inputs.check([x])
    shape = model.inputs.whole_shape
    if np.size(x) not in (np.prod(shape), np.prod(model.net.in_shape)):
        raise DataError(f"this picture takes one example of shape {shape}, got {np.shape(x)}.")
    return model.inputs.check(np.reshape(x, (1, -1)))


def _for_net(model: Model, checked: Any) -> Any:
    x, length = model.inputs.apply(checked), model.net.input_layer.length
    return widened(x, length) if length else x


def _real(model: Model, batch: Any, layer: str, values: Array) -> np.ndarray:
    """One example's `values` at a `layer`, without any padding."""
    ends = lengths_of(model.net.nodes, unpadded(batch)[1])
    return np.asarray(values)[: int(ends[layer][0]) if layer in ends else None]


def _signed(values: np.ndarray) -> dict[str, Any]:
    limit = np.abs(values).max() or 1
    return {"cmap": "coolwarm", "vmin": -limit, "vmax": limit}


def _draw(values: np.ndarray, title: str, ax: Axes | None) -> Figure:
    figure, ax = prepare(ax, title)
    style = _signed(values) if values.min() < 0 else {"cmap": "magma"}
    if values.ndim == 1:
        ax.bar(range(len(values[:MOST_TILES])), values[:MOST_TILES], color=BLUE)
        ax.set_xlabel("unit")
    elif values.ndim == 2:
        ax.imshow(values.T, aspect="auto", interpolation="nearest", **style)
        ax.set(xlabel="step", ylabel="channel")
        ax.locator_params(integer=True, min_n_ticks=1)
    elif values.shape[-1] == 3:
        mosaic(ax, stretched(values)[None])
    else:
        mosaic(ax, np.moveaxis(values, -1, 0)[:MOST_TILES, ..., None], **style)
    return figure
