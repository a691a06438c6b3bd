"""What the pictures share: axes, colours, labels and mosaics."""

import math
import textwrap
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter

BLUE, ORANGE, GREY = "#2a6fb0", "#d9730d", "#8a8f98"
SIZE = (5.2, 3.8)
MOST_POINTS = 5000


class Exact(Formatter):
    """Writes each tick in full, with no offset or multiplier. Years get no comma."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        if not len(values):
            return []
        step = np.ptp(values) or 1
        fits = (n for n in range(20) if np.abs(np.round(values, n) - values).max() < 1e-4 * step)
        places, comma = next(fits, 20), "," * bool(np.abs(values).max() >= 10_000)
        return [f"{value:z{comma}.{places}f}".replace("-", "\N{MINUS SIGN}") for value in values]


def prepare(ax: Axes | None, title: str, **labels: Any) -> tuple[Figure, Axes]:
    if ax is None:
        from matplotlib import pyplot  # It picks a backend, which a given `ax` never needs.

        ax = pyplot.figure(figsize=SIZE, layout="constrained").subplots()
    ax.set_title(title, loc="left", parse_math=False)
    ax.xaxis.set_major_formatter(Exact())
    ax.yaxis.set_major_formatter(Exact())
    ax.set(**labels)
    ax.spines[["top", "right"]].set_visible(False)
    return cast(Figure, ax.figure), ax


def plain(label: object, width: int = 22) -> str:
    """A user's text, cut short, and safe from being read as mathematics."""
    text = textwrap.shorten(str(label), 10**6)
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def cloud(ax: Axes, x: np.ndarray, y: np.ndarray) -> int:
    """Draws the points, or a sample of them. Returns how many."""
    shown = np.random.default_rng(0).permutation(x.size)[:MOST_POINTS]
    alpha = float(np.clip(12 / len(shown) ** 0.5, 0.15, 0.8))
    ax.scatter(x.ravel()[shown], y.ravel()[shown], 8, BLUE, alpha=alpha, lw=0)
    return len(shown)


def mosaic(ax: Axes, tiles: np.ndarray, gap: int = 1, **style: Any) -> np.ndarray:
    """Lays out ``(count, sy, sx, 1 or 3)`` tiles. Returns the middle of each one's top edge."""
    count, sy, sx, depth = tiles.shape
    across = min(count, math.ceil(math.sqrt(1.4 * count * (sy + gap) / (sx + 1))))
    corners = np.stack(np.divmod(np.arange(count), across), axis=1) * (sy + gap, sx + 1) + (gap, 1)
    sheet = np.full(
        (*(np.add(corners.max(axis=0), (sy + 1, sx + 1))), 4 if depth == 3 else 1), np.nan
    )
    for (top, left), tile in zip(corners, tiles, strict=True):
        sheet[top : top + sy, left : left + sx] = 1
        sheet[top : top + sy, left : left + sx, :depth] = tile
    ax.imshow(np.nan_to_num(sheet) if depth == 3 else sheet, interpolation="nearest", **style)
    ax.set_axis_off()
    return np.asarray(corners[:, ::-1] + (sx / 2 - 0.5, -0.5))


def stretched(values: np.ndarray) -> np.ndarray:
    """Scaled to run from 0 to 1."""
    values = np.asarray(values, float)
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))
