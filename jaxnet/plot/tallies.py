"""The report's tables of scores and of mixed-up classes."""

from collections.abc import Sequence

import numpy as np

from jaxnet.data import Scores
from jaxnet.model.scores import of_parts, overall
from jaxnet.plot.markup import Html, joined, own, say, table, tag
from jaxnet.plot.words import meaning


def scores_of(scores: Scores, names: Sequence[object] | None) -> Html:
    """What `evaluate` returned. The `names` are those of the classes or the outputs."""
    rows = [
        [say("{}<br>{}", name, tag("small", meaning(name))), *figures]
        for name, *figures in overall(scores)
    ]
    parts = [tag("h2", "Scores"), table([["Score", "Model", "Constant guess"], *rows], [1, 2])]
    if each := of_parts(scores, names):
        parts.append(tag("div.table.parts", Html(each.markup)))
    if "per_target" in scores:
        parts.append(tag("p.note", "The first table pools the targets. This has each one's own."))
    elif "per_class" in scores:
        note = (
            "Precision is the share of its answers for a class that are right. Recall is the share "
            "of a class's rows that it finds, f1 blends the two, and support counts the rows."
        )
        parts.append(tag("p.note", note))
    return joined(parts)


def confusion(counts: np.ndarray, names: Sequence[str]) -> Html:
    """Where names would crowd the header, numbers stand for them."""
    is_crowded = len(names) > 3 and max(map(len, names)) * len(names) > 60
    marks = [f"{k + 1}. " * is_crowded for k in range(len(names))]
    header = [mark.strip(". ") or own(name) for mark, name in zip(marks, names, strict=True)]
    lines = [
        tag(
            "tr",
            tag("th", Html("Predicted&nbsp;→<br>Actual&nbsp;↓")),
            *(tag("th", name) for name in header),
        )
    ]
    for mark, name, row in zip(marks, names, counts, strict=True):
        shades = (
            f"background:rgb(42 111 176/{0.55 * (n / max(1, row.sum())) ** 0.5:.0%})" for n in row
        )
        cells = (
            tag("td", f"{n:,}" if n else "", style=s) for n, s in zip(row, shades, strict=True)
        )
        lines.append(tag("tr", tag("td", mark, own(name)), *cells))
    note = "How many rows of each class got each answer. The right answers run down the diagonal."
    matrix = tag("div.table.matrix" + ".large" * (len(names) > 10), tag("table", *lines))
    return joined([tag("h3", "Confusion matrix"), tag("p.note", note), matrix])
