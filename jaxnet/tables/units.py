"""Currencies, and units that convert into each other by a known factor."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

PREFIXES = {"n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "d": 0.1, "": 1.0}
PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
SECONDS |= {"hour": 3600, "day": 86400, "week": 604800, "month": 2629800, "year": 31557600}
FAMILIES: list[Mapping[str, float]] = [
    SECONDS,
    {"g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237, "st": 6350.29318},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "mi": 1609.344}
    | {"in": 0.0254, '"': 0.0254, "ft": 0.3048, "'": 0.3048},
    {"°c": 1, "°f": 5 / 9},
    *({plus: 1, minus: -1} for plus, minus in [("°n", "°s"), ("°e", "°w"), ("cr", "dr")]),
]
"""The sizes of units that measure the same thing."""

ORIGINS = {"°f": 32}
SYMBOLS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp"}


def currencies() -> str:
    """The pattern of a currency that stands before its amount."""
    from babel.numbers import list_currencies

    local = r"(?:[kK]r|Rs|S?Fr|Rp|RM|Ksh|S/|zł|Kč|Ft|lei)\.?|R "
    return "|".join([r"[A-Z]{0,3}\p{Sc}", *sorted(list_currencies()), local])


def mark(unit: str) -> str | None:
    """The decimal mark that nearly always goes with a currency."""
    return "." if unit in ("$", "£") else None


def usual(units: np.ndarray) -> str:
    """The commonest of `units`, unless next to no cell has one."""
    counts = pd.Series(units[units != ""]).value_counts()
    return str(counts.index[0]) if counts.sum() > 0.05 * len(units) else ""


def converted(values: np.ndarray, units: np.ndarray, base: str) -> np.ndarray:
    """`values` in the unit `base`, or NaN where theirs does not convert. A bare one is in it."""
    codes, distinct = pd.factorize(units)
    factors = np.array([_factor(unit, base) for unit in distinct], float)
    own = np.array([ORIGINS.get(_plain(unit or base), 0) for unit in distinct]) * bool(base)
    shifts = ORIGINS.get(_plain(base), 0) - own * factors
    return np.asarray(values * factors[codes] + shifts[codes])


def in_one_unit(compound: re.Match[str]) -> str:
    """2h 15m as 2.2500000h, whose point cannot be taken to mark thousands."""
    large, unit, small, lesser = compound.groups()
    is_time = _plain(unit) in SECONDS or lesser == "s"
    unit, lesser = ("min" if is_time and name == "m" else name for name in (unit, lesser))
    factor = _factor(lesser, unit)
    return f"{int(large) + int(small) * factor:.7f}{unit}" if 0 < factor < 1 else compound[0]


def _factor(unit: str, base: str) -> float:
    for size in range(min(len(unit), len(base)), 0, -1):
        (own, stem), (theirs, other) = ((u[:-size], u[-size:]) for u in (unit, base))
        if stem == other and own in PREFIXES and theirs in PREFIXES:
            return PREFIXES[own] / PREFIXES[theirs]
    if not base and unit.isascii() and unit.isupper() and len(unit) < 3:
        return np.nan  # Among bare numbers, 12A is a code.
    unit, base = _plain(unit), _plain(base)
    for sizes in FAMILIES:
        if unit in sizes and base in sizes:
            return sizes[unit] / sizes[base]
    return 1.0 if unit == base or not unit or not base else np.nan


def _plain(unit: str) -> str:
    name = unit.lower().rstrip(".").replace("° ", "°")
    return SYMBOLS.get(name, name.removesuffix("s") if len(name) > 2 else name)
