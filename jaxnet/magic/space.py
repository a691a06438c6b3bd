"""The candidates that MagicNet tries: a few proven ones, and then random ones."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxnet.defs import Def
from jaxnet.errors import DefError, check_choice, check_int, check_number, check_positive

ACTIVATIONS = ("silu", "relu", "tanh", "linear")
METHODS = ("adam", "nesterov", "windowgrad")
RATE_FACTORS = {"adam": 1.0, "nesterov": 10.0, "windowgrad": 0.5}
"""A learning rate is drawn for adam. These make the other methods move about as fast."""


@dataclass(frozen=True)
class Candidate:
    """One net, and how to train it."""

    depth: int
    neurons: int
    activation: str
    drop_prob: float
    frequency: float
    method: str
    learning_rate: float
    momentum: float
    l2_decay: float
    batch_size: int
    epochs: int

    @property
    def hidden(self) -> list[Def]:
        d = {"type": "fc", "num_neurons": self.neurons, "activation": self.activation}
        return [d | {"drop_prob": self.drop_prob} if self.drop_prob else d] * self.depth


PROVEN: list[dict[str, Any]] = [
    {"frequency": 0.1, "drop_prob": 0.0, "l2_decay": 1e-3, "epochs": 16},
    {"frequency": 1.0, "drop_prob": 0.05, "l2_decay": 1e-3},
    {"frequency": 0.1, "drop_prob": 0.1, "l2_decay": 1e-3},
]
"""The first candidates, as changes to `USUAL`."""

USUAL = {
    "depth": 3,
    "neurons": 128,
    "activation": "silu",
    "method": "adam",
    "learning_rate": 0.01,
    "momentum": 0.9,
    "epochs": 64,
}


@dataclass(frozen=True)
class Space:
    """A ``(lowest, highest)`` pair for each number, and the choices for each name."""

    batch_size: tuple[int, int]
    depth: tuple[int, int] = (1, 3)
    neurons: tuple[int, int] = (64, 128)
    activation: tuple[str, ...] = ("silu", "relu", "tanh")
    drop_prob: tuple[float, float] = (0.0, 0.4)
    frequency: tuple[float, float] = (0.02, 4.0)
    method: tuple[str, ...] = METHODS
    learning_rate: tuple[float, float] = (0.002, 0.02)
    momentum: tuple[float, float] = (0.8, 0.95)
    l2_decay: tuple[float, float] = (1e-4, 0.3)
    epochs: tuple[int, int] = (16, 128)

    @classmethod
    def of(cls, given: Mapping[str, Any], rows: int) -> Self:
        """The defaults for a table of `rows`, changed by what is `given`."""
        batch_size = int(np.clip(1 << (rows // 48).bit_length(), 32, 256))
        ranges: dict[str, Any] = {"batch_size": (batch_size, batch_size)}
        for name, value in given.items():
            check_choice("search space key", name, [f.name for f in dataclasses.fields(cls)])
            ranges[name] = _checked(name, value)
        return cls(**ranges)

    def candidate(self, index: int, seed: int) -> Candidate:
        """The same for the same `index` and `seed`, whatever came before."""
        rng = np.random.default_rng([seed, index])
        chosen = USUAL | PROVEN[index] if index < len(PROVEN) else {}
        values = {name: _draw(name, span, rng, chosen) for name, span in vars(self).items()}
        if self.learning_rate == Space.learning_rate:
            values["learning_rate"] *= RATE_FACTORS[values["method"]]
        return Candidate(**values)


def _checked(name: str, value: Any) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    is_choice = name in ("activation", "method")
    for one in values:
        if is_choice:
            check_choice(name, one, ACTIVATIONS if name == "activation" else METHODS)
        elif name in ("depth", "neurons", "batch_size", "epochs"):
            check_int(name, one, high={"depth": 16, "neurons": 4096}.get(name, 2**20))
        elif name == "learning_rate":
            check_positive(name, one)
        else:
            check_number(name, one, 0, below=1 if name in ("drop_prob", "momentum") else np.inf)
    if not values or not (is_choice or (len(values) <= 2 and values[0] <= values[-1])):
        raise DefError(f"{name} must be one value, or the lowest and the highest, got {value!r}.")
    return values if is_choice else (values[0], values[-1])


def _draw(name: str, span: Any, rng: np.random.Generator, chosen: Mapping[str, Any]) -> Any:
    if isinstance(span[0], str):  # Each choice is a third as likely as the one before it.
        odds = 3.0 ** -np.arange(len(span))
        return chosen[name] if chosen.get(name) in span else str(rng.choice(span, p=odds / odds.sum()))
    (low, high), share = span, rng.random()
    if name in ("depth", "neurons"):  # Few sizes, as each one compiles when the ensemble predicts.
        sizes = range(low, high + 1) if name == "depth" else np.geomspace(low, high, 3).round()
        value = sizes[int(share**0.5 * len(sizes))]
    elif low == 0 or name == "momentum":
        value = low + share * (high - low)
    else:
        value = low * (high / low) ** share
    value = np.clip(chosen.get(name, float(f"{value:.3g}")), low, high)
    return round(float(value)) if name in ("depth", "neurons", "batch_size", "epochs") else float(value)
