"""Predicts one row without XLA, a call to which takes longer than a small net's arithmetic.

What JAX traces of the function becomes a list of calls, to our kernels and to NumPy, between
arrays that stay in place.
"""

import functools
import itertools
import operator
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from jaxnet.backend.cpu import xla
from jaxnet.backend.cpu.jaxprs import Unknown, follow

MOST_VALUES = 2**20
"""A plan keeps a copy of the weights, and uses one core."""

UFUNCS: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.maximum},
    **{"exp": np.exp, "tanh": np.tanh, "reduce_max": np.maximum, "reduce_sum": np.add},
}
"""By the name of JAX's primitive."""

VIEWS = "reshape", "broadcast_in_dim", "stop_gradient"


class Plan:
    def __init__(self, closed: Any) -> None:
        self._inputs = [np.zeros(kind.shape, kind.dtype) for kind in closed.in_avals]
        self._held: list[Any] = [None] * len(self._inputs)
        self._steps: list[Callable[[], object]] = []
        self._lock = threading.Lock()
        self._output = np.asarray(*follow(closed, self._inputs, self._add))

    @np.errstate(all="ignore")
    def __call__(self, arrays: list[Any]) -> np.ndarray | None:
        """None if the `arrays` are not of the types that it was made for."""
        with self._lock:
            is_new = map(operator.is_not, arrays, self._held, strict=True)
            for i in itertools.compress(itertools.count(), is_new):
                array, own, self._held[i] = arrays[i], self._inputs[i], None
                if array.shape != own.shape or array.dtype != own.dtype:
                    return None
                own[...] = array
                self._held[i] = None if isinstance(array, np.ndarray) else array  # JAX's are fixed.
            for step in self._steps:
                step()
            return self._output.copy()

    def _add(self, equation: Any, given: list[Any]) -> list[np.ndarray]:
        name, params = equation.primitive.name, equation.params
        given = [np.asarray(array, order="C") for array in given]
        first = given[0] if given else np.empty(0)
        results = [np.zeros(atom.aval.shape, atom.aval.dtype) for atom in equation.outvars]
        if any(result.dtype.kind != "f" for result in results):
            raise Unknown
        if "form" in params:
            from jaxnet.backend.cpu import calling  # It loads LLVM.
            from jaxnet.backend.cpu.codegen import machine

            _, handler, size = calling.loaded(
                params["form"], given, machine.host()._replace(cores=1)
            )
            frame = xla.frame(given, [*results, np.empty(size, np.float32)])
            step: Callable[[], object] = functools.partial(handler, frame)
        elif name in UFUNCS and "axes" in params:
            step = functools.partial(UFUNCS[name].reduce, first, params["axes"], out=results[0])
        elif name in UFUNCS:
            step = functools.partial(UFUNCS[name], *given, out=results[0])
        elif name == "concatenate":
            step = functools.partial(np.concatenate, given, params["dimension"], out=results[0])
        elif name == "convert_element_type":
            step = functools.partial(np.copyto, results[0], first, "unsafe")
        elif name in VIEWS and first.size == results[0].size and not params.get("dimensions"):
            return [first.reshape(results[0].shape, copy=False)]
        else:
            raise Unknown
        self._steps.append(step)
        return results


def call(function: Callable[..., Any], *arguments: Any) -> np.ndarray | None:
    """``function(*arguments)``, whose last is the row; or None if that needs XLA."""
    arrays, structure = jax.tree.flatten(arguments)
    slot = _slot(function, structure, arrays[-1].dtype)
    if not slot:
        slot.append(_planned(function, arguments))
    return slot[0](arrays) if slot[0] else None


@functools.lru_cache(16)
def _slot(*key: Any) -> list[Plan | None]:
    return []


def _planned(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Plan | None:
    if sum(array.size for array in jax.tree.leaves(arguments)) <= MOST_VALUES:
        with suppress(Unknown):
            return Plan(jax.make_jaxpr(function)(*arguments))
    return None
