"""Which candidates to try: a few proven ones, and then changed copies of those that help."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxnet.magic.space import CHOICES, COUNTS, Candidate, Space, completed
from jaxnet.tables.examples import Examples

FIELDS = "kind activation curves frequency drop_prob input_drop weight_decay learning_rate"
SHARES = "l1_decay", "epochs"
PROVEN = [
    ("layers", "relu", "steps", 2.0, 0.1, 0.0, 0.1, 0.02, 0.04, 0.15),
    ("layers", "silu", "waves", 1.0, 0.1, 0.0, 0.3, 0.02, 0.001, 0.3),
    ("layers", "silu", "steps", 0.5, 0.3, 0.2, 0.1, 0.01, 0.025, 0.12),
    ("prototypes", "", "waves", 1.0, 0.3, 0.0, 0.0, 0.03, 0.012, 0.33),
    ("layers", "relu", "waves", 4.0, 0.1, 0.0, 0.3, 0.02, 0.01, 0.3),
    ("layers", "silu", "waves", 0.05, 0.1, 0.0, 0.3, 0.02, 0.004, 0.25),
    ("layers", "relu", "steps", 2.0, 0.1, 0.02, 0.1, 0.02, 0.25, 0.15),
    ("layers", "relu", "steps", 2.0, 0.05, 0.0, 0.3, 0.02, 0.004, 0.35),
    ("layers", "silu", "steps", 0.5, 0.1, 0.02, 0.1, 0.02, 0.09, 0.12),
    ("prototypes", "", "steps", 2.0, 0.3, 0.02, 0.0, 0.03, 0.05, 0.2),
    ("layers", "silu", "steps", 2.0, 0.1, 0.02, 0.1, 0.02, 0.012, 0.04),
    ("layers", "relu", "steps", 4.0, 0.05, 0.0, 0.1, 0.02, 0.1, 0.15),
    ("layers", "silu", "waves", 0.5, 0.1, 0.1, 0.3, 0.02, 0.03, 0.2),
]
"""The first candidates, each of which does well on tables where those before it do not.

A row holds the `FIELDS`, and then the `SHARES` of their highest. All have the largest size.
"""

SPREAD = ("layers", "silu", "steps", 0.5, 0.1, 0.0, 0.1, 0.02, 0.05, 0.06)
"""Likewise, the net that learns where errors are large. They are noisy, so it is a simple one."""

TEXT_SHARES = (1.0, 0.0, 0.125, 0.0, 1.0)
"""The share of each text's inputs that candidates take, in turn. Others may do better alone."""

LINKS = ("identity", "identity", "log", "log", "log")

RATE_FACTORS = {"adam": 1.0, "nesterov": 10.0, "windowgrad": 0.5}
"""The default learning rates are adam's. These make the other methods move about as fast."""

NUDGES = {"l1_decay": 0.7, "l2_decay": 0.7, "momentum": 0.02, "learning_rate": 0.3}
"""The deviation of the logarithm of the factor that changes a number, where it is not a half."""

REDRAWN = 0.1
"""The chance that a setting is drawn afresh from its whole range."""


def proven(space: Space, index: int, rng: np.random.Generator) -> Candidate:
    """Settings that the `space` rules out are drawn from it."""
    own = {"text": TEXT_SHARES[index % len(TEXT_SHARES)], "link": LINKS[index % len(LINKS)]}
    return _within(space, _settings(space, PROVEN[index]) | own, rng)


def for_errors(space: Space, examples: Examples, rng: np.random.Generator) -> Candidate:
    """It fits the hosts of the `space`, but trains as suits its own few `examples`."""
    usual = Space.of({}, examples)
    space = replace(space, epochs=usual.epochs, l1_decay=usual.l1_decay, link=("log",))
    return _within(space, _settings(space, SPREAD) | {"text": space.text[0]}, rng)


def child(space: Space, parent: Candidate, rng: np.random.Generator) -> Candidate:
    """Of the `parent`'s kind. Its numbers are nudged, and a few settings are drawn afresh."""
    settings = vars(parent) | {"learning_rate": parent.learning_rate / _rate(space, parent.method)}
    for name, span in vars(space).items():
        if name not in (*CHOICES, "depth", "neurons"):
            factor = np.exp(NUDGES.get(name, 0.5) * rng.normal())
            settings[name] = np.clip(factor * settings[name], *span)
        if rng.random() < REDRAWN and name != "kind":
            del settings[name]
    return _within(space, settings, rng)


def _settings(space: Space, row: tuple[Any, ...]) -> dict[str, Any]:
    settings = dict(zip([*FIELDS.split(), *SHARES], row, strict=True), method="adam", momentum=0.9)
    for name in *SHARES, "depth", "neurons":
        low, high = getattr(space, name)
        settings[name] = max(low, settings.get(name, 1) * high)
    return settings


def _within(space: Space, settings: Mapping[str, Any], rng: np.random.Generator) -> Candidate:
    values: dict[str, Any] = {}
    for name, span in vars(space).items():
        value = settings.get(name)
        if name in CHOICES:
            values[name] = value if value in span else str(rng.choice(span))
            continue
        if value is None or not span[0] <= value <= span[1]:
            value = _drawn(name, span[0], span[1], rng)
        plain = float(np.clip(float(f"{value:.3g}"), *span))
        values[name] = round(plain) if name in COUNTS else plain
    values["learning_rate"] *= _rate(space, values["method"])
    return completed(Candidate(**values))


def _drawn(name: str, low: float, high: float, rng: np.random.Generator) -> float:
    if name in ("depth", "neurons"):  # Few sizes, as each one compiles when the ensemble predicts.
        return float(rng.choice(np.geomspace(low, high, 3).round()))
    share = rng.random()
    return float(low * (high / low) ** share if low else high * share**2)


def _rate(space: Space, method: str) -> float:
    return RATE_FACTORS[method] if space.learning_rate == Space.learning_rate else 1.0
