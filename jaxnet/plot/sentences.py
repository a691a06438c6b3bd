"""The report's list of the texts that a model gets most wrong."""

import html

from jaxnet.data import Dataset
from jaxnet.model import Model
from jaxnet.plot.predictions import errors_of, worst_rows

COUNT, LONGEST = 15, 300


def worst_sentences(model: Model, data: Dataset) -> str:
    """A section of HTML, or nothing if there are no mistakes."""
    errors, _, in_words = errors_of(model, data)
    worst = worst_rows(errors, COUNT)
    texts, items = data.texts.iloc[worst].astype("string").fillna("(empty)"), []
    for (number, cells), (guess, true) in zip(texts.iterrows(), map(in_words, worst), strict=True):
        lines = [f"{name}: {cell}" if len(cells) > 1 else cell for name, cell in cells.items()]
        shown = "".join(f"<bdi>{_inert(line)}</bdi><br>" for line in lines)
        note = f"Row {number} is <b>{_inert(true)}</b>; the model said <b>{_inert(guess)}</b>."
        items.append(f"<li>{shown}<small>{note}</small></li>")
    return f"<h2>The worst mistakes</h2><ol>{''.join(items)}</ol>" if items else ""


def _inert(text: str) -> str:
    return html.escape(text if len(text) <= LONGEST else text[: LONGEST - 1] + "…")
