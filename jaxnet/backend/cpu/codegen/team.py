"""The threads of one call: how they share its items, and the handler through which XLA starts it.

The caller works too, and waits only for items that a helper has begun. So a busy pool cannot
stall it, and a helper that comes late finds nothing to do.
"""

import ctypes
from ctypes import c_int64, c_void_p
from typing import Any

from llvmlite import ir

from jaxnet.backend.cpu import xla
from jaxnet.backend.cpu.codegen.builder import INDEX, INT, POINTER, VOID, Builder, Index, Value

LOOKS, YIELDS, NAP_MICROSECONDS = 20_000, 200, 50
"""A thread that waits first just looks, for some microseconds; then makes way; and then naps."""

Team = xla.structure(
    size=c_int64,
    arrived=c_int64,
    users=c_int64,
    done=c_int64,
    request=xla.ScheduleArgs,
    buffers=c_void_p * 0,
)
"""After the address of each array comes a counter for each item: who first adds to it, has it.

It is on the heap, as a late helper outlives the call. Its last user frees it.
"""


def at(pointer: Value, *fields: Any) -> Value:
    """The address of a field, which may lie inside another."""
    return pointer.code.moved(pointer, sum(field.offset for field in fields))


def read(pointer: Value, kind: Any = POINTER) -> Value:
    return Value(pointer.code, pointer.code.ir.load(pointer.ir, typ=kind))


def buffer(team: Value, number: int) -> Value:
    """Where the address of one of the call's arrays is kept."""
    return team.code.moved(at(team, Team.buffers), number, POINTER)


def count(counter: Value, step: Index = 1) -> Value:
    """Adds to a counter that threads share, and gives what it was."""
    code = counter.code
    return Value(code, code.ir.atomic_rmw("add", counter.ir, code.index(step).ir, "acq_rel"))


def define_wait(module: ir.Module) -> None:
    """``wait(team, items)`` returns once so many are done."""
    code = Builder(module, "wait", VOID, POINTER, INDEX)
    code.function.linkage = "internal"
    team, items = code.arguments
    for turn in map(code.index, code.range(2**62)):
        done = code.ir.load_atomic(at(team, Team.done).ir, "acquire", 8, typ=INDEX)
        with code.when(Value(code, done).compare(">=", items)):
            code.ir.ret_void()
        with code.when(turn > LOOKS):
            code.call("sched_yield", INT)
        with code.when(turn > LOOKS + YIELDS):
            code.call("usleep", INT, code.constant(NAP_MICROSECONDS, INT))
    code.ir.ret_void()


def define_handler(
    work: Builder, name: str, arrays: tuple[int, int], items: int, size: int
) -> None:
    """XLA's way in. It has `size` threads call ``work(team)``, on its arguments and results."""
    module = work.function.module
    helper = Builder(module, "help", VOID, POINTER)
    helper.function.linkage = "internal"
    helper.call(work.function.name, VOID, *helper.arguments)
    _leave(*helper.arguments)
    helper.ir.ret_void()

    code = Builder(module, name, POINTER, POINTER)
    (frame,) = code.arguments
    _answer_questions(frame)
    length = ctypes.sizeof(Team) + ctypes.sizeof(c_int64) * (sum(arrays) + items)
    team = code.call("calloc", POINTER, code.index(1), code.index(length))
    _write(at(team, Team.size), code.index(size))
    _write(at(team, Team.users), code.index(size))
    lists = zip((xla.CallFrame.args, xla.CallFrame.rets), arrays, strict=True)
    for number, (field, i) in enumerate((field, i) for field, n in lists for i in range(n)):
        array = read(code.moved(read(at(frame, field, xla.Buffers.items)), i, POINTER))
        _write(buffer(team, number), read(at(array, xla.Buffer.data)))
    for _ in code.range(size - 1):
        _call_for_help(frame, team, Value(code, helper.function))
    code.call(work.function.name, VOID, team)
    code.call("wait", VOID, team, code.index(items))
    _leave(team)
    code.ir.ret(POINTER(None))


def _answer_questions(frame: Value) -> None:
    """When a handler is registered, XLA calls it to ask which version it speaks."""
    code, extension = frame.code, read(at(frame, xla.CallFrame.extension_start))
    with code.when(extension.compare("!=", Value(code, POINTER(None)))):
        kind = read(at(extension, xla.Extension.type), INT)
        with code.when(kind.compare("==", xla.METADATA_EXTENSION)):
            metadata = read(at(extension, xla.Extension.metadata))
            fields = xla.Version.major, xla.Version.minor
            for field, number in zip(fields, xla.version(), strict=True):
                _write(at(metadata, xla.Metadata.version, field), code.constant(number, INT))
            code.ir.ret(POINTER(None))


def _call_for_help(frame: Value, team: Value, task: Value) -> None:
    code, api, request = frame.code, read(at(frame, xla.CallFrame.api)), at(team, Team.request)

    def ask(function: Any, returns: Any, kind: Any, **fields: Value) -> Value:
        for name, value in (fields | {"struct_size": code.index(ctypes.sizeof(kind))}).items():
            _write(at(request, getattr(kind, name)), value)
        address = read(at(api, function), ir.FunctionType(returns, [POINTER]).as_pointer())
        return Value(code, code.ir.call(address.ir, [request.ir]))

    ctx = read(at(frame, xla.CallFrame.ctx))
    schedule = xla.Api.thread_pool_schedule
    error = ask(schedule, POINTER, xla.ScheduleArgs, ctx=ctx, task=task, data=team)
    with code.when(error.compare("!=", Value(code, POINTER(None)))):  # XLA has no pool.
        ask(xla.Api.error_destroy, VOID, xla.DestroyArgs, error=error)
        count(at(team, Team.users), -1)


def _leave(team: Value) -> None:
    with team.code.when(count(at(team, Team.users), -1) < 2):
        team.code.call("free", VOID, team)


def _write(pointer: Value, value: Value) -> None:
    pointer.code.ir.store(value.ir, pointer.ir)
