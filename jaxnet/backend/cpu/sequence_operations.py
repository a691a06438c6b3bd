"""The operations of recurrent nets and transformers."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import lax

from jaxnet import layers
from jaxnet.backend.cpu.codegen import Kernel, View
from jaxnet.backend.cpu.kernels import attention, recurrence, rowwise
from jaxnet.backend.cpu.operations import floats
from jaxnet.backend.cpu.primitive import Operation, Types, Views
from jaxnet.layers import Arrays


@dataclass(frozen=True)
class Recurring(Operation):
    """The steps of a gru or an lstm."""

    steps: layers.Recurrence

    def plain(self, inputs: Arrays) -> Arrays:
        y, *kept = self.steps.results(inputs, inputs["x"])
        return {"y": y, "kept": lax.stop_gradient(jnp.stack(kept, axis=2))}

    def types(self, inputs: Types) -> Types:
        (batch, length, _), size = inputs["x"].shape, inputs["u"].shape[0]
        kept = floats(batch, length, self.steps.gates + 1, size)
        return {"y": floats(batch, length, size), "kept": kept}

    @property
    def _cell(self) -> recurrence.Cell:
        return recurrence.Gru if isinstance(self.steps, layers.GruSteps) else recurrence.Lstm

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        recurrence.recur(k, self._cell, inputs | outputs)

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        recurrence.gradients(k, self._cell, saved, dy, grads)


@dataclass(frozen=True)
class Attending(Operation):
    layer: layers.Attend

    def plain(self, inputs: Arrays) -> Arrays:
        return {"y": self.layer.apply(inputs, inputs["x"])}

    def types(self, inputs: Types) -> Types:
        batch, length, width = inputs["x"].shape
        return {"y": floats(batch, length, width // 3)}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        attention.attend(k, self.layer, inputs["x"], inputs["lengths"], outputs["y"])

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        attention.gradient(k, self.layer, saved["x"], saved["lengths"], dy, grads["x"])


@dataclass(frozen=True)
class Standardizing(Operation):
    """Layernorm."""

    layer: layers.LayerNorm

    def plain(self, inputs: Arrays) -> Arrays:
        return {"y": self.layer.apply(inputs, inputs["x"])}

    def types(self, inputs: Types) -> Types:
        return {"y": inputs["x"]}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        x, y = inputs["x"].rows, outputs["y"].rows
        rowwise.layernorm(k, x, inputs["scale"], inputs["b"], self.layer.eps, y)

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        grads = grads | {"x": grads["x"].rows} if "x" in grads else grads
        x, scale = saved["x"].rows, saved["scale"]
        rowwise.layernorm_gradients(k, x, scale, self.layer.eps, dy.rows, grads)


@dataclass(frozen=True)
class Gating(Operation):
    """Gelu."""

    layer: layers.Gelu

    def plain(self, inputs: Arrays) -> Arrays:
        return {"y": self.layer.apply({}, inputs["x"])}

    def types(self, inputs: Types) -> Types:
        return {"y": inputs["x"]}

    def forward(self, k: Kernel, inputs: Views, outputs: Views) -> None:
        rowwise.gelu(k, inputs["x"].reshape(-1), outputs["y"].reshape(-1))

    def backward(self, k: Kernel, saved: Views, dy: View, grads: Views) -> None:
        rowwise.gelu_gradient(k, *(view.reshape(-1) for view in (saved["x"], dy, grads["x"])))
