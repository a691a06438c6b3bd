"""A net: a frozen description whose methods are pure functions of params and data."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnet.backend import block_rows
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Arrays, Columns, Decay, Layer, Loss, Shape, Targets
from jaxnet.net import forward
from jaxnet.net.defs import Def, parse, unparse
from jaxnet.net.forward import Params, State, Training
from jaxnet.net.graph import Node
from jaxnet.net.summary import Table, summarize


@jax.tree_util.register_static
@dataclass(frozen=True, init=False, repr=False)
class Net:
    """The layers that a list of defs stands for. It holds no weights.

    The methods work under `jit`, `grad`, `jvp`, `vmap` and `scan`, and a net can be passed into
    a jitted function as it is. `x` is a batch of floats, ``(batch, *in_shape)``.
    """

    nodes: tuple[Node, ...]

    def __init__(self, defs: Sequence[Mapping[str, Any]]) -> None:
        object.__setattr__(self, "nodes", parse(defs))

    @classmethod
    def of_nodes(cls, nodes: Sequence[Node]) -> "Net":
        """A net whose layers need not be registered. Without defs, it cannot be saved."""
        net = object.__new__(cls)
        object.__setattr__(net, "nodes", tuple(nodes))
        return net

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self.nodes)  # Kept, as every compiled call asks for it.

    def __reduce__(self) -> tuple[type["Net"], tuple[list[Def]]]:
        return Net, (self.defs,)

    def __repr__(self) -> str:
        return f"Net({self.defs})"

    @property
    def defs(self) -> list[Def]:
        """One def for each of `layers`, from which an equal net can be built."""
        return unparse(self.nodes)

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The layers after desugaring, from the input to the loss."""
        return tuple(node.layer for node in self.nodes)

    @property
    def loss_layer(self) -> Loss:
        return cast(Loss, self.nodes[-1].layer)

    @property
    def in_shape(self) -> Shape:
        return self.nodes[0].out_shape

    @property
    def out_shape(self) -> Shape:
        return self.nodes[-1].out_shape

    @functools.cached_property
    def param_shapes(self) -> dict[str, dict[str, Shape]]:
        return {node.name: node.param_shapes for node in self.nodes if node.param_shapes}

    @functools.cached_property
    def state_shapes(self) -> dict[str, dict[str, Shape]]:
        return {node.name: node.state_shapes for node in self.nodes if node.state_shapes}

    @property
    def num_params(self) -> int:
        return sum(node.num_params for node in self.nodes)

    @property
    def codes(self) -> int:
        """How many of the last inputs a `columns` layer takes as codes."""
        readers = (node.layer for node in self.nodes if node.inputs == (self.nodes[0].name,))
        return max(
            (len(layer.levels) for layer in readers if isinstance(layer, Columns)), default=0
        )

    @functools.cached_property
    def block_rows(self) -> int:
        """How many rows to predict at a time."""
        return block_rows(max(math.prod(node.out_shape) for node in self.nodes) / 4)

    @property
    def decay_multipliers(self) -> dict[str, dict[str, Decay]]:
        """A tree like the params, with each array's multipliers of L1 and L2 decay."""
        return {
            node.name: {
                name: Decay(0, 0) if node.frozen else node.layer.decay(name)
                for name in node.param_shapes
            }
            for node in self.nodes
            if node.param_shapes
        }

    def summary(self) -> Table:
        """A table of the layers. Print it, or leave it as the last line of a notebook cell."""
        return summarize(self.nodes)

    @jax.jit
    def init(self, key: Array) -> Params:
        """Random starting params."""
        return {
            node.name: node.layer.init(forward.layer_key(key, node.name), node.in_shape)
            for node in self.nodes
            if node.param_shapes
        }

    def init_state(self) -> State:
        """The starting values of running statistics. Empty for most nets."""
        return {n.name: n.layer.init_state(n.in_shape) for n in self.nodes if n.state_shapes}

    def logits(self, params: Params, x: ArrayLike, *, state: State | None = None) -> Array:
        """``(batch, n)``: what enters the loss layer when predicting."""
        logits: Array = forward.logits(self.nodes, *self._checked(params, state, x), None)[0]
        return logits

    def apply(self, params: Params, x: ArrayLike, *, state: State | None = None) -> Array:
        """``(batch, n)``: the probabilities, scores or values that the net predicts."""
        return self.loss_layer.apply({}, self.logits(params, x, state=state))

    def loss(
        self, params: Params, x: ArrayLike, y: Targets, *, state: State | None = None
    ) -> Array:
        """The batch's mean loss when predicting, without decay."""
        return self.loss_layer.losses(self.logits(params, x, state=state), y).mean()

    def activations(self, params: Params, x: ArrayLike, *, state: State | None = None) -> Arrays:
        """Every layer's output when predicting, by name, from the input on."""
        return forward.run(self.nodes, *self._checked(params, state, x), None)[0]

    def train_logits(
        self, params: Params, state: State, x: ArrayLike, key: Array, mask: Array | None = None
    ) -> tuple[Array, State]:
        """`logits` in training mode, and the new state. `mask` is false for padding rows."""
        params, state, x = self._checked(params, state, x)
        training = Training(key, jnp.ones(len(x), bool) if mask is None else mask)
        result: tuple[Array, State] = forward.logits(self.nodes, params, state, x, training)
        return result

    def train_loss(
        self,
        params: Params,
        state: State,
        x: ArrayLike,
        y: Targets,
        key: Array,
        weights: ArrayLike | None = None,
    ) -> tuple[Array, State]:
        """`loss` in training mode, and the new state.

        With `weights`, one for each row, the mean is weighted. Weight 0 marks a padding row.
        """
        weights = row_weights(weights, x)
        logits, state = self.train_logits(params, state, x, key, weights > 0)
        total = weights.sum()
        return weights @ self.loss_layer.losses(logits, y) / jnp.where(total > 0, total, 1), state

    def check_arrays(self, params: Mapping[str, Any], state: Mapping[str, Any] | None) -> None:
        """Raises `DefError` unless `params` and `state` have the names and shapes of this net's."""
        if not state and self.state_shapes:
            raise DefError(
                f"{next(iter(self.state_shapes))!r} keeps running statistics, so this net needs "
                "state=. Pass the state that training returned, or model.state."
            )
        _check_tree("params", params, self.param_shapes)
        _check_tree("state", state or {}, self.state_shapes)

    def _checked(
        self, params: Params, state: State | None, x: ArrayLike
    ) -> tuple[Params, State, Array]:
        self.check_arrays(params, state)
        x = jnp.asarray(x)
        if x.shape[1:] != self.in_shape or not len(x):
            wanted = ", ".join(map(str, self.in_shape))
            raise DataError(f"x must have shape (batch, {wanted}), got {x.shape}.")
        if x.dtype == jnp.uint8:
            raise DataError("x is uint8. Scale it as the net expects, for example with x / 255.")
        return params, state or {}, x.astype(jnp.result_type(float, x.dtype))


def row_weights(weights: ArrayLike | None, x: ArrayLike) -> Array:
    """One float for each row of `x`; 1 unless given."""
    rows = np.shape(x)[:1]
    weights = jnp.ones(rows) if weights is None else jnp.asarray(weights, float)
    if weights.shape != rows:
        raise DataError(f"weights must have shape {rows}, one for each row, got {weights.shape}.")
    return weights


def _check_tree(path: str, given: Any, expected: Mapping[str, Any] | Shape) -> None:
    if not isinstance(expected, Mapping):
        if np.shape(given) != expected:
            raise DefError(f"{path} must have shape {expected}, got {np.shape(given)}.")
    elif not isinstance(given, Mapping) or given.keys() != expected.keys():
        got = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise DefError(f"{path} must be a dict with the keys {list(expected)}, got {got}.")
    else:
        for key, part in expected.items():
            _check_tree(f"{path}[{key!r}]", given[key], part)
