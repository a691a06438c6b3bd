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
from jaxnet.errors import DefError
from jaxnet.layers import (
    Arrays,
    Columns,
    Decay,
    Each,
    Input,
    Layer,
    Loss,
    Padded,
    Shape,
    Targets,
    as_each,
    by_row,
    filled,
    shares,
    types_of,
    unpadded,
    widened,
)
from jaxnet.net import forward
from jaxnet.net.arguments import as_batch, check_tree, row_weights
from jaxnet.net.defs import Def, parse, unparse
from jaxnet.net.forward import Batch, Params, State, Training
from jaxnet.net.graph import Node, lengths_of
from jaxnet.net.summary import Table, summarize


@jax.tree_util.register_static
@dataclass(frozen=True, init=False, repr=False)
class Net:
    """The layers that a list of defs stands for. It holds no weights.

    The methods work under `jit`, `grad`, `jvp`, `vmap` and `scan`, and a net can be passed into
    a jitted function as it is. `x` is a batch of floats, ``(batch, *in_shape)``, or of
    token ids. Sequences may have fewer steps, or be `Padded`. Outputs are 0 past their ends.
    """

    nodes: tuple[Node, ...]

    def __init__(self, defs: Sequence[Mapping[str, Any]]) -> None:
        object.__setattr__(self, "nodes", parse(defs))

    @classmethod
    def of_nodes(cls, nodes: Sequence[Node]) -> Net:
        """A net whose layers need not be registered. Without defs, it cannot be saved."""
        net = object.__new__(cls)
        object.__setattr__(net, "nodes", tuple(nodes))
        return net

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self.nodes)  # Kept, as every compiled call asks for it.

    def __reduce__(self) -> tuple[type[Net], tuple[list[Def]]]:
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
    def input_layer(self) -> Input:
        return cast(Input, self.nodes[0].layer)

    @property
    def loss_layer(self) -> Loss:
        if not isinstance(last := self.nodes[-1].layer, Loss):
            raise DefError(
                f"this needs a net whose last def is a loss, one of {types_of(Loss)}, not "
                f"{last.type}. Without one, a net has only its pure functions, such as apply."
            )
        return last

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

    def out_lengths(self, lengths: Any) -> Any:
        """How many steps come out for inputs of those `lengths`; None if they do not matter."""
        return lengths_of(self.nodes, lengths).get(self.nodes[-1].name)

    def out_places(self, shape: Shape) -> Shape:
        """The steps or pixels that come out for an example of `shape`, which may be short.

        An image that is still to be cropped has the outputs that it would have whole.
        """
        if self.input_layer.length and (steps := self.out_lengths(np.array(shape[0]))) is not None:
            return (int(steps),)
        places = self.out_shape[:-1]
        return shape[:2] if places[1:] and places == self.in_shape[:-1] else places

    @functools.cached_property
    def takes_any_length(self) -> bool:
        """Whether shorter sequences can pass as they are, or must be filled up to the longest."""
        ends = lengths_of(self.nodes, np.ones(1, int))
        return all(n.layer.sees != "whole" or n.in_lengths(ends) is None for n in self.nodes)

    @functools.cached_property
    def block_rows(self) -> int:
        """How many rows to predict at a time."""
        widest = max(math.prod(node.out_shape) for node in self.nodes)
        # Weights that outgrow the cache are fetched for each call, so more rows should share it.
        shared = min(16, block_rows(widest / 32)) if self.num_params > 2**23 else 1
        return max(shared, block_rows(widest / 4))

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

    def logits(self, params: Params, x: ArrayLike | Padded, *, state: State | None = None) -> Array:
        """``(batch, *out_shape)``: what enters the loss layer when predicting."""
        logits: Array = forward.logits(self.nodes, *self._checked(params, state, x), None)[0]
        return logits

    def apply(self, params: Params, x: ArrayLike | Padded, *, state: State | None = None) -> Array:
        """The probabilities, scores or values that the net predicts. Without a loss, the last
        layer's output."""
        params, state, x = self._checked(params, state, x)
        logits, last = forward.logits(self.nodes, params, state, x, None)[0], self.nodes[-1].layer
        outputs = last.apply({}, logits) if isinstance(last, Loss) else logits
        return filled(outputs, self.out_lengths(unpadded(x)[1]))

    def loss(
        self, params: Params, x: ArrayLike | Padded, y: Targets, *, state: State | None = None
    ) -> Array:
        """The batch's mean loss when predicting, without decay."""
        return self._mean_loss(self.logits(params, x, state=state), x, y, row_weights(None, x))

    def activations(
        self, params: Params, x: ArrayLike | Padded, *, state: State | None = None
    ) -> Arrays:
        """Every layer's output when predicting, by name, from the input on."""
        return forward.run(self.nodes, *self._checked(params, state, x), None)[0]

    def train_logits(
        self,
        params: Params,
        state: State,
        x: ArrayLike | Padded,
        key: Array,
        mask: Array | None = None,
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
        x: ArrayLike | Padded,
        y: Targets,
        key: Array,
        weights: ArrayLike | None = None,
    ) -> tuple[Array, State]:
        """`loss` in training mode, and the new state.

        With `weights`, one for each row, the mean is weighted. Weight 0 marks a padding row.
        """
        weights = row_weights(weights, x)
        logits, state = self.train_logits(params, state, x, key, weights > 0)
        return self._mean_loss(logits, x, y, weights), state

    def targets(self, x: ArrayLike | Padded, y: Targets) -> Targets:
        """`y`; or for a loss at each position, `y` with the positions that count."""
        if len(self.out_shape) == 1 or isinstance(y, Each):
            return y
        values, lengths = unpadded(self._batch(x))
        return as_each(
            y, (len(values), *self.out_places(np.shape(x)[1:])), self.out_lengths(lengths)
        )

    def _mean_loss(self, logits: Array, x: Any, y: Targets, weights: Array) -> Array:
        y = self.targets(x, y)
        weights = shares(weights, y)
        total = jnp.where(weights.any(), weights.sum(), 1)
        return (weights * by_row(self.loss_layer.losses, logits, y)).sum() / total

    def check_arrays(self, params: Mapping[str, Any], state: Mapping[str, Any] | None) -> None:
        """Raises `DefError` unless `params` and `state` have the names and shapes of this net's."""
        if not state and self.state_shapes:
            raise DefError(
                f"{next(iter(self.state_shapes))!r} keeps running statistics, so this net needs "
                "state=. Pass the state that training returned, or model.state."
            )
        check_tree("params", params, self.param_shapes)
        check_tree("state", state or {}, self.state_shapes)

    def _checked(
        self, params: Params, state: State | None, x: ArrayLike | Padded
    ) -> tuple[Params, State, Batch]:
        self.check_arrays(params, state)
        return params, state or {}, self._batch(x)

    def _batch(self, given: ArrayLike | Padded) -> Batch:
        x, longest = as_batch(self.input_layer, given), self.in_shape[0]
        return x if x.shape[1] == longest or self.takes_any_length else widened(x, longest)
