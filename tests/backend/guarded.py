"""Runs a kernel without XLA, with each of its buffers against a page that cannot be touched."""

import ctypes
import mmap

import jax
import numpy as np

from jaxnet.backend.cpu import calling, xla
from jaxnet.backend.cpu.codegen import machine


def fenced(array, at_end):
    """A copy that ends where the page after it starts, or starts where the one before ends."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0)
    start = page + (room - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def run(form, arrays, lanes):
    """The results, which must be the same against either fence, whatever the memory held."""
    target = machine.host()._replace(lanes=lanes, registers=16 if lanes == 8 else 32, cores=1)
    (_, handler, scratch), runs = calling.loaded(form, arrays, target), []
    kinds = [*form.results, jax.ShapeDtypeStruct((scratch,), np.float32)]
    for at_end, junk in (True, -1), (False, 0x7E7E7E7E):  # NaN, and 8e37.
        inputs = [fenced(np.asarray(array), at_end) for array in arrays]
        outputs = [fenced(np.full(k.shape, junk, np.int32).view(k.dtype), at_end) for k in kinds]
        assert handler(xla.frame(inputs, outputs)) is None
        np.testing.assert_equal(inputs, list(map(np.asarray, arrays)))
        runs.append([array.copy() for array in outputs[:-1]])
    np.testing.assert_equal(*runs)
    return runs[0]
