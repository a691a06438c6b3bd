"""Pictures for the report. Their words are HTML, which wraps, and shows any script."""

import base64
import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxnet.plot.canvas import SIZE, prepare
from jaxnet.plot.markup import Html, tag

SMALL, CHARACTERS = (3.6, 2.7), 44
"""A chart's size in inches, and about how many digits fit across it."""


def picture(draw: Callable[..., Figure]) -> Html:
    """What one of `jaxnet.plot`'s functions draws."""
    ax = Figure(SIZE, layout="constrained").subplots()
    draw(ax=ax)
    return _image(ax, ax.get_title("left"))


def axes(**settings: object) -> Axes:
    """Empty axes for `chart`."""
    ax = prepare(Figure(SMALL, layout="constrained").subplots(), "", **settings)[1]
    ax.tick_params(labelsize=9)
    ax.locator_params(nbins=7, steps=[1, 2, 5, 10])
    return ax


def chart(ax: Axes, title: str, note: object, x: object, y: object) -> Html:
    """What was drawn on `ax`, with `x` and `y` as the names of its axes."""
    _thin(ax)
    return captioned(title, note, tag("p.axis", "↑ ", y), _image(ax, title), tag("p.axis", x))


def captioned(title: str, note: object, *content: Html) -> Html:
    caption = tag("figcaption", tag("b", title, dir="auto"), tag("small", note))
    return tag("figure", caption, tag("div", *content))


def _thin(ax: Axes) -> None:
    """Asks for only as many ticks along x as have room for their labels, and slants long ones."""
    if isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        across, up = (
            max(len(t.get_text()) for t in a.get_ticklabels()) for a in (ax.xaxis, ax.yaxis)
        )
        room = (CHARACTERS - up) // (across + 1)
        ax.locator_params(axis="x", nbins=np.clip(room, 4, 7))
        if room < 4:
            ax.tick_params("x", labelrotation=30, labelrotation_mode="xtick")


def _image(ax: Axes, title: str) -> Html:
    content = io.BytesIO()
    ax.figure.figure.savefig(content, format="png", dpi=180)
    source = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return tag("img", alt=title, src=source)
