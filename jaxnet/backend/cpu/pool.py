"""Max pooling and maxout, with a light backward pass."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxnet.backend.cpu.primitives import MAX_CANDIDATES, apart, first_max
from jaxnet.layers import Arrays, Layer, Maxout, Pool, Shape, as_images, from_images


def tiling(pool: Pool, in_shape: Shape) -> tuple[int, int] | None:
    """The height and width of the windows, if they lie edge to edge from the corner."""
    down, across = pool.slides(in_shape)
    fits = all(
        s.before == 0 and s.stops == s.length // s.window and (s.stride == s.window or s.stops == 1)
        for s in (down, across)
    )
    small = down.window * across.window <= MAX_CANDIDATES
    return (down.window, across.window) if fits and small else None


def max_of_tiles(x: Array, window: tuple[int, int]) -> Array:
    """Pools the first two axes of `x` in windows that lie edge to edge."""
    if window == (1, 1):
        return x
    (py, px), sy, sx = window, x.shape[0] // window[0], x.shape[1] // window[1]
    tiles = x[: sy * py, : sx * px].reshape(sy, py, sx, px, *x.shape[2:])
    return first_max(tiles, (3, 1))


def max_of_windows(pool: Pool, x: Array) -> Array:
    """Pools the first two axes of `x` in any windows."""
    in_shape = (*x.shape[:2], 1)
    if window := tiling(pool, in_shape):
        return max_of_tiles(x, window)
    for axis, slide in enumerate(pool.slides(in_shape)):
        x = first_max(jnp.stack(slide.taps(slide.pad(x, axis, -jnp.inf), axis)), (0,))
    return x


@dataclass(frozen=True)
class TunedPool(Layer):
    pool: Pool

    def apply(self, params: Arrays, x: Array) -> Array:
        y = max_of_windows(self.pool, jnp.moveaxis(as_images(x), 0, 2))
        return from_images(jnp.moveaxis(y, 2, 0))


@dataclass(frozen=True)
class TunedMaxout(Layer):
    maxout: Maxout

    def apply(self, params: Arrays, x: Array) -> Array:
        return first_max(apart(self.maxout.groups(x)), (x.ndim,))
