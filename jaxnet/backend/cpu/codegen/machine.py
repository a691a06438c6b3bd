"""The processor that code is made for, and LLVM, which makes it."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Machine(triple, llvm.get_host_cpu_name(), features.flatten(), *vectors, cores or 1)


@functools.cache
def target(machine: Machine) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    family = llvm.Target.from_triple(machine.triple)
    return family.create_target_machine(machine.cpu, machine.features, opt=2, jit=True)


def compiled(module: ir.Module, machine: Machine) -> bytes:
    """An object file. The loops are as we want them, so few passes are worth their time."""
    parsed = llvm.parse_assembly(str(module), llvm.create_context())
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
