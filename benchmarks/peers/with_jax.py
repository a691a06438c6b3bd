"""The step that a JAX user writes by hand: stock operations and Optax, jitted and donating."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from benchmarks.peers import Job, body, margin, wired
from benchmarks.workloads import Workload
from jaxnet import Net
from jaxnet.net.graph import Node

OPTIMIZERS = {
    "sgd": optax.sgd(0.01, momentum=0.9),
    "adam": optax.adam(0.001),
    "adadelta": optax.adadelta(1.0, rho=0.95, eps=1e-8),
}


def stock(node: Node, params: Any, x: jax.Array, key: Any = None) -> jax.Array:
    """One layer in training mode. Batchnorm is spared its running statistics."""
    layer = node.layer
    match layer.type:
        case "fc":
            return x.reshape(len(x), -1) @ params["w"] + params["b"]
        case "conv":
            strides, padding = [layer.stride] * 2, [(margin(node),) * 2] * 2
            axes = ("NHWC", "HWIO", "NHWC")
            x = lax.conv_general_dilated(x, params["w"], strides, padding, dimension_numbers=axes)
            return x + params.get("b", 0)
        case "pool" | "avgpool":
            window = (1, layer.sx, layer.sx, 1), (1, layer.stride, layer.stride, 1), "VALID"
            if layer.type == "pool":
                return lax.reduce_window(x, -jnp.inf, lax.max, *window)
            return lax.reduce_window(x, 0.0, lax.add, *window) / layer.sx**2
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
    return scanned(work) if len(work.shape) == 1 else step_by_step(work)
