"""Compiles a kernel the first time that it is needed, and has XLA call it."""

import functools
import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, ShapeDtypeStruct

from jaxnet.backend.cpu.codegen import Kernel, machine
from jaxnet.backend.cpu.codegen.kernel import Program

_lock = threading.Lock()


class Loaded(NamedTuple):
    """A kernel's name in XLA, its handler, and the floats of scratch memory that it needs."""

    name: str
    handler: Callable[..., int]
    scratch: int


def call(form: Any, *arrays: Array) -> Sequence[Array]:
    name, _, scratch = loaded(form, arrays, machine.host())
    results = [*form.results, ShapeDtypeStruct((scratch,), np.float32)]
    return jax.ffi.ffi_call(name, results, input_output_aliases=form.aliases)(*arrays)[:-1]


def loaded(form: Any, arrays: Sequence[Any], target: machine.Machine) -> Loaded:
    with _lock:
        return _load(form, tuple(ShapeDtypeStruct(a.shape, a.dtype) for a in arrays), target)


def build(form: Any, types: Sequence[Any], target: machine.Machine, name: str) -> Program:
    form.emit(kernel := Kernel(target, types, form.results))
    return kernel.finish(name)


@functools.cache
def _load(form: Any, types: tuple[Any, ...], target: machine.Machine) -> Loaded:
    """The name is the same in every process, as JAX may keep the code that calls it."""
    digest = hashlib.sha256(repr((form, types, target)).encode()).hexdigest()[:16]
    name = f"{form.name}_{digest}"
    program = build(form, types, target, name)
    handler = machine.load(program.code, name)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler))
    return Loaded(name, handler, program.scratch)
