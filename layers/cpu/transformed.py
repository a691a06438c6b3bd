"""Convolution in another basis: far fewer multiplications, and no copies of windows.

Every step is a matrix product over contiguous memory. Images have their rows and columns first.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.layers._window import Slides
from jaxnet.layers.cpu import bases
from jaxnet.layers.cpu.primitives import product


def _mix(matrix: np.ndarray, x: Array) -> Array:
    """Applies `matrix` to the second last axis of `x`."""
    return product(jnp.broadcast_to(jnp.asarray(matrix, x.dtype), x.shape[:-2] + matrix.shape), x)


def _into(down: np.ndarray, across: np.ndarray, x: Array) -> Array:
    y = _mix(across, x.reshape(*x.shape[:2], -1))
    return _mix(down, y.reshape(len(x), -1))


def _out_of(down: np.ndarray, across: np.ndarray, x: Array) -> Array:
    y = _mix(down, x.reshape(down.shape[1], -1))
    return _mix(across, y.reshape(len(down), across.shape[1], -1))


def fourier(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, depth, batch)`` images, with one product for each frequency."""
    down, across = map(bases.fourier, slides)
    (depth, batch), filters = x.shape[2:], w.shape[-1]
    x = _into(down.inputs, across.inputs, x).reshape(-1, depth, batch)
    w = _into(down.taps, across.taps, w.mT).reshape(-1, filters, depth)
    y = _out_of(down.outputs, across.outputs, product(w, x))
    return y.reshape(*y.shape[:2], filters, batch)


def winograd(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, batch, depth)`` images. A row of tiles shares one product."""
    down, across = map(bases.winograd, slides)
    (batch, depth), filters = x.shape[2:], w.shape[-1]
    x = _into(down.inputs, across.inputs, x).reshape(-1, across.tiles * batch, depth)
    w = _into(down.taps, across.taps, w).reshape(len(down.taps), -1)
    w = jnp.repeat(w, down.tiles, axis=0).reshape(-1, depth, filters)
    y = _out_of(down.outputs, across.outputs, x @ w)
    return y.reshape(*y.shape[:2], batch, filters)
