"""Shares each prediction out among a table's columns, by expected gradients.

A column gets its change times the output's gradient, averaged along the straight paths to the row
from stand-ins for the training rows. The paths start after the `columns` layer, where codes are
vectors and numbers no longer pass through waves. Each point on a path is given to one member
alone, so an ensemble costs little more than one net.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxnet.backend import Compiled, exact, float_type, in_threads, on_padded, slices
from jaxnet.data import Task
from jaxnet.errors import DefError
from jaxnet.layers import Columns, Input
from jaxnet.model.running import of_checked
from jaxnet.net import Net, Params, State

if TYPE_CHECKING:
    from jaxnet.model.model import Model

POINTS = 512
"""The gradients that are taken for each row."""

OUTPUT_ROWS, GRADIENT_ROWS = 256, 512
"""The rows in a call. They are fixed, so that no row's rounding depends on how many there are."""

GOLDEN = (5**0.5 - 1) / 2


class Points(NamedTuple):
    """Point `i` is ``times[i]`` of the way to a row from the stand-in ``starts[i]``."""

    starts: Array
    times: Array


def explain(model: Model, table: Any, output: Any) -> pd.DataFrame:
    if model.inputs.kind != "table":
        raise DefError(
            "explain needs a model of a table, from MagicNet or tables.fit. For others, use "
            "importance, or take gradients of apply."
        )
    task, (names, owners) = model.task, model.inputs.origins()
    index, stand_ins = _index(task, output), cast(Any, model.inputs).stand_ins()
    x = model.inputs.check(table)
    outputs, usual = _outputs(model, x), _outputs(model, stand_ins)
    baselines = usual.mean(axis=0, dtype=float)
    chosen = task.choose(outputs) if index is None else np.full(len(x), index)

    parts = _expected_gradients(model, x, chosen, stand_ins, owners)
    _settle(parts, outputs[np.arange(len(x)), chosen] - baselines[chosen])
    has_index = isinstance(table, pd.DataFrame | pd.Series)
    frame = pd.DataFrame(parts, table.index if has_index else None, names)
    # Not one for each row: pandas compares attrs to concatenate, and keeps them whole in a slice.
    by_class = dict(zip(task.classes or range(len(baselines)), baselines.tolist(), strict=True))
    frame.attrs["baseline"] = by_class if index is None else float(baselines[index])
    return frame


def _index(task: Task, output: Any) -> int | None:
    """The output to explain; or None, for each row's predicted class."""
    if output is not None:
        if output in (task.classes or ()):
            return (task.classes or ()).index(output)
        if str(output) not in task.names:  # The nearest name may well be the opposite class.
            raise DefError(f"unknown output {output!r}. Use one of {list(task.names)!r:.400}.")
        return task.names.index(str(output))
    if task.loss.task == "classification":
        return task.positive
    if len(task.names) > 1:
        raise DefError(f"the model has several targets. Give one of {list(task.names)} as output.")
    return 0


def _outputs(model: Model, x: np.ndarray) -> np.ndarray:
    def evenly(some: np.ndarray) -> np.ndarray:
        blocks = (some[rows] for rows in slices(len(some), OUTPUT_ROWS))
        return np.concatenate([on_padded(model.block_outputs, OUTPUT_ROWS, b) for b in blocks])

    return np.asarray(of_checked(model, x, evenly))


def _expected_gradients(
    model: Model, x: np.ndarray, chosen: np.ndarray, stand_ins: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """``(rows, columns)``, for each row's `chosen` output."""
    # A stand-in's points are evenly spaced along its path, and a member's are far apart.
    each = math.ceil(POINTS / len(stand_ins))
    laps, starts = np.divmod(np.arange(each * len(stand_ins)), len(stand_ins))
    times = (starts * GOLDEN + laps / each) % 1
    points = Points(*(jnp.asarray(a, float_type()) for a in (stand_ins[starts], times)))
    bounds = np.round(len(times) * np.cumsum([0, *model.shares]) / sum(model.shares)).astype(int)
    parts = np.zeros((len(x), owners.max() + 1))
    size = min(GRADIENT_ROWS, *(member.net.block_rows for member in model.members))
    columns, units = _Owners(owners.tolist()), [_units(member.task) for member in model.members]

    def block(some: np.ndarray, which: np.ndarray) -> np.ndarray:
        rows, total = jnp.asarray(some, float_type()), np.zeros((size, parts.shape[1]))
        for i, member in enumerate(model.members):
            unit, lowest = units[i]
            arrays = member.params, member.state, points, bounds[i : i + 2], lowest, rows, which
            sums = _along(member.net, columns, *arrays)
            total += np.asarray(sums) * unit[which, None]
        return total / len(times)

    def fill(rows: slice) -> None:
        parts[rows] = on_padded(block, size, x[rows], chosen[rows])

    first, *rest = slices(len(x), size)
    fill(first)  # It compiles.
    in_threads(fill, rest)
    return parts


def _units(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """What 1 in each of a net's outputs stands for; and the outputs that stand for the floor."""
    mean, unit = task.standard or (0.0, np.ones(task.loss.size))
    return unit, (np.array(-np.inf if task.floor is None else task.floor) - mean) / unit


@jax.tree_util.register_static
class _Owners(tuple[int, ...]):
    """The column that each input comes from."""


@Compiled
def _along(
    net: Net,
    owners: _Owners,
    params: Params,
    state: State,
    points: Points,
    bounds: Array,
    lowest: Array,
    x: Array,
    chosen: Array,
) -> Array:
    """``(rows, columns)``: change times gradient, summed over the `points` within `bounds`."""
    name, columns, rest = _split(net)
    own, others = params.get(name, {}), {layer: params[layer] for layer in rest.param_shapes}

    def explained(spread: Array) -> Array:
        outputs = jnp.maximum(rest.apply(others, spread, state=state), lowest)
        return jnp.where(chosen[:, None] == np.arange(len(lowest)), outputs, 0).sum()

    def add(i: Array, total: Array) -> Array:
        start = columns.apply(own, points.starts[i][None])
        change = end - start
        gradient: Array = jax.grad(explained)(start + points.times[i] * change)
        return total + change * gradient

    with exact():
        end = columns.apply(own, x)
        total = jax.lax.fori_loop(bounds[0], bounds[1], add, jnp.zeros_like(end))
    spread = np.array(owners)[columns.sources(len(owners))]
    sums: Array = jax.ops.segment_sum(total.T, spread, max(owners) + 1).T
    return sums


def _split(net: Net) -> tuple[str, Columns, Net]:
    """The `columns` layer with its name, and a net of all that follows it."""
    first, second, *later = net.nodes
    if not isinstance(second.layer, Columns) or any(first.name in node.inputs for node in later):
        raise DefError("explain needs a net whose input goes to a columns layer, and to no other.")
    entry = replace(second, layer=Input(out_depth=second.out_shape[0]), inputs=())
    return second.name, second.layer, Net.of_nodes([entry, *later])


def _settle(parts: np.ndarray, totals: np.ndarray) -> None:
    """Makes the rows add up to `totals`. What sampling missed goes to the parts by their size."""
    sizes = np.abs(parts)
    sizes[~sizes.any(axis=1)] = 1
    parts += sizes * ((totals - parts.sum(axis=1)) / sizes.sum(axis=1))[:, None]
