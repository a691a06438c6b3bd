"""What makes one run the same as another: its net, its data and its settings."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxnet.backend import BLOCK_VALUES, Compiled, slices, take
from jaxnet.data import Dataset, Rows
from jaxnet.data.augment import Augment, augmented
from jaxnet.data.prepare import Prepared
from jaxnet.data.splits import hashes
from jaxnet.layers import by_row
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.optim import Method
from jaxnet.train import pure
from jaxnet.train.pure import Settings

STEPS = [0, *4 ** np.arange(12)]
"""Where a schedule is probed, alone or inside an optimizer."""

PROBED_ROWS = 16


def identity(
    net: Net, start: Model | None, settings: Settings, data: Prepared, others: Mapping[str, Any]
) -> dict[str, Any]:
    """Each thing that must not change on resuming, by the name that a user knows it by.

    A function is known by what it gives on fixed probes, under the key "gives".
    """
    inputs, task, train, held = data
    given = {**vars(settings), **others}
    method = given.pop("optimizer")
    if isinstance(method, Method):
        given |= {"method": type(method).__name__, **vars(method)}
    else:
        given["method"] = _gives(_probe_optimizer(net, settings))
    if callable(schedule := given.get("learning_rate")):
        rates = (float(schedule(np.int32(step))) for step in STEPS)
        given["learning_rate"] = f"a schedule through {', '.join(f'{r:.3g}' for r in rates)}"
    y = task.cast(take(train.sample.y, np.resize(train.sample.rows, PROBED_ROWS)))
    y = y if isinstance(train, Dataset) else jax.tree.map(_stand_in, y)
    if settings.loss:
        given["loss"] = _gives(by_row(settings.loss, _noise(PROBED_ROWS, *net.out_shape), y))
    if isinstance(settings.augment, Augment):
        given["augment"] = repr(settings.augment)
    elif settings.augment:
        x = _noise(PROBED_ROWS, *inputs.shape)
        x = (x > 0).astype(np.int32) if net.input_layer.vocabulary else x
        given["augment"] = _gives(
            augmented(settings.augment, jax.random.key(0), x, task.alike(y))[0]
        )
    weights = digest(start.to_saved()[1]) if start else "random"
    rows = {"training data": _contents(train), "validation data": held and _contents(held)}
    whole = {"net": net.defs, **given, "starting model": weights, **rows}
    as_saved: dict[str, Any] = json.loads(json.dumps(whole, default=lambda value: value.item()))
    return as_saved


def is_same(saved: Any, now: Any) -> bool:
    """Format 1 knew functions and sources only by a description, which cannot be checked."""
    if isinstance(saved, str) and saved.startswith("a function with"):
        return isinstance(now, dict)
    if isinstance(saved, dict) and isinstance(now, dict):
        return np.allclose(saved["gives"], now["gives"], rtol=1e-3, atol=1e-12)
    is_source = isinstance(saved, str) and saved.startswith("a source") and isinstance(now, str)
    return bool(saved == now or (is_source and now.startswith(saved)))


def describe(fact: Any) -> str:
    return (
        f"a function that scores {sum(fact['gives']):.6g} on probes"
        if isinstance(fact, dict)
        else str(fact)
    )


def digest(tree: Any) -> str:
    """A fingerprint of some arrays, read a block at a time."""
    sha = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        array = leaf if np.ndim(leaf) else np.atleast_1d(leaf)
        sha.update(f"{array.dtype}{array.shape}".encode())
        for rows in slices(len(array), 1 + BLOCK_VALUES // max(1, array[:1].size)):
            sha.update(np.ascontiguousarray(array[rows]).data)
    return sha.hexdigest()[:16]


def _contents(rows: Rows) -> str:
    if isinstance(rows, Dataset):
        return f"{rows.count:,} rows ({digest((rows.x, rows.y, rows.weights, rows.rows))})"

    # A source that gives other rows on each pass has only its form to go by.
    first, again = (int(hashes(one.sample)[1].sum()) for one in (rows, replace(rows)))
    form = f"a source of {rows.sample.x.dtype} examples of shape {rows.sample.x.shape[1:]}"
    return f"{form} ({first:016x})" if first == again else form


def _noise(*shape: int) -> jax.Array:
    return jnp.asarray(np.random.default_rng(shape).normal(size=shape))


def _stand_in(targets: np.ndarray) -> np.ndarray:
    """A source's first targets may differ from run to run."""
    return np.resize([0, 1, 1], targets.shape).astype(targets.dtype)


def _gives(results: Any) -> dict[str, list[float]]:
    """For each row of `results`, two weighted sums: of its positive parts, and its negative."""
    rows = np.nan_to_num(
        np.reshape(np.asarray(results, float), (len(results), -1)), posinf=9, neginf=-9
    )
    weights = 1 + np.random.default_rng(0).random(rows.shape[1])
    return {"gives": np.ravel([rows.clip(0) @ weights, (-rows).clip(0) @ weights]).tolist()}


def _probe_optimizer(net: Net, settings: Settings) -> np.ndarray:
    """Its moves on tiny params, with gradients of several sizes, from each of the `STEPS`."""
    shapes = pure.trainable(net, net.param_shapes)
    params = jax.tree.map(
        lambda s: _noise(*np.minimum(s, 2)), shapes, is_leaf=lambda s: type(s) is tuple
    )
    return np.concatenate([_moves(net, settings, params, np.int32(step)) for step in STEPS])


@functools.partial(Compiled, use="once", static=2)
def _moves(net: Net, settings: Settings, params: Any, step: jax.Array) -> Any:
    def value(params: Any) -> Any:
        return (ravel_pytree(params)[0] ** 2).sum()

    def one(state: Any, size: Any) -> tuple[Any, Any]:
        grads = jax.tree.map(lambda p: size * jnp.cos(p + size), params)
        extras = {"grad": grads, "value": value(params), "value_fn": value}
        moves, state = optimizer.update(grads, state, params, **extras)
        return state, ravel_pytree(moves)[0]

    def later(leaf: jax.Array) -> jax.Array:
        return leaf + step if leaf.dtype == jnp.int32 and not leaf.ndim else leaf

    optimizer = pure.with_extras(settings.optimizer)
    start = jax.tree.map(later, optimizer.init(params))
    return jax.lax.scan(one, start, np.resize(np.array([1e-4, 30, 0.1], np.float32), 12))[1]
