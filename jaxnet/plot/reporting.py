"""One HTML page about a model, which needs no other file and runs no script."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxnet import plot, storage
from jaxnet.data import Numbers, Scores
from jaxnet.errors import DefError, JaxnetWarning
from jaxnet.model import model_of
from jaxnet.net import Table
from jaxnet.plot import effects, tallies, worst
from jaxnet.plot.charts import picture
from jaxnet.plot.judged import Judged
from jaxnet.plot.layers import MOST_HEATMAPS, looked_at
from jaxnet.plot.markup import Html, joined, own, page, tag
from jaxnet.plot.outcome import Outcome
from jaxnet.plot.predictions import MOST_NAMED
from jaxnet.plot.targets import outcomes_of
from jaxnet.plot.verdict import verdict

Draw = Callable[..., Figure]


def report(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    path: storage.FilePath,
    title: str = "Model report",
    held_out: bool | None = None,
) -> None:
    """Writes to `path` how good a model is on `x` and `y`, where it fails, and how it was made.

    `model` may also be a MagicNet or an estimator. `held_out` says that it was not trained on these
    rows, or if False that it was. The page leaves that open unless it is told, or can tell.
    """
    if held_out not in (None, True, False):
        raise DefError(f"held_out must be True, False or None, got {held_out!r}.")
    storage.check_replaceable(path, ".html", b"<!doctype html>")
    storage.check_writable(path)
    judged = None if x is None else Judged.of(model, x, y)
    # The rows have been warned of as a whole, and the odd few that are read again would mislead.
    with warnings.catch_warnings(action="ignore", category=JaxnetWarning):
        outcomes = outcomes_of(judged) if judged else []
        parts = [verdict(model, judged, outcomes, held_out)]
        parts += _on_rows(judged, outcomes) if judged else []
    storage.write_atomically(path, page(title, *parts, _making(model, judged)))


def _on_rows(judged: Judged, outcomes: list[Outcome]) -> Iterator[Html]:
    model = judged.model
    scores = model.evaluate(judged.data)
    for outcome in outcomes:
        if pictures := outcome.pictures():
            about = [": ", own(outcome.name)] * (len(outcomes) > 1)
            yield joined([tag("h2", "How well it does", *about), pictures])
    yield tallies.scores_of(scores, model.task.names)
    if 0 < len(counts := np.array(scores.get("confusion", []))) <= MOST_NAMED:
        yield tallies.confusion(counts, model.task.names)
    yield _gallery(_of_predictions(judged, scores, outcomes))
    if judged.table is not None:
        growth = model.importance(judged.data, repeats=1)
        yield effects.importance(judged, growth)
        yield effects.dependences(judged, growth, outcomes)
        yield worst.mistakes(judged, outcomes, growth)


def _of_predictions(judged: Judged, scores: Scores, outcomes: list[Outcome]) -> Iterator[Draw]:
    """The pictures of `jaxnet.plot` that suit the model, and say what nothing else does."""
    model, data, first = judged.model, judged.data, judged.model.members[0]
    takes_arrays = isinstance(model.inputs, Numbers)
    if "rmse" in scores and not outcomes:
        yield partial(plot.predictions, model, data)
    if len(scores.get("confusion", ())) > MOST_NAMED:
        yield partial(plot.confusion, model, data)
    if "confusion" in scores and takes_arrays and model.inputs.shape == (2,):
        yield partial(plot.boundary, model, data, None)
    has_mistakes = "rmse" in scores or scores.get("accuracy", 1) < 1
    if has_mistakes and len(first.net.out_shape) == 1 and judged.table is None:
        yield partial(plot.mistakes, model, data)
    if takes_arrays and looked_at(first.net):
        spread = np.unique(np.linspace(0, len(data.x) - 1, MOST_HEATMAPS).astype(int))
        yield partial(plot.heatmaps, first, data.x[spread])


def _making(given: Any, judged: Judged | None) -> Html:
    """What only a specialist needs. It is folded away if there is a verdict on a table's rows."""
    model, parts = model_of(given), [_gallery(_of_training(given, judged))]
    if columns := model.inputs.summary():
        parts.append(_section("Columns", columns))
    if hasattr(given, "leaderboard_"):
        parts.append(_section("The best candidates", _leaders(given)))
    heading = "The net" if len(model.members) == 1 else f"The first of {len(model.members)} nets"
    parts.append(_section(heading, model.members[0].net.summary()))
    shown = {} if judged and judged.table is not None else {"open": ""}
    return tag("details", tag("summary", "How the model was made"), *parts, **shown)


def _of_training(given: Any, judged: Judged | None) -> Iterator[Draw]:
    first = model_of(given).members[0]
    for name in "loss", "accuracy":
        if len(first.history.get(name, ())) > 1:
            yield partial(plot.curves, first, name)
    if hasattr(given, "leaderboard_"):
        yield partial(plot.search, given)
    layer = next((name for name, own in first.net.param_shapes.items() if "w" in own), None)
    if len(first.inputs.shape) == 3 and layer:
        yield partial(plot.filters, first, layer)
        if judged:
            yield partial(plot.activations, first, judged.data.x[0], layer)


def _leaders(magic: Any) -> Table:
    board = magic.leaderboard_
    leaders = board.head(10).itertuples(index=False)
    rows = [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in row] for row in leaders]
    footer = f"{len(board)} candidates were tried on {magic.split_}."
    return Table.of([list(board), *rows], set(range(board.shape[1])), footer)


def _gallery(draws: Iterator[Draw]) -> Html:
    pictures = list(map(picture, draws))
    return tag("div.pictures.large", *pictures) if pictures else Html()


def _section(heading: str, table: Table) -> Html:
    return joined([tag("h3", heading), tag("div.table", Html(table.markup))])
