"""Self-attention."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DefError, check_flag, check_int
from jaxnet.layers._base import (
    Arrays,
    Composite,
    Decay,
    Layer,
    Run,
    Shape,
    check_sequence,
    check_size,
    register,
)
from jaxnet.layers._dense import Dense
from jaxnet.layers._padded import real_steps


@dataclass(frozen=True)
class Attend(Layer):
    """``softmax(q @ k.T / sqrt(width)) @ v`` for each head, from q, k and v side by side.

    Its one param is the number of real steps in each row, "lengths".
    """

    heads: int
    causal: bool

    def apply(self, params: Arrays, x: Array) -> Array:
        batch, steps, _ = x.shape
        q, k, v = x.reshape(batch, steps, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        seen = real_steps(params["lengths"], steps)[:, None, None]
        if self.causal:
            seen &= jnp.arange(steps)[:, None] >= jnp.arange(steps)
        scores = jnp.where(seen, q @ k.mT * q.shape[-1] ** -0.5, -np.inf)
        return (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(batch, steps, -1)


@register("attention")
@dataclass(frozen=True)
class Attention(Composite):
    """Replaces each step by a mixture of the steps that it matches best.

    ``x @ w + b`` is the queries, the keys and the values, side by side. ``w_out`` and ``b_out``
    mix the heads' results.

    Attributes:
        heads: How many runs the channels are cut into, each of which attends by itself.
        causal: Whether a step sees only itself and those before it.
    """

    heads: int = 1
    causal: bool = False

    sees = "steps"

    def __post_init__(self) -> None:
        check_int("heads", self.heads)
        check_flag("causal", self.causal)

    def out_shape(self, in_shape: Shape) -> Shape:
        length, depth = check_sequence(in_shape)
        if depth % self.heads:
            raise DefError(f"heads is {self.heads}, which must divide the input's depth, {depth}.")
        check_size("one example's scores", (self.heads, length, length))
        return in_shape

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        depth, (first, second) = in_shape[-1], jax.random.split(key)
        out = Dense(depth).init(second, (depth,))
        return Dense(3 * depth).init(first, (depth,)) | {f"{k}_out": a for k, a in out.items()}

    def decay(self, name: str) -> Decay:
        return super().decay(name.removesuffix("_out"))

    def compose(self, run: Run, params: Arrays, x: Array, lengths: Array | None) -> Array:
        batch, steps, depth = x.shape
        ends = jnp.full(batch, steps, np.float32) if lengths is None else lengths.astype(np.float32)
        x = run(Dense(3 * depth, each=True), {name: params[name] for name in "wb"}, x)
        x = run(Attend(self.heads, self.causal), {"lengths": ends}, x)
        return run(Dense(depth, each=True), {name: params[f"{name}_out"] for name in "wb"}, x)
