"""Several models that predict as one."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from jaxnet.errors import DefError
from jaxnet.labels import Label
from jaxnet.layers import Loss
from jaxnet.model import Model
from jaxnet.predictor import Predictor, Saved
from jaxnet.summary import Table


class Ensemble(Predictor):
    """The mean of its members' outputs, weighted by `shares` if they are given.

    The members must take the same inputs and share a task.
    """

    kind = "ensemble"

    def __init__(self, members: Sequence[Model], shares: Sequence[float] | None = None) -> None:
        self._members = tuple(members)
        if not self.members:
            raise DefError("an ensemble needs at least one model.")
        self.shares = tuple(map(float, [1] * len(self.members) if shares is None else shares))
        if len(self.shares) != len(self.members) or not all(0 < s < np.inf for s in self.shares):
            raise DefError(f"shares must be one positive number for each member, got {shares}.")
        first, *rest = map(_interface, self.members)
        for i, interface in enumerate(rest, start=1):
            for what in (what for what in first if interface[what] != first[what]):
                raise DefError(f"member {i} has {what} {interface[what]}, but 0 has {first[what]}.")

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)} models>"

    @property
    def loss_layer(self) -> Loss:
        return self.members[0].loss_layer

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.members[0].classes

    @property
    def members(self) -> tuple[Model, ...]:
        return self._members

    def summary(self) -> Table:
        """A table of the first member's layers."""
        return self.members[0].summary().followed_by(f"The first of {len(self.members)} nets.")

    def with_pixel_scaling(self, scale: float, offset: float = 0.0) -> Self:
        """An ensemble that reads uint8 inputs as ``x * scale + offset``."""
        return type(self)(
            [member.with_pixel_scaling(scale, offset) for member in self.members], self.shares
        )

    def check_inputs(self, x: Any) -> np.ndarray:
        return self.members[0].check_inputs(x)

    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        pairs = zip(self.shares, self.members, strict=True)
        return np.asarray(sum(share * m.block_outputs(x) for share, m in pairs) / sum(self.shares))

    def block_logits(self, x: np.ndarray) -> np.ndarray:
        return self.loss_layer.logits_of(self.block_outputs(x))

    def to_saved(self) -> Saved:
        saved = [member.to_saved() for member in self.members]
        arrays = {f"{i}/{path}": a for i, (_, own) in enumerate(saved) for path, a in own.items()}
        return {"members": [description for description, _ in saved], "shares": self.shares}, arrays

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        own: list[dict[str, Any]] = [{} for _ in description["members"]]
        for path, array in arrays.items():
            index, name = path.split("/", 1)
            own[int(index)][name] = array
        return cls(list(map(Model.from_saved, description["members"], own)), description["shares"])


def _interface(model: Model) -> dict[str, Any]:
    steps = model.preprocessing
    return {
        "input shape": model.net.in_shape,
        "loss": model.loss_layer,
        "columns": steps.columns,
        "pixel scaling": steps.pixels,
        "image size": steps.size,
        "classes": steps.classes,
    }
