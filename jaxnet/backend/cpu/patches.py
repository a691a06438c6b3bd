"""Convolution as one matrix product with a copy of every window."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.backend.cpu.primitives import first_max, for_each, product
from jaxnet.layers import Slides


def pooled(x: Array, w: Array, slides: Slides, pool: tuple[int, int]) -> Array:
    """Convolves and pools ``(sy, depth, sx, batch)`` images, for layers with few channels.

    Each patch covers a whole pool window, and shifted copies of the filters yield all its
    positions at once. That shortens the patch matrix, whose copying is most of the cost.
    """
    (py, px), stride = pool, slides[0].stride
    down, across = (
        s._replace(window=s.window + (p - 1) * stride, stride=p * stride)
        for s, p in zip(slides, pool, strict=True)
    )
    filters = w.transpose(3, 0, 1, 2)
    margins = [
        np.array([(0, 0), (dy, py - 1 - dy), (dx, px - 1 - dx), (0, 0)])
        for dy, dx in np.ndindex(py, px)
    ]
    shifted = [jnp.pad(filters, stride * margin) for margin in margins]
    x = across.pad(down.pad(x, 0), 2)
    patches = jnp.concatenate(down.taps(jnp.concatenate(across.taps(x, 2), 1), 0), 1)
    rows, size, *rest = patches.shape
    filters = for_each(rows, jnp.stack(shifted).reshape(-1, size))
    y = product(filters, patches.reshape(rows, size, -1))
    return first_max(y.reshape(rows, py, px, -1, *rest), (2, 1))


def batch_last(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, depth, batch)`` images, for layers with few channels."""
    return pooled(x.swapaxes(1, 2), w, slides, (1, 1)).swapaxes(1, 2)


def channels_last(x: Array, w: Array, slides: Slides) -> Array:
    """Convolves ``(sy, sx, batch, depth)`` images, for layers with many channels."""
    down, across = slides
    x = across.pad(down.pad(x, 0), 1)
    patches = jnp.concatenate(down.taps(jnp.concatenate(across.taps(x, 1), -1), 0), -1)
    rows, *rest, size = patches.shape
    y = patches.reshape(rows, -1, size) @ for_each(rows, w.reshape(size, -1))
    return y.reshape(rows, *rest, -1)
