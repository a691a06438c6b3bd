"""What we use of XLA's foreign function interface, as `xla/ffi/api/c_api.h` declares it."""

import functools
import re
from collections.abc import Sequence
from ctypes import Structure, addressof, byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import jax
import numpy as np

KNOWN_VERSIONS = [(0, 6)]
"""Those that have the structures below. Check before adding one."""

METADATA_EXTENSION = 1


@functools.cache
def version() -> tuple[int, ...]:
    """That of the installed jaxlib, which ships the header."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    text = header.read_text("utf-8") if header.exists() else ""
    return tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text)))


def structure(**fields: Any) -> Any:
    return type("Structure", (Structure,), {"_fields_": list(fields.items())})


_HEAD = {"struct_size": c_size_t, "extension_start": c_void_p}

Version = structure(**_HEAD, major=c_int, minor=c_int)
Metadata = structure(struct_size=c_size_t, version=Version)
Extension = structure(struct_size=c_size_t, type=c_int, next=c_void_p, metadata=c_void_p)
Buffer = structure(**_HEAD, dtype=c_int, data=c_void_p)
Buffers = structure(**_HEAD, size=c_int64, types=c_void_p, items=c_void_p)
CallFrame = structure(**_HEAD, api=c_void_p, ctx=c_void_p, stage=c_int, args=Buffers, rets=Buffers)
ScheduleArgs = structure(**_HEAD, ctx=c_void_p, task=c_void_p, data=c_void_p)
DestroyArgs = structure(**_HEAD, error=c_void_p)
Api = structure(
    **_HEAD,
    version=Version,
    internal_api=c_void_p,
    error_create=c_void_p,
    error_get_details=c_void_p,
    error_destroy=c_void_p,
    handler_register=c_void_p,
    stream_get=c_void_p,
    type_register=c_void_p,
    context_get=c_void_p,
    state_set=c_void_p,
    state_get=c_void_p,
    device_memory_allocate=c_void_p,
    device_memory_free=c_void_p,
    thread_pool_schedule=c_void_p,
)


def frame(arguments: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> Any:
    """A pointer to what XLA would pass, for a handler that asks for no threads."""
    call = CallFrame()
    call.kept = [arguments, results]
    for field, arrays in (call.args, arguments), (call.rets, results):
        buffers = [Buffer(data=array.ctypes.data) for array in arrays]
        items = (c_void_p * len(buffers))(*map(addressof, buffers))
        field.items = addressof(items)
        call.kept += [buffers, items]
    return byref(call)
