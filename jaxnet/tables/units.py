"""Currencies, and units that convert into each other by a known factor."""

import numpy as np
import pandas as pd

PREFIXES = {"n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "d": 0.1, "": 1.0}
PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
SECONDS |= {"hour": 3600, "day": 86400, "week": 604800, "month": 2629800, "year": 31557600}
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


def factors(units: np.ndarray, base: str) -> np.ndarray:
    """What turns a value in each of `units` into one in `base`, or NaN. A bare value is in it."""
    codes, distinct = pd.factorize(units)
    return np.array([_factor(unit, base) for unit in distinct], float)[codes]


def _factor(unit: str, base: str) -> float:
    for size in range(min(len(unit), len(base)), 0, -1):
        (own, stem), (theirs, other) = ((u[:-size], u[-size:]) for u in (unit, base))
        if stem == other and own in PREFIXES and theirs in PREFIXES:
            return PREFIXES[own] / PREFIXES[theirs]
    if not base and unit.isascii() and unit.isupper() and len(unit) < 3:
        return np.nan  # Among bare numbers, 12A is a code.
    unit, base = _plain(unit), _plain(base)
    if unit in SECONDS and base in SECONDS:
        return SECONDS[unit] / SECONDS[base]
    return 1.0 if unit == base or not unit or not base else np.nan


def _plain(unit: str) -> str:
    name = unit.lower().rstrip(".")
    return SYMBOLS.get(name, name.removesuffix("s") if len(name) > 2 else name)
