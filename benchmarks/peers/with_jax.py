"""The step that a JAX user writes by hand: stock operations and Optax, jitted and donating."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from benchmarks.peers import Job, body, margins, window, wired
from benchmarks.workloads import Workload
from jaxnet import Net
from jaxnet.net.graph import Node

OPTIMIZERS = {
    "sgd": optax.sgd(0.01, momentum=0.9),
    "adam": optax.adam(0.001),
    "adamw": optax.adamw(0.001, weight_decay=0.01),
    "adadelta": optax.adadelta(1.0, rho=0.95, eps=1e-8),
}


def convolved(node: Node, w: jax.Array, x: jax.Array) -> jax.Array:
    """A depthwise one is a sum of shifted images, since XLA's own is far slower on a CPU."""
    stride, padding = node.layer.stride, [(margin, margin) for margin in margins(node)]
    if node.layer.groups == 1:
        axes = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, [stride] * 2, padding, dimension_numbers=axes)
    x, (sy, sx, _) = jnp.pad(x, [(0, 0), *padding, (0, 0)]), node.out_shape
    return sum(
        x[:, i : i + sy * stride : stride, j : j + sx * stride : stride] * w[i, j]
        for i, j in np.ndindex(w.shape[:2])
    )


def gru(params: Any, h: jax.Array, x: jax.Array) -> Any:
    (xr, xz, xn), (hr, hz, hn) = jnp.split(x, 3, 1), jnp.split(h @ params["u"], 3, 1)
    new = jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * (hn + params["c"]))
    h = new + jax.nn.sigmoid(xz + hz) * (h - new)
    return h, h


def lstm(params: Any, state: Any, x: jax.Array) -> Any:
    i, f, g, o = jnp.split(x + state[0] @ params["u"], 4, 1)
    cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
    h = jax.nn.sigmoid(o) * jnp.tanh(cell)
    return (h, cell), h


def stock(node: Node, params: Any, x: jax.Array, key: Any = None) -> jax.Array:
    """One layer in training mode. Batchnorm is spared its running statistics."""
    layer = node.layer
    if x.ndim == 3 and layer.type in ("conv", "pool", "avgpool"):
        return stock(node, params, x[:, None])[:, 0]
    match layer.type:
        case "fc":
            return (x if layer.each else x.reshape(len(x), -1)) @ params["w"] + params["b"]
        case "conv":
            return convolved(node, params["w"], x) + params.get("b", 0)
        case "deconv":  # Its windows do not overlap.
            y = jnp.einsum("nyxi,abio->nyaxbo", x, params["w"])
            return y.reshape(len(x), *node.out_shape) + params["b"]
        case "pool" | "avgpool":
            slide = (1, *window(node), 1), (1, layer.stride, layer.stride, 1), "VALID"
            if layer.type == "pool":
                return lax.reduce_window(x, -jnp.inf, lax.max, *slide)
            return lax.reduce_window(x, 0.0, lax.add, *slide) / np.prod(window(node))
        case "global_avgpool":
            return x.mean(tuple(range(1, x.ndim - 1)))
        case "gru" | "lstm":
            zeros = jnp.zeros((len(x), layer.num_neurons))
            step, start = (gru, zeros) if layer.type == "gru" else (lstm, (zeros, zeros))
            gates = x.swapaxes(0, 1) @ params["w"] + params["b"]
            return lax.scan(functools.partial(step, params), start, gates)[1].swapaxes(0, 1)
        case "last":
            return x[:, -1]
        case "embedding":
            return params["w"][x]
        case "positions":
            return x + params["w"]
        case "attention":
            parts = jnp.split(x @ params["w"] + params["b"], 3, -1)
            q, k, v = (part.reshape(*x.shape[:2], layer.heads, -1) for part in parts)
            y = jax.nn.dot_product_attention(q, k, v, is_causal=layer.causal)
            return y.reshape(x.shape) @ params["w_out"] + params["b_out"]
        case "layernorm":
            return jax.nn.standardize(x) * params["scale"] + params["b"]
        case "linear":
            return x
        case "gelu":
            return jax.nn.gelu(x, approximate=False)
        case "batchnorm":
            return jax.nn.standardize(x, tuple(range(x.ndim - 1))) * params["scale"] + params["b"]
        case "lrn":
            energy = lax.reduce_window(x * x, 0.0, lax.add, (1, 1, 1, layer.n), (1,) * 4, "SAME")
            return x * (layer.k + layer.alpha / layer.n * energy) ** -layer.beta
        case "dropout":
            keep = 1 - layer.drop_prob
            return jnp.where(jax.random.bernoulli(key, keep, x.shape), x / keep, 0)
        case "maxout":
            return x.reshape(*x.shape[:-1], -1, layer.group_size).max(-1)
    return getattr(jax.nn, layer.type)(x)


def stock_loss(work: Workload) -> Callable:
    nodes = body(work)

    def loss(params: Any, x: jax.Array, y: jax.Array, i: int) -> jax.Array:
        keys = jax.random.split(jax.random.key(i), len(nodes))
        layers = [
            functools.partial(stock, node, params.get(node.name), key=key)
            for node, key in zip(nodes, keys, strict=True)
        ]
        logits = wired(nodes, layers, x, lambda parts: jnp.concatenate(parts, -1))
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    return loss


def step_of(work: Workload, loss: Callable) -> Callable:
    def step(params: Any, opt_state: Any, x: jax.Array, y: jax.Array, i: int) -> Any:
        grads = jax.grad(loss)(params, x, y, i)
        updates, opt_state = OPTIMIZERS[work.method].update(grads, opt_state, params)
        return optax.apply_updates(params, updates), opt_state

    return step


def step_by_step(work: Workload, loss: Callable | None = None) -> Job:
    step = jax.jit(step_of(work, loss or stock_loss(work)), donate_argnums=(0, 1))
    start = Net(work.defs).init(jax.random.key(0))

    def train(x: np.ndarray, y: np.ndarray) -> object:
        params = jax.tree.map(jnp.copy, start)
        opt_state = OPTIMIZERS[work.method].init(params)
        order = np.random.default_rng(0).permutation(len(x))
        x, y = x[order], y[order].astype(np.int32)
        for i in range(0, len(x), work.batch_size):
            rows = slice(i, i + work.batch_size)
            params, opt_state = step(params, opt_state, x[rows], y[rows], i)
        return jax.block_until_ready(params)

    return functools.partial(train, *work.data())


def scanned(work: Workload) -> Job:
    """The whole epoch in one `lax.scan`, as an expert would write it for a dense net."""
    step, start = step_of(work, stock_loss(work)), Net(work.defs).init(jax.random.key(0))

    @jax.jit
    def epoch(params: Any, x: jax.Array, y: jax.Array, order: jax.Array) -> Any:
        def one(carry: Any, batch: Any) -> Any:
            rows, i = batch
            return step(*carry, x[rows], y[rows], i), None

        carry = params, OPTIMIZERS[work.method].init(params)
        return lax.scan(one, carry, (order, jnp.arange(len(order))))[0][0]

    def train(x: np.ndarray, y: np.ndarray) -> object:
        order = np.random.default_rng(0).permutation(len(x)).reshape(-1, work.batch_size)
        return jax.block_until_ready(epoch(start, x, y, order))

    return functools.partial(train, *work.data())


def fastest(work: Workload) -> Job:
    """A scan pays for dense nets, whose steps are short."""
    return scanned(work) if work.is_dense else step_by_step(work)
