"""One HTML page about a model, which needs no other file and runs no script."""

import base64
import html
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from jaxnet import plot, storage
from jaxnet.metrics import MAX_CONFUSION, Scores
from jaxnet.model import Model
from jaxnet.plot.canvas import SIZE
from jaxnet.predictor import inside
from jaxnet.summary import Table, of_parts, of_scores
from jaxnet.tables import TableModel

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d232a; background: white;
       max-width: 68rem; margin: 0 auto; padding: 1rem; }
h1 { font-size: 1.6rem; margin-bottom: 0; }
h1, p { overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
.table { overflow-x: auto; margin-bottom: 1rem; }
.table p { color: #59616b; margin: .4rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #dfe3e8; white-space: nowrap; }
.pictures { display: grid; gap: 1.5rem; margin-top: 2rem;
            grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
@media (max-width: 30rem) { table { font-size: 12px; } th, td { padding-right: .6rem; } }
img { width: 100%; }
"""
LEADERS = ("candidate", "score", "share", "depth", "neurons", "activation", "drop_prob", "method")


def report(
    model: Any, x: Any = None, y: Any = None, *, path: storage.FilePath, title: str = "Model report"
) -> None:
    """Writes the net, its curves, and with `x` and `y` its scores and mistakes, to `path`.

    `model` may also be an ensemble, a table model or a MagicNet.
    """
    storage.check_writable(path)
    whole = inside(model)
    is_search, scores, parts = hasattr(model, "leaderboard_"), None, []
    if is_search:
        parts.append(f"<p>{html.escape(model.verdict())}</p>")
    if x is not None:
        x, y = whole.labelled(x, y) if isinstance(whole, TableModel) else (x, y)
        scores = whole.evaluate(x, y)
        note = f"On {len(x):,} rows. If the model was trained on them, these flatter it."
        parts += [_section("Scores", of_scores(scores, note), of_parts(scores, whole.classes))]
    pictures = "".join(map(_picture, _pictures(model, x, y, scores)))
    parts.append(f'<div class="pictures">{pictures}</div>')
    if isinstance(whole, TableModel):
        parts.append(_section("Columns", whole.summary()))
    if is_search:
        parts.append(_section("The best candidates", _leaders(model)))
    heading = "The net" if len(whole.members) == 1 else f"The first of {len(whole.members)} nets"
    parts.append(_section(heading, whole.members[0].summary()))
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{STYLE}</style>"
        f"<h1>{html.escape(title)}</h1>{''.join(parts)}</html>"
    )
    storage.write_atomically(path, page.encode())


def _leaders(magic: Any) -> Table:
    leaders = magic.leaderboard_[list(LEADERS)].head(10).itertuples(index=False)
    rows = [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in row] for row in leaders]
    footer = f"{len(magic.leaderboard_)} candidates were tried on {magic.split_}."
    return Table.of([LEADERS, *rows], {0, 1, 2, 3, 4, 6}, footer)


def _pictures(model: Any, x: Any, y: Any, scores: Scores | None) -> Iterator[Callable[..., Figure]]:
    """Those that suit the model."""
    whole = inside(model)
    first, loss, shape = whole.members[0], whole.loss_layer, whole.members[0].net.in_shape
    for name in "loss", "accuracy":
        if name in first.history:
            yield partial(plot.curves, first, name)
    if scores and loss.task == "regression":
        yield partial(plot.predictions, whole, x, y)
    if scores and loss.task == "classification":
        if loss.size <= MAX_CONFUSION:
            yield partial(plot.confusion, whole, x, y)
        if isinstance(whole, Model) and shape == (2,):
            yield partial(plot.boundary, whole, whole.check_inputs(x), y)
    if scores and loss.task != "multilabel" and scores.get("accuracy") != 1:
        yield partial(plot.mistakes, whole, x, y)
    if scores and isinstance(whole, TableModel):
        yield partial(plot.importances, whole.importance(x, y, repeats=1))
    if hasattr(model, "leaderboard_"):
        yield partial(plot.search, model)
    layer = next((name for name, own in first.net.param_shapes.items() if "w" in own), None)
    if len(shape) == 3 and layer:
        yield partial(plot.filters, first, layer)
        if scores:
            yield partial(plot.activations, first, first.check_inputs(x[:1])[0], layer)


def _picture(draw: Callable[..., Figure]) -> str:
    ax, content = Figure(SIZE, layout="constrained").subplots(), io.BytesIO()
    draw(ax=ax).savefig(content, format="png", dpi=180)
    source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img alt="{html.escape(ax.get_title("left"))}" src="{source}">'


def _section(heading: str, *tables: Table) -> str:
    return f"<h2>{heading}</h2>" + "".join(f'<div class="table">{t.markup}</div>' for t in tables)
