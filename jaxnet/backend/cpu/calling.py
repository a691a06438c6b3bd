"""Compiles a kernel the first time that it is needed, and has XLA call it."""

import functools
import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, ShapeDtypeStruct

from jaxnet.backend.cpu.codegen import Kernel, machine
from jaxnet.backend.cpu.codegen.kernel import Program

_lock = threading.Lock()


def call(form: Any, *arrays: Array) -> Sequence[Array]:
    types = tuple(ShapeDtypeStruct(array.shape, array.dtype) for array in arrays)
    with _lock:
        name, scratch = _registered(form, types, machine.host())
    results = [*form.results, ShapeDtypeStruct((scratch,), np.float32)]
    return jax.ffi.ffi_call(name, results, input_output_aliases=form.aliases)(*arrays)[:-1]


def build(form: Any, types: Sequence[Any], target: machine.Machine, name: str) -> Program:
    form.emit(kernel := Kernel(target, types, form.results))
    return kernel.finish(name)


@functools.cache
def _registered(form: Any, types: tuple[Any, ...], target: machine.Machine) -> tuple[str, int]:
    digest = hashlib.sha256(repr((form, types, target)).encode()).hexdigest()[:16]
    name = f"{type(getattr(form, 'operation', form)).__name__}{type(form).__name__}_{digest}"
    program = build(form, types, target, name)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(machine.load(program.code, name)))
    return name, program.scratch
