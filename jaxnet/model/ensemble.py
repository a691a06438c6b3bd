"""Several nets that predict as one model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.backend import Compiled, exact
from jaxnet.data import Inputs, Scaling, Task
from jaxnet.errors import DefError
from jaxnet.model import running, saving
from jaxnet.model.model import Model
from jaxnet.net import Net, Params, State, Table
from jaxnet.storage import Saved

FEW_ROWS = 256
"""For so many of a table's rows, a call to each member would take longer than its arithmetic."""


@Compiled
def _stacked_outputs(net: Net, scale: Scaling, params: Params, state: State, x: Array) -> Array:
    """``(rows, members, n)``, from `params` and `state` with a first axis for the members."""
    with exact():
        each = jax.lax.map(lambda own: net.apply(own[0], scale(x), state=own[1]), (params, state))
    return jnp.swapaxes(each, 0, 1)


class SeveralNets(DefError, AttributeError):
    """An ensemble was asked for what only a single net has."""


class Ensemble(Model):
    """A `Model` whose outputs are the mean of its members', weighted by `shares` if given.

    The members must take the same inputs and share a task. Each may have its own standardization.
    """

    kind = "ensemble"

    def __init__(self, members: Sequence[Model], shares: Sequence[float] | None = None) -> None:
        self._members = tuple(members)
        if not self.members:
            raise DefError("an ensemble needs at least one model.")
        self.shares = tuple(map(float, [1] * len(self.members) if shares is None else shares))
        if len(self.shares) != len(self.members) or not all(0 < s < np.inf for s in self.shares):
            raise DefError(f"shares must be one positive number for each member, got {shares}.")
        leader = self.members[0]
        self.inputs, self.task, self.history = leader.inputs, leader.task, {}
        first = _interface(leader)
        for i, member in enumerate(self.members):
            if (member.inputs, member.task) != (self.inputs, self.task):
                for what, own in _interface(member).items():
                    if own != first.get(what):
                        raise DefError(f"member {i} has {what} {own}, but 0 has {first.get(what)}.")

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)} models>"

    def __getattr__(self, name: str) -> Any:
        if name not in ("net", "params", "state"):
            return object.__getattribute__(self, name)
        if len(self.members) > 1:
            raise SeveralNets(f"this needs a single net, not {self!r}. Take one of its members.")
        return getattr(self.members[0], name)

    @property
    def members(self) -> tuple[Model, ...]:
        return self._members

    def summary(self) -> Table:
        note = f"The first of {len(self.members)} nets."
        return self.inputs.summary() or self.members[0].summary().followed_by(note)

    def with_pixel_scaling(self, scale: float, offset: float = 0.0) -> Self:
        members = [member.with_pixel_scaling(scale, offset) for member in self.members]
        return type(self)(members, self.shares)

    def with_task(self, task: Task) -> Self:
        return type(self)([member.with_task(task) for member in self.members], self.shares)

    def apply(self, x: Any) -> Array:
        return jnp.asarray(self.mixed(member.apply(x) for member in self.members))

    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        is_brief = self.inputs.kind == "table" and len(x) <= FEW_ROWS
        each = self._by_stack(x) if is_brief else (m.block_outputs(x) for m in self.members)
        return np.asarray(self.mixed(each))

    def _by_stack(self, x: np.ndarray) -> list[np.ndarray]:
        """Each member's `block_outputs`, with one call for all that have the same net."""
        found: dict[Model, np.ndarray] = {}
        for members, params, state in self._stacks:
            outputs = running.run(_stacked_outputs, members[0].net, self.inputs, params, state, x)
            found.update(zip(members, outputs.swapaxes(0, 1), strict=True))
        return [member.task.restore(found[member]) for member in self.members]

    @functools.cached_property
    def _stacks(self) -> list[tuple[list[Model], Params, State]]:
        groups: dict[Net, list[Model]] = {}
        for member in self.members:
            groups.setdefault(member.net, []).append(member)
        return [(members, *_stacked(members)) for members in groups.values()]

    def block_logits(self, x: np.ndarray) -> np.ndarray:
        return self.task.loss.logits_of(self.block_outputs(x))

    def to_saved(self, with_inputs: bool = True) -> Saved:
        """Without the inputs, `from_saved` must be given them."""
        descriptions, arrays = zip(*(member.to_saved() for member in self.members), strict=True)
        numbered = {}
        for i, member in enumerate(self.members):
            shared = ["standard/y/held_out/"] if i else []  # The first member's task decides.
            if (i or not with_inputs) and member.inputs is self.inputs:
                del descriptions[i]["inputs"]
                shared.append("standard/x/")
            own = arrays[i].items()
            numbered[str(i)] = {key: a for key, a in own if not key.startswith(tuple(shared))}
        return {"members": descriptions, "shares": self.shares}, saving.flattened(numbered)

    @classmethod
    def from_saved(
        cls, description: Mapping[str, Any], arrays: Mapping[str, Any], inputs: Inputs | None = None
    ) -> Self:
        members: list[Model] = []
        for i, own in enumerate(description["members"]):
            shared = None if "inputs" in own else inputs or members[0].inputs
            members.append(Model.from_saved(own, saving.under(arrays, str(i)), shared))
        return cls(members, description["shares"])


def _stacked(members: Sequence[Model]) -> tuple[Params, State]:
    trees = ((member.params, member.state) for member in members)
    params, state = jax.device_put(jax.tree.map(lambda *arrays: np.stack(arrays), *trees))
    return params, state


def _interface(model: Model) -> dict[str, Any]:
    facts = {"loss": model.task.loss} | model.inputs.to_saved()[0] | model.task.to_saved()[0]
    return facts | dict.fromkeys(["codes", "crops_files", "target"])
