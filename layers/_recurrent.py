"""Layers that carry a state from each step of a sequence to the next. The gates are PyTorch's."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import sigmoid

from jaxnet.errors import check_flag, check_int
from jaxnet.layers._base import (
    Arrays,
    Composite,
    Decay,
    Layer,
    Run,
    Shape,
    check_sequence,
    register,
)
from jaxnet.layers._dense import Dense

Results = tuple[Array, ...]
"""A step's output, any other state that the next step takes, and then its gates."""


@dataclass(frozen=True)
class Recurrence(Layer):
    """From what the input adds to each gate at each step, ``(batch, steps, gates * size)``, to the
    outputs. ``u``, ``(size, gates * size)``, weighs the output of the step before."""

    gates: ClassVar[int]
    states: ClassVar[int]

    def start(self, size: int) -> Arrays:
        """The starting biases."""
        raise NotImplementedError

    def step(self, params: Arrays, state: Results, x: Array) -> Results:
        raise NotImplementedError

    def results(self, params: Arrays, x: Array) -> list[Array]:
        def one(state: Results, x: Array) -> tuple[Results, Results]:
            results = self.step(params, state, x)
            return results[: self.states], results

        zeros = jnp.zeros((len(x), len(params["u"])), jnp.result_type(x, params["u"]))
        _, results = lax.scan(one, (zeros,) * self.states, x.swapaxes(0, 1))
        return [array.swapaxes(0, 1) for array in results]

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.results(params, x)[0]


class GruSteps(Recurrence):
    gates, states = 3, 1

    def start(self, size: int) -> Arrays:
        return {"b": jnp.zeros(3 * size), "c": jnp.zeros(size)}

    def step(self, params: Arrays, state: Results, x: Array) -> Results:
        (h,) = state
        x_reset, x_keep, x_new = jnp.split(x, 3, axis=1)
        h_reset, h_keep, h_new = jnp.split(h @ params["u"], 3, axis=1)
        reset, keep = sigmoid(x_reset + h_reset), sigmoid(x_keep + h_keep)
        recalled = h_new + params["c"]
        new = jnp.tanh(x_new + reset * recalled)
        return new + keep * (h - new), reset, keep, new, recalled


class LstmSteps(Recurrence):
    gates, states = 4, 2

    def start(self, size: int) -> Arrays:
        """The forget gate starts open, so that early steps have a gradient."""
        return {"b": jnp.zeros(4 * size).at[size : 2 * size].set(1)}

    def step(self, params: Arrays, state: Results, x: Array) -> Results:
        h, cell = state
        enter, keep, new, leave = jnp.split(x + h @ params["u"], 4, axis=1)
        enter, keep, new, leave = sigmoid(enter), sigmoid(keep), jnp.tanh(new), sigmoid(leave)
        cell = keep * cell + enter * new
        return leave * jnp.tanh(cell), cell, enter, keep, new, leave


@dataclass(frozen=True)
class Recurrent(Composite):
    """Gives its output at every step. ``x @ w + b`` is what the input adds to the gates.

    Attributes:
        num_neurons: The size of the state.
        bidirectional: Adds as many outputs from a second pass, which starts at each sequence's
            last real step. The names of its params end in ``_back``.
    """

    num_neurons: int
    bidirectional: bool = False

    steps: ClassVar[Recurrence]
    sees = "step"  # Padding comes last in either pass, so it reaches nothing.

    def __post_init__(self) -> None:
        check_int("num_neurons", self.num_neurons, high=2**62)
        check_flag("bidirectional", self.bidirectional)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return ("", "_back") if self.bidirectional else ("",)

    def out_shape(self, in_shape: Shape) -> Shape:
        return check_sequence(in_shape)[0], self.num_neurons * len(self.suffixes)

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        size, keys, params = self.num_neurons, iter(jax.random.split(key, 4)), Arrays()
        weights = Dense(self.steps.gates * size, bias=False, initializer="lecun_uniform")
        for suffix in self.suffixes:
            own = {
                "w": weights.init(next(keys), in_shape[-1:])["w"],
                "u": weights.init(next(keys), (size,))["w"] / 3**0.5,
            }
            params |= {name + suffix: a for name, a in (own | self.steps.start(size)).items()}
        return params

    def decay(self, name: str) -> Decay:
        return Decay(1.0, 1.0) if name[0] in "wu" else Decay(0.0, 0.0)

    def compose(self, run: Run, params: Arrays, x: Array, lengths: Array | None) -> Array:
        def one_pass(x: Array, suffix: str) -> Array:
            own = {name[0]: a for name, a in params.items() if name[1:] == suffix}
            weights = {name: own.pop(name) for name in "wb"}
            return run(self.steps, own, run(Dense(len(weights["b"]), each=True), weights, x))

        if not self.bidirectional:
            return one_pass(x, "")
        back = turned(one_pass(turned(x, lengths), "_back"), lengths)
        return jnp.concatenate([one_pass(x, ""), back], axis=-1)


def turned(x: Array, lengths: Array | None) -> Array:
    """Each sequence's real steps in the opposite order, and then its padding."""
    if lengths is None:
        return x[:, ::-1]
    order = (lengths[:, None] - 1 - jnp.arange(x.shape[1])) % x.shape[1]
    return jnp.asarray(x).at[jnp.arange(len(x))[:, None], order].get(unique_indices=True)


@register("gru")
@dataclass(frozen=True)
class GRU(Recurrent):
    """A gated recurrent unit. Its gates are reset, update and new, in that order.

    ``c`` is the bias that the reset gate multiplies.
    """

    steps = GruSteps()


@register("lstm")
@dataclass(frozen=True)
class LSTM(Recurrent):
    """A long short-term memory. Its gates are input, forget, cell and output, in that order."""

    steps = LstmSteps()
