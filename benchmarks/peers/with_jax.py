"""The step that a JAX user writes by hand: stock operations and Optax, jitted and donating."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from benchmarks.peers import Job
from benchmarks.workloads import NUM_CLASSES, Def, Workload

OPTIMIZERS = {
    "sgd": optax.sgd(0.01, momentum=0.9),
    "adam": optax.adam(0.001),
    "adadelta": optax.adadelta(1.0, rho=0.95, eps=1e-8),
}


def apply(d: Def, params: Any, x: jax.Array) -> jax.Array:
    if d["type"] == "pool":
        window, strides = (1, d["sx"], d["sx"], 1), (1, d["stride"], d["stride"], 1)
        return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, "VALID")
    w, b = params
    if d["type"] == "conv":
        strides, padding, axes = [d["stride"]] * 2, [(d["pad"],) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=axes) + b
    else:
        x = x.reshape(len(x), -1) @ w + b
    return jax.nn.relu(x) if "activation" in d else x


def init(d: Def, x: jax.Array) -> Any:
    if d["type"] == "pool":
        return None
    is_conv = d["type"] == "conv"
    shape = (
        (d["sx"], d["sx"], x.shape[-1], d["filters"]) if is_conv else (x[0].size, d["num_neurons"])
    )
    return jax.nn.initializers.lecun_normal()(jax.random.key(0), shape), jnp.zeros(shape[-1])


def step_by_step(work: Workload) -> Job:
    defs = [*work.hidden, {"type": "fc", "num_neurons": NUM_CLASSES}]
    optimizer = OPTIMIZERS[work.method]
    start, probe = [], jnp.zeros((1, *work.shape))
    for d in defs:
        start.append(init(d, probe))
        probe = apply(d, start[-1], probe)

    def loss(params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        for d, layer_params in zip(defs, params, strict=True):
            x = apply(d, layer_params, x)
        return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def step(params: Any, opt_state: Any, x: jax.Array, y: jax.Array) -> Any:
        updates, opt_state = optimizer.update(jax.grad(loss)(params, x, y), opt_state, params)
        return optax.apply_updates(params, updates), opt_state

    def train(x: np.ndarray, y: np.ndarray) -> object:
        params = jax.tree.map(jnp.copy, start)
        opt_state = optimizer.init(params)
        order = np.random.default_rng(0).permutation(len(x))
        x, y = x[order], y[order].astype(np.int32)
        for i in range(0, len(x), work.batch_size):
            rows = slice(i, i + work.batch_size)
            params, opt_state = step(params, opt_state, x[rows], y[rows])
        return jax.block_until_ready(params)

    return functools.partial(train, *work.data())
