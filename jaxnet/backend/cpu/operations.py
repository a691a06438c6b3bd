"""The layers that have kernels: what each means, in plain layers, and which kernels compute it."""

from collections.abc import Iterator
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct, lax

from jaxnet import layers
from jaxnet.backend.cpu.codegen import Kernel, View
from jaxnet.backend.cpu.kernels import batchnorm, convolution, dense, pooling, sparse
from jaxnet.backend.cpu.kernels.ending import BLOCK, Ending
from jaxnet.backend.cpu.primitive import Operation, Types, Views
from jaxnet.layers import Arrays, Slide, Slides, as_images, volume


def floats(*shape: int) -> ShapeDtypeStruct:
    return ShapeDtypeStruct(shape, np.float32)


def _ended(outputs: Arrays, relu: bool) -> Arrays:
    return outputs | {"y": layers.Relu().apply({}, outputs["y"])} if relu else outputs


@dataclass(frozen=True)
class Pooling(Operation):
    """Of images, ``(batch, sy, sx, depth)``."""

    pool: layers.Pool

    def plain(self, inputs: Arrays) -> Arrays:
        x = inputs["x"]
        down, across = self.pool.slides(x.shape[1:])
        columns = across.taps(down.pad(across.pad(x, 2, -jnp.inf), 1, -jnp.inf), 2)
        places = jnp.stack([tap for column in columns for tap in down.taps(column, 1)])
        return {"y": as_images(self.pool.apply({}, x)), "winners": lax.argmax(places, 0, np.int32)}

    def types(self, inputs: Types) -> Types:
        batch, *image = inputs["x"].shape
        shape = batch, *volume(self.pool.out_shape(tuple(image)))
        return {"y": floats(*shape), "winners": ShapeDtypeStruct(shape, np.int32)}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        x, y, winners = inputs["x"], outputs["y"], outputs.get("winners")
        slides = self.pool.slides(x.shape[1:])
        bands = min(y.shape[1], 1 + x[0].layout.size // BLOCK)
        for n, band in k.parallel(len(x), bands):
            rows = k.share(band, bands, y.shape[1])
            pooling.pool_rows(k, x[n], 0, rows, slides, Ending(), y[n], winners and winners[n])

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        slides = self.pool.slides(saved["x"].shape[1:])
        for (n,) in k.parallel(len(dy)):
            pooling.spread(k, dy[n], saved["winners"][n], slides, grads["x"][n])


@dataclass(frozen=True)
class Grouping(Operation):
    """Maxout on ``(groups, group_size)``: a pool over a row of pixels, with a channel for each."""

    def plain(self, inputs: Arrays) -> Arrays:
        x = inputs["x"]
        y = layers.Maxout(x.shape[1]).apply({}, x)[:, 0]
        return {"y": y, "winners": lax.argmax(x, 1, np.int32)}

    def types(self, inputs: Types) -> Types:
        count = inputs["x"].shape[0]
        return {"y": floats(count), "winners": ShapeDtypeStruct((count,), np.int32)}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        for slides, part in self._parts(k, inputs | outputs):
            x, y, winners = part["x"], part["y"], part.get("winners")
            pooling.pool_rows(k, x, 0, [0], slides, Ending(), y, winners)

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        for slides, part in self._parts(k, saved | grads | {"y": dy}):
            pooling.spread(k, part["y"], part["winners"], slides, part["x"])

    def _parts(self, k: Kernel, arrays: Views) -> Iterator[tuple[Slides, Views]]:
        count, size = arrays["x"].shape
        images = {name: a.reshape(1, count, -1).transpose(0, 2, 1) for name, a in arrays.items()}
        slides = Slide(1, 1), Slide(size, size, size)
        for span in k.parallel_blocks(count, BLOCK):
            yield slides, {name: image[..., span] for name, image in images.items()}


@dataclass(frozen=True)
class Convolution(Operation):
    """Of images, and then any pool and relu."""

    conv: layers.Conv
    pool: layers.Pool | None
    relu: bool

    def plain(self, inputs: Arrays) -> Arrays:
        y = as_images(self.conv.apply(inputs, inputs["x"]))
        return _ended(Pooling(self.pool).plain({"x": y}) if self.pool else {"y": y}, self.relu)

    def types(self, inputs: Types) -> Types:
        batch, *image = inputs["x"].shape
        y = floats(batch, *volume(self.conv.out_shape(tuple(image))))
        return Pooling(self.pool).types({"x": y}) if self.pool else {"y": y}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        x, w, ending = inputs["x"], self._grouped(inputs["w"]), Ending(inputs.get("b"), self.relu)
        slides, pool = self._slides(x)
        convolution.convolve(k, x, w, slides, pool, ending, outputs["y"], outputs.get("winners"))

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        x, y, w, ending = saved["x"], saved["y"], self._grouped(saved["w"]), Ending(None, self.relu)
        slides, pool = self._slides(x)
        if self.pool is None:
            dz = ending.undo_all(k, y, dy, grads.get("b"))
        elif "w" in grads and sparse.pays(len(x), slides, pool, w.shape):
            sparse.gradients(k, saved, dy, slides, pool, ending, grads)
            return
        else:
            dz = pooling.unpool(k, y, dy, saved["winners"], pool, ending, grads.get("b"))
        if "w" in grads:
            convolution.filter_gradient(k, x, dz, slides, self._grouped(grads["w"]))
        if "x" in grads:
            convolution.input_gradient(k, dz, w, slides, grads["x"])

    def _grouped(self, w: View) -> View:
        return w.reshape(*w.shape[:3], self.conv.groups, -1)

    def _slides(self, x: View) -> tuple[Slides, Slides]:
        """Those of the convolution, and of the pool."""
        slides = self.conv.slides(x.shape[1:])
        size = slides[0].stops, slides[1].stops
        return slides, self.pool.slides((*size, 1)) if self.pool else pooling.unpooled(*size)


@dataclass(frozen=True)
class Product(Operation):
    """A dense layer on the last axis, and then any relu."""

    dense: layers.Dense
    relu: bool

    def plain(self, inputs: Arrays) -> Arrays:
        return _ended({"y": layers.Dense.apply(self.dense, inputs, inputs["x"])}, self.relu)

    def types(self, inputs: Types) -> Types:
        return {"y": floats(*inputs["x"].shape[:-1], self.dense.num_neurons)}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        ending = Ending(inputs.get("b"), self.relu)
        dense.product(k, inputs["x"].rows, inputs["w"], outputs["y"].rows, ending)

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        dz = Ending(None, self.relu).undo_all(k, saved["y"], dy, grads.get("b")).rows
        if "w" in grads:
            dense.weight_gradient(k, saved["x"].rows, dz, grads["w"])
        if "x" in grads:
            dense.product(k, dz, saved["w"].transpose(), grads["x"].rows)


@dataclass(frozen=True)
class Normalization(Operation):
    """Batchnorm while training, on ``(batch, positions, depth)``, and then any relu."""

    norm: layers.BatchNorm
    relu: bool

    def plain(self, inputs: Arrays) -> Arrays:
        return _ended(self.norm.by_batch(inputs), self.relu)

    def types(self, inputs: Types) -> Types:
        return {"y": inputs["x"], "mean": inputs["b"], "var": inputs["b"]}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        batchnorm.normalize(k, inputs | outputs, self.norm.eps, Ending(inputs["b"], self.relu))

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        batchnorm.gradients(k, saved, dy, self.norm.eps, Ending(None, self.relu), grads)
