"""Changes of basis that turn a one-dimensional correlation into an elementwise product."""

import functools
from typing import NamedTuple

import numpy as np

from jaxnet.layers._window import Slide


class Basis(NamedTuple):
    """Real matrices with ``correlate(x, w) == outputs @ ((inputs @ x) * repeat(taps @ w))``.

    The axis is cut into `tiles`, and each value of ``taps @ w`` repeats once for each tile.
    """

    inputs: np.ndarray
    taps: np.ndarray
    outputs: np.ndarray
    tiles: int


@functools.lru_cache(maxsize=256)
def fourier(slide: Slide) -> Basis:
    """The discrete Fourier transform of the whole axis.

    Each complex product is done as three real ones, so there are about 1.5 per position.
    """
    stops = slide.stops
    # The margins on both sides may share the same zeros as the axis wraps around.
    period = max(slide.length + slide.before, stops + slide.window - 1 - slide.before)
    inputs, taps = np.arange(slide.length), np.arange(slide.window) - slide.before
    rows = []
    for frequency in range(period // 2 + 1):
        turn = 2j * np.pi * frequency / period
        x, w = np.exp(-turn * inputs), np.exp(turn * taps)
        y = np.exp(turn * np.arange(stops)) / period
        if 2 * frequency % period == 0:
            rows.append((x.real, w.real, y.real))
        else:  # Counted twice, for the frequency and its conjugate.
            rows.append((x.real, w.real + w.imag, 2 * y.real - 2 * y.imag))
            rows.append((x.real + x.imag, w.imag, -2 * y.real))
            rows.append((x.imag - x.real, w.real, -2 * y.imag))
    a, b, c = map(np.array, zip(*rows, strict=True))
    return Basis(a, b, c.T, tiles=1)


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
