"""One HTML page about a model, which needs no other file and runs no script."""

import base64
import html
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxnet import plot, storage
from jaxnet.data import Dataset, Numbers, Scores
from jaxnet.model import model_of
from jaxnet.model.scores import of_parts, of_scores
from jaxnet.net import Table
from jaxnet.plot.canvas import SIZE
from jaxnet.plot.layers import MOST_HEATMAPS, looked_at
from jaxnet.plot.sentences import worst_sentences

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
li { margin-bottom: .6rem; overflow-wrap: anywhere; }
li small { color: #59616b; }
"""
LEADERS = ("candidate", "score", "share", "depth", "neurons", "activation", "drop_prob", "method")


def report(
    model: Any, x: Any = None, y: Any = None, *, path: storage.FilePath, title: str = "Model report"
) -> None:
    """Writes the net, its curves, and with `x` and `y` its scores and mistakes, to `path`.

    `model` may also be a MagicNet or an estimator.
    """
    storage.check_replaceable(path, ".html", b"<!doctype html>")
    storage.check_writable(path)
    whole = model_of(model)
    is_search, scores, parts = hasattr(model, "leaderboard_"), {}, []
    data = None if x is None else whole.examples(x, y)
    if is_search:
        parts.append(f"<p>{html.escape(model.verdict())}</p>")
    if data:
        scores = whole.evaluate(data)
        note = f"On {data.count:,} rows. If the model was trained on them, these flatter it."
        parts += [_section("Scores", of_scores(scores, note), of_parts(scores, whole.classes))]
        if data.texts is not None:
            parts.append(worst_sentences(whole, data))
    pictures = "".join(map(_picture, _pictures(model, data, scores)))
    parts.append(f'<div class="pictures">{pictures}</div>')
    if columns := whole.inputs.summary():
        parts.append(_section("Columns", columns))
    if is_search:
        parts.append(_section("The best candidates", _leaders(model)))
    heading = "The net" if len(whole.members) == 1 else f"The first of {len(whole.members)} nets"
    parts.append(_section(heading, whole.members[0].net.summary()))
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


def _pictures(given: Any, data: Dataset | None, scores: Scores) -> Iterator[Callable[..., Figure]]:
    """Those that suit the model."""
    model = model_of(given)
    first, takes_arrays = model.members[0], isinstance(model.inputs, Numbers)
    for name in "loss", "accuracy":
        if len(first.history.get(name, ())) > 1:
            yield partial(plot.curves, first, name)
    if "rmse" in scores:
        yield partial(plot.predictions, model, data)
    if "confusion" in scores:
        yield partial(plot.confusion, model, data)
        if takes_arrays and model.inputs.shape == (2,):
            yield partial(plot.boundary, model, data, None)
    is_flat = len(first.net.out_shape) == 1
    is_listed = data is not None and data.texts is not None
    if is_flat and not is_listed and ("rmse" in scores or scores.get("accuracy", 1) < 1):
        yield partial(plot.mistakes, model, data)
    if data and takes_arrays and looked_at(first.net):
        spread = np.unique(np.linspace(0, len(data.x) - 1, MOST_HEATMAPS).astype(int))
        yield partial(plot.heatmaps, first, data.x[spread])
    if data and not takes_arrays and not first.net.input_layer.length:
        yield partial(plot.importances, model.importance(data, repeats=1))
    if hasattr(given, "leaderboard_"):
        yield partial(plot.search, given)
    layer = next((name for name, own in first.net.param_shapes.items() if "w" in own), None)
    if len(model.inputs.shape) == 3 and layer:
        yield partial(plot.filters, first, layer)
        if data:
            yield partial(plot.activations, first, data.x[0], layer)


def _picture(draw: Callable[..., Figure]) -> str:
    ax, content = Figure(SIZE, layout="constrained").subplots(), io.BytesIO()
    draw(ax=ax).savefig(content, format="png", dpi=180)
    source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img alt="{html.escape(ax.get_title("left"))}" src="{source}">'


def _section(heading: str, *tables: Table) -> str:
    return f"<h2>{heading}</h2>" + "".join(f'<div class="table">{t.markup}</div>' for t in tables)
