"""Made-up rows that resemble the training rows, so that explanations need none of those.

They are draws from a Gaussian copula. Each series of numbers gives evenly spaced quantiles, in
the order of some random sums of its ranks. Every series takes the same sums, so those that rise
and fall together in the table do so here too, though each is measured alone.
"""

import base64
import functools
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

MOST, MIXED_ROWS = 256, 512


class Mixing(NamedTuple):
    """Some training `rows`, and their `weights` in each sum: too few sums to solve for the rows."""

    rows: np.ndarray
    weights: np.ndarray

    def stand_ins(self, values: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        """For a series with those `values`, of which `mixed` are in `rows`."""
        ranks = pd.Series(mixed).rank(na_option="bottom").to_numpy()
        places = _places(self.weights @ (ranks - ranks.mean()))
        return np.asarray(np.sort(values)[(places * len(values)).astype(int)])


@functools.lru_cache(1)
def mixing(count: int) -> Mixing:
    """For a table of so many rows."""
    rng = np.random.default_rng(0)
    rows = rng.choice(count, min(count, MIXED_ROWS), replace=False)
    draws = rng.standard_normal((len(rows), min(MOST, (count + 1) // 2)))
    return Mixing(rows, np.linalg.qr(draws).Q.T)  # Orthogonal sums keep correlations better.


def packed(values: np.ndarray) -> str:
    """The stand-ins for a whole series, in base64. As digits, a wide table's would not fit in the
    description of a file."""
    own = mixing(len(values))
    return base64.b64encode(own.stand_ins(values, values[own.rows]).astype("<f8").data).decode()


def unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f8")


def shares(name: str) -> np.ndarray:
    """Evenly spaced from 0 to 1, in an order that is the `name`'s own."""
    return _places(np.random.default_rng(zlib.crc32(name.encode())).random(MOST))


def _places(values: np.ndarray) -> np.ndarray:
    return np.asarray((values.argsort(kind="stable").argsort() + 0.5) / len(values))
