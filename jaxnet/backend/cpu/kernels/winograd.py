"""Winograd's convolution: in another basis, a tile of 4 x 4 outputs takes far fewer products.

Along one axis, ``y = outputs.T @ ((filters @ w) * (inputs @ x))``, which is how Toom and Cook
multiply polynomials by their values at a few points. See Lavin and Gray (2016).
"""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from jaxnet.backend.cpu.codegen import Kernel, View, contract, fill
from jaxnet.backend.cpu.codegen.contraction import WIDE
from jaxnet.backend.cpu.kernels.direct import CACHED, Direct

POINTS = {3: (0, 0.625, -0.625, 1.5, -1.5), 5: (0, 1, -1, 0.5, -0.5, 2, -2)}
"""For each size of window. They are exact in float32, and such pairs round least."""

TILE = 4


class Basis(NamedTuple):
    """Each matrix has a row for each point, and a last one for infinity."""

    inputs: np.ndarray
    filters: np.ndarray
    outputs: np.ndarray


@functools.cache
def basis(window: int) -> Basis:
    points = np.array(POINTS[window], float)
    others = [np.delete(points, i) for i in range(len(points))]
    scales = [*(np.prod(p - rest) for p, rest in zip(points, others, strict=True)), 1]

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    inputs = np.array([*(np.append(polyfromroots(r), 0) for r in others), polyfromroots(points)])
    return Basis(inputs, values(window) / np.c_[scales], values(TILE))


def transform(k: Kernel, matrix: np.ndarray, source: View, to: View) -> None:
    """``to = matrix @ source @ matrix.T`` on the last axes but one, for each of the others."""
    half = k.scratch(*matrix.shape, k.lanes)
    for *place, span in k.vectors(*source.shape[:-3], source.shape[-1]):
        before, after = source[*place, ..., span], to[*place, ..., span]
        middle = half[..., : span.size]
        for x in k.range(matrix.shape[1]):
            _multiply(k, matrix, before[:, x], middle[:, x])
        for y in k.range(matrix.shape[0]):
            _multiply(k, matrix, middle[y], after[y])


def _multiply(k: Kernel, matrix: np.ndarray, source: View, to: View) -> None:
    vectors = [source[i].load() for i in range(len(source))]
    factors = {size: k.fetched(size) for size in np.unique(np.abs(matrix)) if size not in (0, 1)}
    for i, row in enumerate(matrix):
        total = vectors[0].like(-0.0)  # LLVM knows that adding to this changes nothing.
        for j in sorted(np.flatnonzero(row), key=(row != 1).tolist().__getitem__):
            term = vectors[j] * factors.get(abs(row[j]), 1)
            total = total + term if row[j] > 0 else total - term
        to[i].store(total)


@dataclass(frozen=True)
class Winograd(Direct):
    """For square windows of a size in `POINTS`, without stride, dilation or groups."""

    tile: ClassVar[int] = TILE

    @property
    def applies(self) -> bool:
        height, width, _, groups, _ = self.shape
        is_dense = all(slide.stride == slide.dilation == 1 for slide in self.slides)
        return is_dense and groups == 1 and height == width and width in POINTS

    @property
    def basis(self) -> Basis:
        return basis(self.shape[0])

    @property
    def side(self) -> int:
        return len(self.basis.inputs)

    @property
    def is_large(self) -> bool:
        """Whether each band must fetch the changed filters from memory."""
        return self.side**2 * self.shape[2] * self.shape[4] > 32 * CACHED

    @property
    def positions(self) -> range:
        floats = self.side**2 * (self.shape[2] + self.shape[4])
        tiles = 32 if self.is_large else 16
        return range(tiles * TILE**2, 2 * CACHED // floats * TILE**2)

    def cost(self, batch: int) -> float:
        depth, filters = self.shape[2], self.shape[4]
        tiles = batch * math.prod(math.ceil(slide.stops / TILE) for slide in self.slides)
        fetches = 1 + 3 * self.is_large
        changes = tiles * (max(8, depth) + max(8, filters)) + depth * filters * fetches
        return self.side**2 * (tiles * depth * filters + 2 * self.side * changes)

    def prepare(self, k: Kernel, w: View) -> View:
        """``(i, j, panel, c, f)``: cut into panels of filters, each of which is read in order."""
        depth, filters = self.shape[2], self.shape[4]
        width = WIDE if filters % WIDE == 0 else filters
        changed = k.shared(self.side, self.side, filters // width, depth, width)
        w = w.reshape(*w.shape[:3], -1, width).transpose(3, 2, 0, 1, 4)
        for span in k.parallel_blocks(depth, 8):
            transform(k, self.basis.filters, w[:, span], changed.transpose(2, 3, 0, 1, 4)[:, span])
        return changed

    def convolve(self, k: Kernel, x: View, w: View, y: View) -> None:
        tiles = self._changed(k, x, self.basis.inputs)
        products = k.scratch(*tiles.shape[:-1], y.shape[-1])
        panels = products.reshape(*tiles.shape[:-1], -1, w.shape[-1])
        contract(k, "nyxijc,ijpcf->ijpnyxf", tiles, w, panels.transpose(3, 4, 5, 0, 1, 2, 6))
        transform(k, self.basis.outputs.T, products, _tiles(y, TILE))

    def start_gradient(self, k: Kernel, dw: View) -> View:
        fill(k, sums := k.scratch(self.side, self.side, dw.shape[2], dw.shape[4]))
        return sums

    def add_gradient(self, k: Kernel, x: View, dy: View, sums: View) -> None:
        tiles = self._changed(k, x, self.basis.inputs), self._changed(k, dy, self.basis.outputs)
        contract(k, "nyxijc,nyxijf->ijcf", *tiles, sums, add=True)

    def end_gradient(self, k: Kernel, sums: View, dw: View) -> None:
        transform(k, self.basis.filters.T, _by_channel(sums), _by_channel(dw[:, :, :, 0]))

    def _changed(self, k: Kernel, images: View, matrix: np.ndarray) -> View:
        tiles = _tiles(images, matrix.shape[1])
        changed = k.scratch(*tiles.shape[:3], self.side, self.side, images.shape[-1])
        transform(k, matrix, tiles, changed)
        return changed


def _tiles(images: View, side: int) -> View:
    """``(n, y, x, side, side, depth)``."""
    return images.windows(2, side, TILE).windows(1, side, TILE).transpose(0, 1, 3, 2, 4, 5)


def _by_channel(w: View) -> View:
    return w.transpose(2, 0, 1, 3)
