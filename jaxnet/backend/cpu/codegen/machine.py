"""The processor that code is made for, and LLVM, which makes it."""

import ctypes
import functools
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
import llvmlite.binding as llvm
from llvmlite import ir


class Machine(NamedTuple):
    """LLVM's names for a processor, and its vector registers: the floats in one, and how many."""

    triple: str
    cpu: str
    features: str
    lanes: int
    registers: int
    cores: int


@functools.cache
def host() -> Machine:
    features, triple = llvm.get_host_cpu_features(), llvm.get_process_triple()
    if features.get("avx512f"):
        vectors = 16, 32
    elif features.get("avx"):
        vectors = 8, 16
    else:
        vectors = 4, (16 if triple.startswith("x86") else 32)
    cores = os.process_cpu_count()
    return Machine(triple, llvm.get_host_cpu_name(), features.flatten(), *vectors, cores or 1)


@functools.cache
def target(machine: Machine) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    family = llvm.Target.from_triple(machine.triple)
    return family.create_target_machine(machine.cpu, machine.features, opt=2, jit=True)


def compiled(module: ir.Module, machine: Machine) -> bytes:
    """An object file. If JAX keeps compiled code in a folder, it is kept there too."""
    text, folder = str(module), jax.config.jax_compilation_cache_dir
    if not folder or not Path(folder).is_dir():
        return _compile(text, machine)
    key = hashlib.sha256(repr((text, machine, llvm.llvm_version_info)).encode()).hexdigest()
    path = Path(folder, f"jaxnet-{key}")
    with suppress(OSError):
        checksum, _, code = path.read_bytes().partition(b" ")
        if checksum == _checksum(code):
            return code
    code = _compile(text, machine)
    with suppress(OSError):
        path.write_bytes(_checksum(code) + b" " + code)
    return code


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(code).hexdigest().encode()


def _compile(text: str, machine: Machine) -> bytes:
    """The loops are as we want them, so few passes are worth their time."""
    parsed = llvm.parse_assembly(text, llvm.create_context())
    parsed.triple = machine.triple
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    with passes, llvm.create_pass_builder(target(machine), llvm.PipelineTuningOptions()) as builder:
        passes.run(parsed, builder)
    code: bytes = target(machine).emit_object(parsed)
    return code


def load(code: bytes, name: str) -> Callable[..., int]:
    """The function of that `name` in an object file. It stays for the life of the process."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    address = _engine().get_function_address(name)
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(address)


@functools.cache
def _engine() -> Any:
    own = target.__wrapped__(host())  # An engine takes its target with it when it goes.
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), own)
