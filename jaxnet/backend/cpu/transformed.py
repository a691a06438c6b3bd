"""Convolution in another basis: far fewer multiplications, and no copies of windows.

Every step is a matrix product over contiguous memory. Images have their rows and columns first.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.backend.cpu import bases
from jaxnet.backend.cpu.primitives import apart, product
from jaxnet.layers import Slides


def _mix(matrix: np.ndarray, x: Array) -> Array:
    """Applies `matrix` to the second last axis of `x`."""
    return product(jnp.broadcast_to(jnp.asarray(matrix, x.dtype), x.shape[:-2] + matrix.shape), x)


def _into(down: np.ndarray, across: np.ndarray, x: Array) -> Array:
    y = _mix(across, x.reshape(*x.shape[:2], -1))
    return _mix(down, y.reshape(len(x), -1))


def _out_of(down: np.ndarray, across: np.ndarray, x: Array) -> Array:
    y = _mix(down, x.reshape(down.shape[1], -1))
    return _mix(across, y.reshape(len(down), across.shape[1], -1))


def _real(matrix: np.ndarray, axes: str) -> np.ndarray:
    """A complex ``(o, i)`` matrix as a real one. ``O`` and ``I`` are each side's two parts."""
    blocks = np.array([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
    return blocks.transpose(list(map("OIoi".index, axes))).reshape(2 * len(matrix), -1)


def _spectrum(down: np.ndarray, across: np.ndarray, x: Array) -> Array:
    """``(frequencies, 2, ...)`` from ``(sy, sx, ...)``, or ``(2 * sy, sx, ...)`` if complex."""
    y = _mix(_real(down, "oOIi")[:, : len(x)], x.reshape(len(x), -1))
    y = _mix(_real(across, "oOIi"), y.reshape(len(down), 2 * x.shape[1], -1))
    return y.reshape(-1, 2, *x.shape[2:])


def fourier(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, depth, batch)`` images, with one product for each frequency.

    The filters enter as ``w`` and ``i * w``, to meet the real and imaginary parts of the image.
    """
    if x.shape[0] < x.shape[1]:  # The first axis is real, and so is the cheaper one to transform.
        return fourier(x.swapaxes(0, 1), w.swapaxes(0, 1), slides[::-1]).swapaxes(0, 1)
    down, across = bases.fourier(slides[0], is_real=True), bases.fourier(slides[1], is_real=False)
    (depth, batch), filters = x.shape[2:], w.shape[-1]
    w = jnp.concatenate([jnp.pad(w.mT, [(0, 0)] * 3 + [at]) for at in ((0, depth), (depth, 0))])
    w = _spectrum(down.taps, across.taps, w).reshape(-1, 2 * filters, 2 * depth)
    y = product(w, _spectrum(down.inputs, across.inputs, x).reshape(-1, 2 * depth, batch))
    y = _mix(_real(across.outputs, "OoiI"), y.reshape(len(down.inputs), -1, filters * batch))
    y = _mix(_real(down.outputs, "OoiI")[: slides[0].stops], y.reshape(2 * len(y), -1))
    return y.reshape(len(y), -1, filters, batch)


def winograd(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, batch, depth)`` images. A row of tiles shares one product."""
    down, across = map(bases.winograd, slides)
    (batch, depth), filters = x.shape[2:], w.shape[-1]
    x = _into(down.inputs, across.inputs, x).reshape(-1, across.tiles * batch, depth)
    w = _into(down.taps, across.taps, w).reshape(len(down.taps), -1)
    w = apart(jnp.repeat(apart(w), down.tiles, axis=0)).reshape(-1, depth, filters)
    y = _out_of(down.outputs, across.outputs, x @ w)
    return y.reshape(*y.shape[:2], batch, filters)
