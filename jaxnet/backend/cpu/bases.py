"""Changes of basis that turn a one-dimensional correlation into an elementwise product."""

import functools
from typing import NamedTuple

import numpy as np

from jaxnet.layers import Slide


class Basis(NamedTuple):
    """Matrices with ``correlate(x, w) == outputs @ ((inputs @ x) * repeat(taps @ w))``.

    The axis is cut into `tiles`, and each value of ``taps @ w`` repeats once for each tile.
    """

    inputs: np.ndarray
    taps: np.ndarray
    outputs: np.ndarray
    tiles: int = 1


def fourier(slide: Slide, is_real: bool) -> Basis:
    """The discrete Fourier transform of the whole axis, in complex numbers.

    If the values are real, half of the frequencies stand for their conjugates too. Then only
    the real part of the output counts.
    """
    # The margins on both sides may share the same zeros as the axis wraps around.
    period = max(slide.length + slide.before, slide.stops + slide.window - 1 - slide.before)
    frequencies = np.arange(period // 2 + 1 if is_real else period)
    counts = np.where(is_real & (2 * frequencies % period > 0), 2, 1)

    def waves(positions: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi / period * np.outer(frequencies, positions))

    return Basis(
        waves(-np.arange(slide.length)),
        waves(np.arange(slide.window) - slide.before),
        waves(np.arange(slide.stops)).T * counts / period,
    )


@functools.lru_cache(maxsize=256)
def winograd(slide: Slide) -> Basis:
    """Toom-Cook multiplication in tiles of four outputs, which keeps the filters small.

    Polynomials are evaluated at points spread evenly round the projective line. Rounding
    errors grow quickly with their number, so this suits windows of up to five.
    """
    stops = slide.stops
    tile = 1 if slide.window == 1 else min(4, stops)
    points, tiles = tile + slide.window - 1, -(-stops // tile)
    angles = np.pi * np.arange(points)[:, None] / points

    def evaluate(terms: int) -> np.ndarray:
        powers = np.arange(terms)
        values: np.ndarray = np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]
        return values

    def for_each_tile(matrix: np.ndarray, length: int, before: int) -> np.ndarray:
        shifts = [np.eye(matrix.shape[1], length, tile * i - before) for i in range(tiles)]
        return np.stack([matrix @ shift for shift in shifts], axis=1).reshape(-1, length)

    inputs = for_each_tile(np.linalg.inv(evaluate(points)).T, slide.length, slide.before)
    return Basis(inputs, evaluate(slide.window), for_each_tile(evaluate(tile), stops, 0).T, tiles)
