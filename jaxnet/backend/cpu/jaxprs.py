"""Follows what JAX traced of a function, one primitive after another."""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import Literal

Apply = Callable[[Any, list[Any]], Sequence[Any]]
"""From an equation and its arguments to its results."""


class Unknown(Exception):
    """The function does something that we have no other way to do."""


def follow(closed: Any, arguments: Sequence[Any], apply: Apply) -> list[Any]:
    """The results of a closed jaxpr. The functions that it calls are followed too."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        given = list(map(read, equation.invars))
        key = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}.get(equation.primitive.name)
        results = follow(equation.params[key], given, apply) if key else apply(equation, given)
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))
