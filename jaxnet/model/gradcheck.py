"""Checks automatic derivatives against finite differences."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxnet.data import Dataset, new_inputs, task_of
from jaxnet.errors import check_int
from jaxnet.layers import on_values, unpadded
from jaxnet.net import Net
from jaxnet.net.forward import Params, State
from jaxnet.net.summary import Table
from jaxnet.net.surgery import with_frozen

STEP = 1e-6
NUDGE = 1e-4
"""How far the point is first moved at random. At an exact tie or kink there is no derivative."""


class GradientReport(dict[str, float]):
    """Each layer's largest relative error. The input layer's is for the gradient of `x`."""

    tolerance = 1e-5

    @property
    def ok(self) -> bool:
        """Whether every error is within the tolerance."""
        return all(error <= self.tolerance for error in self.values())

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = [
            [name, f"{error:.1e}", "ok" if error <= self.tolerance else "WRONG"]
            for name, error in self.items()
        ]
        verdict = "The gradients agree." if self.ok else "Look just after the last wrong layer."
        return str(Table.of([["Layer", "Error", ""], *rows], right={1}, footer=verdict))


def check_gradients(
    net: Net, params: Params, x: Any, y: Any, *, state: State | None = None, samples: int = 20
) -> GradientReport:
    """Compares the gradient of `net.train_loss` with finite differences, in float64.

    Args:
        net: The net, which may hold users' own layers.
        params: Where to check.
        x: A few examples.
        y: Their targets.
        state: The running state; a fresh one unless given.
        samples: How many entries of each array to check. The largest gradient is among them.
    """
    check_int("samples", samples)
    net = with_frozen(net, (), False)
    rng, first = np.random.default_rng(0), net.nodes[0].name
    with jax.enable_x64(True):
        state = net.init_state() if state is None else state
        net.check_arrays(params, state)
        inputs, task = new_inputs(net, x), task_of(net)
        data = Dataset.of(inputs, task, x, y, None)
        x, y, key = inputs.apply(data.x), task.cast(data.y), jax.random.key(0)
        start = {} if net.input_layer.vocabulary else {first: {"x": unpadded(x)[0]}}

        @jax.jit
        def loss(point: Params) -> Array:
            params = {name: own for name, own in point.items() if name != first}
            moved = on_values(lambda _: point[first]["x"], x) if start else x
            return net.train_loss(params, state, moved, y, key)[0]

        point = jax.tree.map(
            lambda a: np.asarray(a, float) + NUDGE * rng.normal(size=np.shape(a)),
            start | params,
        )
        centre, grads = jax.device_get(jax.value_and_grad(loss)(point))
        rounding = 1e-14 * max(1.0, abs(centre)) / STEP

        def error(layer: str, name: str) -> float:
            array, grad = np.asarray(point[layer][name]), grads[layer][name].ravel()
            picked = [np.abs(grad).argmax(), *rng.permutation(array.size)[: samples - 1]]
            slopes = np.empty((len(picked), 2))
            for row, side in np.ndindex(slopes.shape):
                moved, step = array.copy(), (-STEP, STEP)[side]
                moved.flat[picked[row]] += step
                value = float(loss(point | {layer: point[layer] | {name: moved}}))
                slopes[row, side] = (value - centre) / step
            # Even where a step crosses a kink, the true slope lies between the two sides'.
            miss = np.abs(grad[picked] - np.clip(grad[picked], slopes.min(1), slopes.max(1)))
            scale = max(
                np.abs(slopes).max(), np.abs(grad).max(), rounding / GradientReport.tolerance
            )
            return float(miss.max() / scale)

        return GradientReport(
            (node.name, float(np.max([error(node.name, name) for name in point[node.name]])))
            for node in net.nodes
            if node.name in point
        )
