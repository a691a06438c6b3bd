"""Any arithmetic on single elements as one kernel, made from what JAX traces of it.

An optimizer's update then reads each array once. XLA would make a loop for each result.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, ShapeDtypeStruct
from jax.extend.core import Literal

from jaxnet.backend.cpu.codegen import Kernel, Span, Value
from jaxnet.backend.cpu.jaxprs import Unknown, follow
from jaxnet.backend.cpu.kernels.ending import BLOCK
from jaxnet.backend.cpu.primitive import Form

INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "gt": operator.gt,
    "neg": lambda x: x * -1,
    "sqrt": Value.sqrt,
    "rsqrt": Value.rsqrt,
    "sign": lambda x: (x > 0).select(x.like(1), (x < 0).select(x.like(-1), x)),
    "select_n": lambda which, if_false, if_true: which.select(if_true, if_false),
}
"""By the name of JAX's primitive."""


class Term(NamedTuple):
    """A primitive of other terms; or else one of the arrays, or of the scalars, by its number."""

    primitive: Any
    arguments: tuple[Any, ...]
    shape: tuple[int, ...] = ()
    params: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Terms(Form):
    """From a vector of scalars and some arrays to the value of each of `terms`."""

    terms: tuple[Term, ...]

    @property
    def results(self) -> list[ShapeDtypeStruct]:
        return [ShapeDtypeStruct(term.shape, np.float32) for term in self.terms]

    @property
    def aliases(self) -> dict[int, int]:
        return {1 + i: i for i in range(len(self.terms))}

    def plain(self, *arrays: Array) -> Sequence[Array]:
        @functools.cache
        def value(term: Term) -> Any:
            if not isinstance(term.primitive, str):
                given = jnp.broadcast_arrays(*map(value, term.arguments))
                return term.primitive.bind(*given, **dict(term.params))
            (i,) = term.arguments
            return arrays[1 + i] if term.primitive == "array" else arrays[0][i]

        return list(map(value, self.terms))

    def emit(self, k: Kernel) -> None:
        scalars, *arrays = (view.reshape(-1) for view in k.inputs)

        def value(term: Term, span: Span, known: dict[Term, Value]) -> Value:
            if term in known:
                return known[term]
            if term.primitive == "array":
                known[term] = arrays[term.arguments[0]][span].load()
            elif term.primitive == "scalar":
                known[term] = scalars[term.arguments[0]].load().spread(span.size)
            else:
                given = (value(argument, span, known) for argument in term.arguments)
                known[term] = INSTRUCTIONS[term.primitive.name](*given)
            return known[term]

        for shape in dict.fromkeys(term.shape for term in self.terms):
            own = [(t, to) for t, to in zip(self.terms, k.outputs, strict=True) if t.shape == shape]
            for span in k.parallel_vectors(math.prod(shape), BLOCK, waits=False):
                known = dict[Term, Value]()
                values = [value(term, span, known) for term, _ in own]  # Before any is lost.
                for result, (_, to) in zip(values, own, strict=True):
                    to.reshape(-1)[span].store(result)


class Tracer:
    """Makes terms of equations. What depends on no array is left to JAX, as `scalars`."""

    def __init__(self) -> None:
        self.scalars: list[Any] = []
        self._known: dict[Any, Any] = {}

    def apply(self, equation: Any, given: list[Any]) -> list[Any]:
        primitive, params = equation.primitive, equation.params
        shape = equation.outvars[0].aval.shape
        given = list(map(self._once, equation.invars, given, strict=True))
        if primitive.name == "broadcast_in_dim" and not equation.invars[0].aval.shape:
            return given
        if not any(isinstance(value, Term) for value in given):
            if primitive.multiple_results or shape or any(v.aval.shape for v in equation.invars):
                raise Unknown
            key = primitive, str(params), *map(id, given)
            if key not in self._known:  # Each array's rule works the same scalars out again.
                self._known[key] = primitive.bind(*given, **params)
            return [self._known[key]]
        terms = tuple(map(self._term, given))
        if primitive.name not in INSTRUCTIONS or {term.shape for term in terms} - {()} != {shape}:
            raise Unknown
        return [Term(primitive, terms, shape, tuple(params.items()))]

    def _once(self, atom: Any, value: Any) -> Any:
        """Equal constants become one."""
        is_constant = isinstance(atom, Literal)
        return self._known.setdefault((repr(value), atom.aval), value) if is_constant else value

    def _term(self, value: Any) -> Term:
        if isinstance(value, Term):
            return value
        if jnp.shape(value) or jnp.result_type(value).kind not in "fb":
            raise Unknown
        if not any(value is scalar for scalar in self.scalars):
            self.scalars.append(value)
        term = Term("scalar", ([value is scalar for scalar in self.scalars].index(True),))
        if jnp.result_type(value) == np.bool_:
            return Term(jax.lax.gt_p, (term, self._term(0.5)))
        return term


def updated[T](function: Callable[[T, Any], T], state: T, others: Any) -> T:
    """``function(state, others)``, which gives a new `state` that is like the old one."""
    old, structure = jax.tree.flatten(state)
    given = [*old, *jax.tree.leaves(others)]
    arrays = [array for array in given if jnp.shape(array)]
    numbers, tracer = iter(range(len(arrays))), Tracer()
    terms = [Term("array", (next(numbers),), a.shape) if jnp.shape(a) else a for a in given]
    try:
        results = follow(jax.make_jaxpr(function)(state, others), terms, tracer.apply)
        if [getattr(r, "shape", ()) for r in results] != [jnp.shape(a) for a in old]:
            raise Unknown
    except Unknown:
        return function(state, others)
    form = Terms(tuple(result for result in results if isinstance(result, Term)))
    new = iter(form(jnp.array(tracer.scalars, np.float32), *arrays))
    leaves = [next(new) if isinstance(result, Term) else result for result in results]
    return cast(T, jax.tree.unflatten(structure, leaves))
