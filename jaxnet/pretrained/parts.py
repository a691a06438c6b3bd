"""Puts a model together, a layer at a time, from weights that have PyTorch's names and axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet.data import Inputs, Numbers, Standard
from jaxnet.data.numbers import Pixels
from jaxnet.errors import DefError
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.net.defs import Def

UNUSED = ("num_batches_tracked", "position_ids", "mask_token", "pooler.")
"""Parts of the names of published arrays that have no part in a net's outputs."""


class Parts:
    """The defs and arrays so far. Each method adds a layer, named after its published weights."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = dict(weights)
        self.defs: list[Def] = []
        self.params: dict[str, dict[str, np.ndarray]] = {}
        self.state: dict[str, dict[str, np.ndarray]] = {}

    @property
    def last(self) -> str:
        return str(self.defs[-1]["name"])

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.weights

    def take(self, key: str) -> np.ndarray:
        if key not in self.weights:
            raise DefError(f"its weights lack {key!r}.")
        return self.weights.pop(key).astype(np.float32, copy=False)

    def add(self, kind: str, name: str, params: Any = None, **fields: Any) -> str:
        self.defs.append({"type": kind, "name": name, **fields})
        if params:
            self.params[name] = params
        return name

    def dense_params(self, name: str) -> dict[str, np.ndarray]:
        """Of a linear layer, or of a 1x1 convolution that does the work of one."""
        w = self.take(f"{name}.weight")
        return {"w": w.reshape(len(w), -1).T, "b": self.take(f"{name}.bias")}

    def dense(self, name: str, **fields: Any) -> str:
        params = self.dense_params(name)
        return self.add("fc", name, params, num_neurons=len(params["b"]), **fields)

    def conv(self, name: str, is_depthwise: bool = False, **fields: Any) -> str:
        params = {"w": self.take(f"{name}.weight").transpose(2, 3, 1, 0)}
        if has_bias := f"{name}.bias" in self.weights:
            params["b"] = self.take(f"{name}.bias")
        side, _, _, filters = params["w"].shape
        fields = {"pad": side // 2, "groups": filters if is_depthwise else 1} | fields
        return self.add("conv", name, params, sx=side, filters=filters, bias=has_bias, **fields)

    def norm(self, kind: str, name: str, **fields: Any) -> str:
        params = {"scale": self.take(f"{name}.weight"), "b": self.take(f"{name}.bias")}
        if kind == "batchnorm":
            self.state[name] = {key: self.take(f"{name}.running_{key}") for key in ("mean", "var")}
        return self.add(kind, name, params, **fields)

    def sum(self, name: str, other: str, kind: str = "linear") -> str:
        """Adds an earlier layer's output to the last one's."""
        return self.add(kind, name, inputs=[other, self.last], merge="sum")

    def model(self, inputs: Inputs, loss: str = "regression") -> Model:
        """Weights that are left over would mean that this is not the published net."""
        if left := [key for key in self.weights if not any(part in key for part in UNUSED)]:
            raise DefError(f"it has weights that its architecture does not, such as {left[0]!r}.")
        net = Net([*self.defs, {"type": loss, "fc": False}])
        return Model(net, self.params, self.state, inputs=inputs)


def pictures(side: int, share: float, mean: Sequence[float], std: Sequence[float]) -> Numbers:
    """Inputs that take the middle `share` of a picture's shorter side, at `side` pixels."""
    standard, whole = Standard(np.array(mean), np.array(std)), int(side / share)
    size = (whole, whole) if whole > side else None
    return Numbers((side, side, 3), None, Pixels(), standard, size, crops_files=True)
