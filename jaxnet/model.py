"""A net with its weights, its running state and its preprocessing."""

import dataclasses
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxnet import surgery
from jaxnet.blocks import block_rows, bucket, compiled, float_type, on_padded, slices
from jaxnet.defs import unparse
from jaxnet.errors import DataError, DefError, check_number, check_positive, check_seed
from jaxnet.forward import Params, State
from jaxnet.labels import Label
from jaxnet.layers import REGISTRY, Loss
from jaxnet.net import Net
from jaxnet.predictor import Predictor, Saved
from jaxnet.preprocessing import Pixels, Preprocessing
from jaxnet.summary import Table

_apply = compiled(lambda net, params, state, x: net.apply(params, x, state=state))
_logits = compiled(lambda net, params, state, x: net.logits(params, x, state=state))


class Model(Predictor):
    """Everything needed to predict. It keeps its own copy of the arrays that it is given.

    `history` holds the figures of the `fit` that made it, if one did.
    """

    kind = "model"

    def __init__(
        self,
        net: Net,
        params: Mapping[str, Any],
        state: Mapping[str, Any] | None = None,
        preprocessing: Preprocessing | None = None,
        history: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(net, Net):
            raise DefError(f"net must be a Net, got {type(net).__name__}. Use jaxnet.Net(defs).")
        net.check_arrays(params, state)
        self.net, self._batch_limit = net, batch_limit(net)
        self.params: Params = _private_copy("params", params)
        self.state: State = _private_copy("state", state or {})
        self.preprocessing = preprocessing or Preprocessing()
        self.history = {name: list(map(float, values)) for name, values in (history or {}).items()}

    def __repr__(self) -> str:
        net, loss = self.net, self.loss_layer.type
        return f"<Model: {net.in_shape} to {loss} {net.out_shape}, {net.num_params:,} params>"

    @property
    def loss_layer(self) -> Loss:
        return self.net.loss_layer

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.preprocessing.classes

    @property
    def members(self) -> tuple["Model", ...]:
        return (self,)

    def summary(self) -> Table:
        """A table of the net's layers."""
        return self.net.summary()

    def with_pixel_scaling(self, scale: float, offset: float = 0.0) -> Self:
        """A model that reads uint8 inputs as ``x * scale + offset``."""
        check_positive("scale", scale)
        check_number("offset", offset)
        steps = dataclasses.replace(self.preprocessing, pixels=Pixels(float(scale), float(offset)))
        return type(self)(self.net, self.params, self.state, steps)

    def freeze(self, *names: str) -> Self:
        """A model in which training leaves the named layers alone; all, if none is named."""
        net = surgery.with_frozen(self.net, names, True)
        return type(self)(net, self.params, self.state, self.preprocessing)

    def unfreeze(self, *names: str) -> Self:
        """A model in which the named layers train again; all, if none is named."""
        net = surgery.with_frozen(self.net, names, False)
        return type(self)(net, self.params, self.state, self.preprocessing)

    def with_head(
        self, defs: Sequence[Mapping[str, Any]], *, after: str | None = None, seed: int = 0
    ) -> Self:
        """A model that ends in `defs`, with random weights, and is otherwise the same.

        They follow the layer named `after`; by default they replace the loss and its fc layer.
        """
        check_seed(seed)
        net, kept = surgery.with_head(self.net, defs, after)
        params, state = (
            fresh | {name: old[name] for name in kept & old.keys()}
            for fresh, old in (
                (net.init(jax.random.key(seed)), self.params),
                (net.init_state(), self.state),
            )
        )
        steps = dataclasses.replace(self.preprocessing, y=None, classes=None)
        return type(self)(net, params, state, steps)

    def check_inputs(self, x: Any) -> np.ndarray:
        return self.preprocessing.check(x, self.net.in_shape)

    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        return self.preprocessing.outputs(self._run(_apply, x))

    def block_logits(self, x: np.ndarray) -> np.ndarray:
        return self.preprocessing.outputs(self._run(_logits, x))

    def _run(self, method: Callable[..., Array], x: np.ndarray) -> np.ndarray:
        def batch(x: np.ndarray) -> Array:
            return method(self.net, self.params, self.state, self.preprocessing.inputs(x))

        size = min(bucket(len(x)), self._batch_limit)
        if len(x) <= size:
            return on_padded(batch, size, x)
        return np.concatenate([on_padded(batch, size, x[rows]) for rows in slices(len(x), size)])

    def to_saved(self) -> Saved:
        description, standards = self.preprocessing.to_saved()
        groups: dict[str, Any] = {"params": self.params, "state": self.state, "standard": standards}
        groups["history"] = {"epochs": self.history}
        arrays = {
            f"{group}/{layer}/{name}": array
            for group, tree in groups.items()
            for layer, own in tree.items()
            for name, array in own.items()
        }
        return {"defs": unparse(self.net.nodes, defaults=True), **description}, arrays

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        if unknown := [d["type"] for d in description["defs"] if d["type"] not in REGISTRY]:
            raise DefError(
                f"it uses the layer type {unknown[0]!r}, which is not registered. Import the "
                "module that defines that class, and then load again."
            )
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, array in arrays.items():
            group, layer, name = path.split("/", 2)
            groups[group].setdefault(layer, {})[name] = array
        steps = Preprocessing.from_saved(description, groups["standard"])
        return cls(
            Net(description["defs"]),
            groups["params"],
            groups["state"],
            steps,
            groups["history"].get("epochs"),
        )


@functools.lru_cache(maxsize=256)
def batch_limit(net: Net) -> int:
    """How many rows to predict at a time."""
    return block_rows(max(math.prod(node.out_shape) for node in net.nodes))


def _private_copy(group: str, tree: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Array]]:
    """Finite copies on the device, safe from the caller's later writes and donations."""
    copies: dict[str, dict[str, np.ndarray]] = {layer: {} for layer in tree}
    for layer, own in tree.items():
        for name, given in own.items():
            keeps_type = group == "state" and np.asarray(given).dtype.kind != "f"
            with np.errstate(over="ignore"):
                copies[layer][name] = array = np.array(given, None if keeps_type else float_type())
            if not np.isfinite(array).all():
                raise DataError(f"{group}[{layer!r}][{name!r}] is not finite in {array.dtype}.")
    on_device: dict[str, dict[str, Array]] = jax.device_put(copies)
    return on_device
