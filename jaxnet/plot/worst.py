"""The report's table of the rows that a model gets most wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.errors import JaxnetError
from jaxnet.plot.judged import Judged
from jaxnet.plot.markup import Html, joined, own, say, table, tag
from jaxnet.plot.outcome import Outcome
from jaxnet.plot.predictions import worst_rows
from jaxnet.plot.words import cell
from jaxnet.tables.wording import statement

ROWS, MOST_COLUMNS, REASONS = 10, 40, 2


def mistakes(judged: Judged, outcomes: Sequence[Outcome], growth: pd.Series) -> Html:
    """The columns come in the order of `growth`, and the unused ones last."""
    assert judged.table is not None
    used = [judged.cells(str(name)).name for name in growth.index]
    targets = [outcome.name for outcome in outcomes]
    names = [*used, *(name for name in judged.table if name not in (*used, *targets))]
    shown, parts = judged.table[names[:MOST_COLUMNS]], []
    for outcome in outcomes:
        if len(worst := worst_rows(outcome.errors(), ROWS // min(2, len(outcomes)))):
            parts += [tag("h3", own(outcome.name))] * (len(outcomes) > 1)
            parts.append(_listed(judged, outcome, worst, shown))
    rows = "count from 0, without the header" if judged.index is None else "go by the table's index"
    note = (
        f"Such a mistake can also mean that the table is wrong. Rows {rows}. The columns that "
        "matter most come first."
    )
    note += f" These are {MOST_COLUMNS} of {len(names):,}." * (len(names) > MOST_COLUMNS)
    return joined([tag("h2", "The worst mistakes"), tag("p", note), *parts]) if parts else Html()


def _listed(judged: Judged, outcome: Outcome, worst: np.ndarray, shown: pd.DataFrame) -> Html:
    outputs, what = outcome.explained()
    why = _reasons(judged, outcome, worst, outputs[worst])
    rows = [["Row", "Actual", "Predicted", *["Main reasons"] * bool(why), *shown]]
    for row, (number, *cells) in zip(worst, shown.iloc[worst].itertuples(name=None), strict=True):
        name = number if judged.index is None else cell(judged.index[number])
        rows.append([name, *outcome.compared(row), *why.get(number, ()), *map(cell, cells)])
    note = say("Beside each reason is what it adds to {}, or takes from it.", what)
    listed = table([[tag("div", content) for content in row] for row in rows], style="rows")
    return joined([listed, tag("p.note", note)]) if why else listed


def _reasons(
    judged: Judged, outcome: Outcome, rows: np.ndarray, outputs: np.ndarray
) -> dict[Any, list[Html]]:
    """A cell for each row, by its number. There are none if the model cannot explain them."""

    def reason(number: Any, name: str, part: float) -> Html:
        is_long = judged.columns[name].kind in ("text", "vector")
        said = name if is_long else statement(name, judged.cells(name)[number])
        return tag("div", own(said), " ", tag("small", f"({outcome.pushed(part)})"))

    assert judged.table is not None
    model, found = judged.model, {}
    for output in np.unique(outputs):
        some = judged.table.iloc[rows[outputs == output]]
        try:
            explained = model.explain(some, output=model.task.names[output])
        except JaxnetError:
            return {}
        for number, parts in explained.iterrows():
            largest = parts.abs().nlargest(REASONS).index
            found[number] = [joined(reason(number, name, parts[name]) for name in largest)]
    return found
