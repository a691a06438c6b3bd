"""Which spellings in a column are one category, and which only look alike."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxnet.data.labels import BOOLEANS, key
from jaxnet.tables import cells

SLIP = 0.1
"""A spelling with less than this share of its kin is a slip of the hand."""


def counted(values: pd.Series) -> tuple[np.ndarray, dict[str, int]]:
    """Each cell's place among the different spellings, and how often each occurs."""
    codes, spellings = cells.strings(values).fillna("").factorize()
    return codes, dict(zip(map(str, spellings.tolist()), np.bincount(codes).tolist(), strict=True))


def loose(spelling: str) -> str:
    """The same for all spellings that might be one category; "" for those of a missing value."""
    return "" if spelling.lower() in cells.MISSING else key(spelling)


def merged(counts: Mapping[str, int]) -> dict[str, str]:
    """The spelling that each of those counted stands for: itself, or the commonest of its kin.

    Case is ignored in words where it varies rarely, or all over the column. It is kept in short
    codes such as Co and CO, and leading zeros always are. A final full stop is ignored.
    """
    stops = {f"{bare}.": bare for bare in counts if loose(bare) and bare[-1] != "."}
    kin: dict[str, list[str]] = defaultdict(list)
    for spelling in sorted(counts.keys() - stops, key=lambda one: (-counts[one], one)):
        kin[loose(spelling)].append(spelling)
    is_sloppy = sum(len(spellings) > 1 for spellings in kin.values()) > len(kin) / 2

    def is_one(name: str, spelling: str, usual: str) -> bool:
        if spelling.split() == usual.split():
            return True
        if name.lstrip("-").isdigit():
            return _zeros(spelling) == _zeros(usual)
        is_rare = counts[spelling] < SLIP * (counts[spelling] + counts[usual])
        if name in ("", *BOOLEANS):
            return bool(name) or is_rare
        return len(name) > 2 and (is_rare or (is_sloppy and all(map(_is_word, (spelling, usual)))))

    found = {
        spelling: next(usual for usual in spellings if is_one(name, spelling, usual))
        for name, spellings in kin.items()
        for spelling in spellings
    }
    return found | {stopped: found[stops[stopped]] for stopped in counts if stopped in stops}


def _zeros(number: str) -> int:
    return len(number.lstrip("-")) - len(number.lstrip("-0"))


def _is_word(spelling: str) -> bool:
    return spelling in (spelling.lower(), spelling.upper(), spelling.title(), spelling.capitalize())
