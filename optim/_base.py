"""What the methods share: Optax's interface around a rule for one array."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

Scalar = float | Array
Schedule = Callable[[Array], Scalar]
"""A learning rate as a function of the number of updates so far, such as Optax's schedules."""

Rate = Any
"""A `Scalar` or a `Schedule`. By the time that a rule runs, it is a `Scalar`."""

Tree = Any


class OptState(NamedTuple):
    """The number of updates so far, and one tree like the params for each running moment."""

    updates: Array
    moments: tuple[Tree, ...]


@dataclass(frozen=True)
class Method:
    """An optimizer with Optax's `init` and `update`, defined by its `rule`.

    Its numeric settings are pytree leaves. Passed into a jitted function, a new learning rate
    therefore needs no new compilation, and `vmap` can sweep over many. A schedule is static.
    """

    num_moments: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)

    def rule(self, g: Array, moments: tuple[Array, ...], t: Array) -> tuple[Array, ...]:
        """The step for gradient `g` at update `t`, counted from 1, and then the new moments."""
        raise NotImplementedError

    def init(self, params: Tree) -> OptState:
        zeros = (jax.tree.map(jnp.zeros_like, params) for _ in range(self.num_moments))
        return OptState(jnp.zeros((), jnp.int32), tuple(zeros))

    def at(self, updates: Array) -> Self:
        """The method after so many `updates`, with a number in place of any schedule."""
        scheduled = {name: rate(updates) for name, rate in vars(self).items() if callable(rate)}
        return dataclasses.replace(self, **scheduled)

    def update(
        self, grads: Tree, state: OptState, params: Tree = None, **extras: Any
    ) -> tuple[Tree, OptState]:
        """The steps to add to the params, and the new state."""
        now, t = self.at(state.updates), state.updates + 1

        def for_array(g: Array, *moments: Array) -> list[Array]:
            return [new.astype(g.dtype) for new in now.rule(g, moments, t)]

        results = jax.tree.map(for_array, grads, *state.moments)
        steps, *moments = (
            jax.tree.map(lambda _, result, i=i: result[i], grads, results)
            for i in range(1 + self.num_moments)
        )
        return steps, OptState(t, tuple(moments))

    def tree_flatten(self) -> tuple[list[Scalar | None], tuple[Schedule | None, ...]]:
        settings = vars(self).values()
        numbers = [None if callable(value) else value for value in settings]
        return numbers, tuple(value if callable(value) else None for value in settings)

    @classmethod
    def tree_unflatten(cls, schedules: tuple[Schedule | None, ...], numbers: list[Any]) -> Self:
        return cls(
            *(schedule or number for schedule, number in zip(schedules, numbers, strict=True))
        )


def moving_mean(mean: Array, new: Array, keep: Scalar) -> Array:
    return keep * mean + (1 - keep) * new
