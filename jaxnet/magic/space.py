"""What a candidate is, and the ranges that its settings may take."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxnet.errors import DefError, check_choice, check_int, check_number, check_positive
from jaxnet.magic.folds import MANY_ROWS
from jaxnet.tables.examples import Examples

METHODS = ("adam", "nesterov", "windowgrad")
CHOICES = {
    "kind": ("layers", "prototypes"),
    "activation": ("relu", "silu", "tanh", "linear"),
    "curves": ("steps", "waves"),
    "link": ("identity", "log"),
    "method": METHODS,
}
COUNTS = {"depth": 16, "neurons": 4096, "batch_size": 2**20, "epochs": 2**20}
"""The settings that are whole numbers, and the most that each may be."""

SHARES = ("drop_prob", "input_drop", "momentum")

PROTOTYPES = 256
STEPS = 3750, 16_000
"""The longest training has 100 epochs, or enough to bring its steps within these; but 32 to 320."""

WIDE = 50
"""With more inputs, a net overfits sooner, and gets as little as half of that."""


@dataclass(frozen=True)
class Candidate:
    """One net, and how to train it. A net of prototypes has `neurons` of them, in one layer."""

    kind: str
    depth: int
    neurons: int
    activation: str
    drop_prob: float
    input_drop: float
    curves: str
    frequency: float
    link: str
    method: str
    learning_rate: float
    momentum: float
    l1_decay: float
    l2_decay: float
    weight_decay: float
    batch_size: int
    epochs: int
    text: float


@dataclass(frozen=True)
class Space:
    """A ``(lowest, highest)`` pair for each number, and the choices for each name."""

    batch_size: tuple[int, int]
    epochs: tuple[int, int]
    neurons: tuple[int, int]
    l1_decay: tuple[float, float]
    kind: tuple[str, ...] = CHOICES["kind"]
    depth: tuple[int, int] = (1, 3)
    activation: tuple[str, ...] = ("relu", "silu")
    drop_prob: tuple[float, float] = (0.0, 0.5)
    input_drop: tuple[float, float] = (0.0, 0.4)
    curves: tuple[str, ...] = CHOICES["curves"]
    frequency: tuple[float, float] = (0.0, 8.0)
    link: tuple[str, ...] = ("identity",)
    method: tuple[str, ...] = ("adam",)
    learning_rate: tuple[float, float] = (0.005, 0.06)
    momentum: tuple[float, float] = (0.9, 0.9)
    l2_decay: tuple[float, float] = (0.0, 0.0)
    weight_decay: tuple[float, float] = (0.0, 1.0)
    text: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def of(cls, given: Mapping[str, Any], examples: Examples) -> Self:
        """The defaults for a table, changed by what is `given`."""
        rows, encoding, y = examples.data.count, examples.encoding, examples.data.y
        batch_size = int(np.clip(1 << (rows // 16).bit_length(), 32, 256))
        neurons = 128 if rows > MANY_ROWS else 64  # With few rows, narrow nets do as well.
        epochs = np.clip(np.clip(100, *np.multiply(STEPS, batch_size / rows)), 32, 320)
        epochs = int(epochs * np.clip(WIDE / encoding.shape[0], 0.5, 1))
        decay = 2.4 * min(1, 12 * batch_size / rows)  # More rows need less of it.
        ranges: dict[str, Any] = {
            "batch_size": (batch_size, batch_size),
            "epochs": (epochs // 50 or 1, epochs),
            "neurons": (neurons, neurons),
            "l1_decay": (decay / 2000, decay),
        }
        if encoding.is_mixed:
            ranges["text"] = (0.0, 1.0)
        elif encoding.texts:  # More layers only overfit text alone.
            ranges |= {"depth": (1, 1), "kind": ("layers",)}
        if given.keys() & {"depth", "neurons", "activation"}:
            ranges["kind"] = ("layers",)
        are_amounts = examples.task.loss.task == "regression" and y.min() >= 0
        if are_amounts and (y.std(axis=0) > y.mean(axis=0) / 5).any():  # Else exp is near a line.
            ranges["link"] = CHOICES["link"]
        for name, value in given.items():
            check_choice("search space key", name, [f.name for f in dataclasses.fields(cls)])
            ranges[name] = _checked(name, value)
        if "log" in ranges.get("link", ()) and not are_amounts:
            raise DefError("a log link needs values to predict, of which none is negative.")
        return cls(**ranges)

    def largest(self, kind: str) -> Candidate:
        """A candidate of that `kind` whose net can hold any other's."""
        highest: dict[str, Any] = {name: span[-1] for name, span in vars(self).items()}
        return completed(replace(Candidate(**highest), kind=kind))


def completed(one: Candidate) -> Candidate:
    """With the settings that its kind fixes."""
    if one.kind == "prototypes":
        return replace(one, depth=1, neurons=PROTOTYPES, activation="linear")
    return one


def _checked(name: str, value: Any) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    for one in values:
        if name in CHOICES:
            check_choice(name, one, CHOICES[name])
        elif name in COUNTS:
            check_int(name, one, high=COUNTS[name])
        elif name == "learning_rate":
            check_positive(name, one)
        elif name == "text":
            check_number(name, one, 0)
            if one > 1:
                raise DefError(f"text is a share, from 0 to 1, got {one!r}.")
        else:
            check_number(name, one, 0, below=1 if name in SHARES else np.inf)
    if not values or not (name in CHOICES or (len(values) <= 2 and values[0] <= values[-1])):
        raise DefError(f"{name} must be one value, or the lowest and the highest, got {value!r}.")
    return values if name in CHOICES else (values[0], values[-1])
