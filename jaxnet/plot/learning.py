"""Pictures of training and of a search."""

import io
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxnet.errors import check_choice
from jaxnet.model import Model, model_of
from jaxnet.plot.canvas import BLUE, GREY, ORANGE, SIZE, plain, prepare
from jaxnet.train import History


def curves(history: History | Model, name: str = "loss", ax: Axes | None = None) -> Figure:
    """The "loss" or the "accuracy" in each epoch, from a history or from a model that has one."""
    history = history if isinstance(history, dict) else model_of(history).history
    check_choice("figure", name, history)
    figure, ax = prepare(ax, f"{name.capitalize()} by epoch", xlabel="epoch", ylabel=name)
    for key, label, colour in (name, "training", BLUE), (f"val_{name}", "validation", ORANGE):
        if values := history.get(key):
            marker = "." if len(values) <= 30 else ""
            ax.plot(range(1, len(values) + 1), values, color=colour, marker=marker, label=label)
    if 0 < 30 * min(history[name]) < max(history[name]):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
    return figure


def live(name: str = "loss") -> Callable[[Model, History], None]:
    """A `callback` for `fit` that redraws `curves` in a notebook, in at most a fifth of the time.

    The picture is brought up to date once more when the cell ends.
    """
    import IPython.display

    notebook: Any = IPython
    handle, due = notebook.display.display(notebook.display.Pretty(""), display_id=True), 0.0
    latest: History = {}

    def draw(*_: Any) -> None:
        if latest:
            figure, picture = Figure(SIZE, layout="constrained"), io.BytesIO()
            curves(latest, name, figure.subplots()).savefig(picture, format="png")
            handle.update(notebook.display.Image(picture.getvalue()))

    def finish(*_: Any) -> None:
        shell.events.unregister("post_run_cell", finish)
        draw()

    def callback(model: Model, history: History) -> None:
        nonlocal due
        latest.update(history)
        if (start := time.perf_counter()) >= due:
            draw()
            due = start + 5 * (time.perf_counter() - start)

    if shell := notebook.get_ipython():
        shell.events.register("post_run_cell", finish)
    return callback


def search(magic: Any, ax: Axes | None = None) -> Figure:
    """Each candidate of a MagicNet by its score, with those in the ensemble marked."""
    board, metric = magic.leaderboard_, magic.estimate_["metric"]
    figure, ax = prepare(ax, "The search", xlabel="candidate", ylabel=f"{metric}, out of fold")
    used, scores = board["share"] > 0, board["score"].astype(float)
    ax.scatter(board["candidate"][~used], scores[~used], 16, GREY, label="tried")
    sizes = 30 + 200 * board["share"][used]
    ax.scatter(board["candidate"][used], scores[used], sizes, BLUE, label="in the ensemble")
    ax.axhline(magic.estimate_["score"], color=ORANGE, label="the ensemble's estimate")
    if 0 < 30 * scores.min() < scores.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, fontsize=8)
    return figure


def importances(importance: Any, count: int = 15, ax: Axes | None = None) -> Figure:
    """The first `count` columns of what a table model's `importance` returned."""
    figure, ax = prepare(
        ax, "What the model relies on", xlabel="growth of the log-loss or RMSE when shuffled"
    )
    top = importance.iloc[:count]
    ax.barh(-np.arange(len(top)), top, color=BLUE, tick_label=list(map(plain, top.index)))
    return figure
