"""Shows which columns a table's model relies on, and how its prediction moves with each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from jaxnet.model.running import IMPORTANCE_ROWS
from jaxnet.model.scores import LOWER_IS_BETTER, main_score, number
from jaxnet.plot.canvas import BLUE, GREY, ORANGE
from jaxnet.plot.charts import axes, captioned, chart
from jaxnet.plot.dependence import ROWS, Dependence
from jaxnet.plot.judged import Judged
from jaxnet.plot.markup import Html, joined, own, say, table, tag
from jaxnet.plot.outcome import Moves, Outcome, grid
from jaxnet.plot.words import cell, hundredths, with_unit

MOST_RANKED, MOST_DRAWN, BINS = 12, 6, 30
COLOURS = (BLUE, ORANGE, "#2e8b57", "#8e44ad")
Span = tuple[float, float]


def importance(judged: Judged, growth: pd.Series) -> Html:
    """`growth` is what `Model.importance` gave."""
    top, largest = growth.iloc[:MOST_RANKED], growth.abs().max() or 1
    bars = (tag("i", style=f"width:{max(0, value) / largest:.1%}") for value in top)
    rows = [
        [own(name), tag("div.track", bar), number(value, largest)]
        for (name, value), bar in zip(top.items(), bars, strict=True)
    ]
    rest = f" These are the first {len(top)} of {len(growth):,}." * (len(growth) > len(top))
    note = (
        "The longer a column's bar, the worse the model does when that column is shuffled. "
        "Columns that say the same thing share the credit. "
        f"{min(IMPORTANCE_ROWS, judged.data.count):,} rows were shuffled.{rest}"
    )
    score = main_score(judged.model.task)
    change = f"Added {score}" if score in LOWER_IS_BETTER else f"Lost {score}"
    bars_table = table([["Column", "", change], *rows], [2], "bars")
    return joined([tag("h2", "What the model relies on"), tag("p", note), bars_table])


def dependences(judged: Judged, growth: pd.Series, outcomes: Sequence[Outcome]) -> Html:
    """Several targets each get a few of the top columns: those that move them most."""
    is_single = len(outcomes) == 1
    kinds = {str(name): judged.columns[str(name)].kind for name in growth.index}
    names = [name for name, kind in kinds.items() if kind not in ("text", "vector")]
    found = [Dependence.of(judged, name) for name in names[: MOST_DRAWN * (2 - is_single)]]
    if not found:
        return Html()
    note = (
        f"The average prediction for {min(ROWS, judged.data.count)} real rows, when one column is "
        "changed and the rest stay as they are. Grey bars show where the rows lie. This is what "
        "the model does, and need not be cause and effect."
    )
    parts = [tag("h2", "How the prediction moves"), tag("p", note)]
    for outcome in outcomes:
        moves, drawn = outcome.moves(np.sum([np.ptp(d.outputs, axis=0) for d in found], 0)), found
        if not is_single:
            parts.append(tag("h3", own(outcome.name)))
            drawn = sorted(found, key=lambda d: -np.ptp(d.outputs[:, moves.places]))[:3]
        if moves.names[1:]:
            keys = _coloured([say("●&nbsp;{}", own(name)) for name in moves.names])
            parts.append(tag("p.keys", "The classes that move most: ", joined(keys, " ")))
        shown = np.concatenate([d.outputs[:, moves.places] for d in drawn])
        span = shown.min(), np.ptp(shown) or 1
        figures = (
            (_dots if d.kind == "category" else _lines)(judged, d, moves, span) for d in drawn
        )
        parts.append(grid(*figures))
    return joined(parts)


def _lines(judged: Judged, found: Dependence, moves: Moves, span: Span) -> Html:
    (low, size), known = span, found.values[~np.isnan(found.values)]
    ax = axes(ylim=(low - 0.25 * size, low + 1.05 * size))
    at = np.array([np.median(found.values[group]) for group in found.groups])
    for line, colour in zip(found.outputs[:, moves.places].T, COLOURS, strict=False):
        ax.plot(at, line, ".-", color=colour)
    if moves.are_chances:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
    ax.set_yticks([t for t in ax.get_yticks()[1:-1] if t >= 0 or low < 0])
    shown = _rug(ax, known, *((known.min(), known.max()) if found.kind == "date" else at[[0, -1]]))
    if found.kind == "date":
        calendar: Any = dates  # It has no types.
        ax.xaxis.set_major_locator(locator := calendar.AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(calendar.AutoDateFormatter(locator))
    left_out = {
        "the most extreme {}% of rows": len(known) - shown,
        "the {}% of rows where it is empty": len(found.values) - len(known),
    }
    notes = [which.format(hundredths(n / len(found.values))) for which, n in left_out.items() if n]
    note = f"Not shown: {', and '.join(notes)}." if notes else ""
    return chart(ax, found.name, note, with_unit(found.name, judged.unit(found.name)), moves.axis)


def _rug(ax: Axes, values: np.ndarray, low: float, high: float) -> int:
    """A histogram along the bottom, in which even one row shows. Returns how many it holds."""
    edges = np.linspace(low, high, BINS + 1)
    if not (values % 1).any() and high - low < 10 * BINS:
        width = np.ceil((high - low + 1) / BINS)
        edges = np.arange(low - 0.5, high + width, width)
        ax.locator_params(axis="x", integer=True)
    counts = np.histogram(values, edges)[0]
    heights = 0.15 * counts / counts.max() + 0.012 * (counts > 0)
    ax.stairs(heights, edges, fill=True, color=GREY, alpha=0.4, transform=ax.get_xaxis_transform())
    return int(counts.sum())


def _dots(judged: Judged, found: Dependence, moves: Moves, span: Span) -> Html:
    (low, size), cells, rows = span, judged.cells(found.name), []
    outputs = found.outputs[:, moves.places]
    for k in np.argsort(-outputs[:, 0]):
        group, pairs = found.groups[k], zip(outputs[k], COLOURS, strict=False)
        dots = (tag("i.dot", style=f"left:{(v - low) / size:.1%};background:{c}") for v, c in pairs)
        is_rare = judged.columns[found.name].kind == "category" and found.values[group[0]] < 0
        rows.append(
            [
                tag("small", "rare or new") if is_rare else cell(cells.iloc[group[0]]),
                tag("div.track.scale", *dots),
                joined(_coloured(list(map(moves.written, outputs[k]))), "<br>"),
                tag("small", f"{hundredths(len(group) / len(cells))}%"),
            ]
        )
    rest = 1 - sum(map(len, found.groups)) / len(cells)
    note = f"Not shown: the {hundredths(rest)}% of rows with rarer values." if rest else ""
    listed = table([["", "", "Predicted", "Rows"], *rows], [2, 3], "bars")
    return captioned(found.name, note, tag("p.axis", moves.axis), listed)


def _coloured(items: Sequence[object]) -> list[Html]:
    pairs = zip(items, COLOURS, strict=False)
    return [tag("span", item, style=f"color:{colour}") for item, colour in pairs]
