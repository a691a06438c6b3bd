"""Runs a kernel without XLA, with each of its buffers against a page that cannot be touched."""

import ctypes
import itertools
import mmap

import jax
import numpy as np

from jaxnet.backend.cpu import calling, xla
from jaxnet.backend.cpu.codegen import machine

_names = (f"guarded{i}" for i in itertools.count())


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
    program = calling.build(form, arrays, target, name := next(_names))
    handler, runs = machine.load(program.code, name), []
    kinds = [*form.results, jax.ShapeDtypeStruct((program.scratch,), np.float32)]
    for at_end, junk in (True, -1), (False, 0x7E7E7E7E):  # NaN, and 8e37.
        inputs = [fenced(np.asarray(array), at_end) for array in arrays]
        outputs = [fenced(np.full(k.shape, junk, np.int32).view(k.dtype), at_end) for k in kinds]
        frame, kept = xla.CallFrame(), []
        for field, own in (frame.args, inputs), (frame.rets, outputs):
            buffers = [xla.Buffer(data=array.ctypes.data) for array in own]
            kept.append((buffers, (ctypes.c_void_p * len(own))(*map(ctypes.addressof, buffers))))
            field.items = ctypes.addressof(kept[-1][1])
        assert handler(ctypes.addressof(frame)) is None
        np.testing.assert_equal(inputs, list(map(np.asarray, arrays)))
        runs.append([array.copy() for array in outputs[:-1]])
    np.testing.assert_equal(*runs)
    return runs[0]
