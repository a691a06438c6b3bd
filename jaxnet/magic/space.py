"""The candidates that MagicNet tries: a few proven ones, and then random ones."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxnet.errors import DefError, check_choice, check_int, check_number, check_positive
from jaxnet.net.defs import Def
from jaxnet.tables import Encoding
from jaxnet.train.options import DECAYS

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
    l1_decay: float
    l2_decay: float
    batch_size: int
    epochs: int
    text: float = 1.0

    @property
    def hidden(self) -> list[Def]:
        d = {"type": "fc", "num_neurons": self.neurons, "activation": self.activation}
        return [d | {"drop_prob": self.drop_prob} if self.drop_prob else d] * self.depth


USUAL = {"method": "adam", "momentum": 0.9}
FIXED = ("activation", "frequency", "drop_prob", "learning_rate")
SHARES = ("l1_decay", "l2_decay", "epochs")
PROVEN = [
    ("silu", 0.0, 0.1, 0.01, 0.0, 0.1, 0.2),
    ("silu", 4.0, 0.1, 0.03, 0.07, 0.0, 0.45),
    ("silu", 0.1, 0.1, 0.02, 0.07, 0.3, 0.45),
    ("relu", 0.3, 0.1, 0.02, 1.0, 0.01, 0.25),
    ("silu", 1.0, 0.15, 0.02, 0.01, 0.01, 0.45),
    ("silu", 0.0, 0.1, 0.01, 0.1, 0.3, 0.45),
    ("relu", 0.0, 0.0, 0.01, 0.0, 0.0, 0.25),
    ("silu", 2.0, 0.1, 0.02, 0.7, 0.1, 0.25),
    ("silu", 0.3, 0.05, 0.03, 0.1, 0.0, 0.45),
    ("silu", 0.0, 0.0, 0.02, 0.01, 1.0, 0.25),
    ("silu", 0.0, 0.0, 0.02, 0.01, 0.01, 0.45),
    ("relu", 0.3, 0.1, 0.04, 0.3, 0.1, 0.125),
]
"""The first candidates, each of which does well on tables where those before it do not.

A row holds the `FIXED` values, and then the `SHARES` of their highest. All have the largest size.
"""

TEXT_SHARES = (1.0, 0.0, 0.125, 0.0, 1.0)
"""The share of each text's inputs that candidates take, in turn. Others may do better alone."""

STEPS = 3000
"""The most steps that a net takes by default, unless that is under 32 epochs."""

ROWS_FOR_WIDE_NETS = 8000
"""With fewer rows, narrow nets do as well, and twice as many can be tried."""


@dataclass(frozen=True)
class Space:
    """A ``(lowest, highest)`` pair for each number, and the choices for each name."""

    batch_size: tuple[int, int]
    epochs: tuple[int, int]
    neurons: tuple[int, int]
    l1_decay: tuple[float, float]
    l2_decay: tuple[float, float]
    depth: tuple[int, int] = (1, 3)
    activation: tuple[str, ...] = ("silu", "relu", "tanh")
    drop_prob: tuple[float, float] = (0.0, 0.3)
    frequency: tuple[float, float] = (0.0, 6.0)
    method: tuple[str, ...] = METHODS
    learning_rate: tuple[float, float] = (0.005, 0.04)
    momentum: tuple[float, float] = (0.8, 0.95)
    text: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def of(cls, given: Mapping[str, Any], rows: int, encoding: Encoding) -> Self:
        """The defaults for a table of `rows`, changed by what is `given`."""
        batch_size = int(np.clip(1 << (rows // 16).bit_length(), 32, 256))
        epochs = int(np.clip(STEPS * batch_size / (0.8 * rows), 32, 320))
        decay = min(1, 12 * batch_size / rows)  # More rows need less of it.
        ranges: dict[str, Any] = {
            "batch_size": (batch_size, batch_size),
            "epochs": (epochs // 8, epochs),
            "neurons": (32, 64) if rows < ROWS_FOR_WIDE_NETS else (64, 128),
            **dict.fromkeys(DECAYS, (0.001 * decay, 0.3 * decay)),
        }
        if encoding.is_mixed:
            ranges["text"] = (0.0, 1.0)
        elif encoding.texts:  # More layers only overfit text alone.
            ranges["depth"] = (1, 1)
        for name, value in given.items():
            check_choice("search space key", name, [f.name for f in dataclasses.fields(cls)])
            ranges[name] = _checked(name, value)
        return cls(**ranges)

    def candidate(self, index: int, seed: int) -> Candidate:
        """The same for the same `index` and `seed`, whatever came before."""
        rng = np.random.default_rng([seed, index])
        chosen: dict[str, Any] = {"text": TEXT_SHARES[index % len(TEXT_SHARES)]}
        if index < len(PROVEN):
            chosen |= USUAL | dict(zip(FIXED + SHARES, PROVEN[index], strict=True))
            for name in *SHARES, "depth", "neurons":
                chosen[name] = chosen.get(name, 1) * getattr(self, name)[1]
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
        elif name == "text":
            check_number(name, one, 0)
            if one > 1:
                raise DefError(f"text is a share, from 0 to 1, got {one!r}.")
        else:
            check_number(name, one, 0, below=1 if name in ("drop_prob", "momentum") else np.inf)
    if not values or not (is_choice or (len(values) <= 2 and values[0] <= values[-1])):
        raise DefError(f"{name} must be one value, or the lowest and the highest, got {value!r}.")
    return values if is_choice else (values[0], values[-1])


def _draw(name: str, span: Any, rng: np.random.Generator, chosen: Mapping[str, Any]) -> Any:
    if isinstance(span[0], str):  # Each choice is a third as likely as the one before it.
        odds = 3.0 ** -np.arange(len(span))
        return (
            chosen[name] if chosen.get(name) in span else str(rng.choice(span, p=odds / odds.sum()))
        )
    (low, high), share = span, rng.random()
    if name in ("depth", "neurons"):  # Few sizes, as each one compiles when the ensemble predicts.
        sizes = range(low, high + 1) if name == "depth" else np.geomspace(low, high, 3).round()
        value = sizes[int(share**0.5 * len(sizes))]
    elif name == "frequency":  # Mostly low, and now and then 0, which means no waves.
        value = low + round(share**3, 2) * (high - low)
    elif low == 0 or name == "momentum":
        value = low + share * (high - low)
    else:
        value = low * (high / low) ** share
    value = np.clip(chosen.get(name, float(f"{value:.3g}")), low, high)
    return (
        round(float(value))
        if name in ("depth", "neurons", "batch_size", "epochs")
        else float(value)
    )
