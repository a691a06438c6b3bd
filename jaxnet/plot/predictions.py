"""Pictures of a model's predictions beside the truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxnet.data import Classes, Dataset, Values
from jaxnet.data.checks import as_numbers
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Each, Padded
from jaxnet.model import Model, model_of
from jaxnet.plot.canvas import BLUE, GREY, MOST_POINTS, cloud, mosaic, plain, prepare, stretched

MOST_NAMED = 40


def _names(model: Model, width: int = 22) -> list[str]:
    return [plain(name, width) for name in model.task.decode(np.arange(model.task.loss.size))]


def confusion(model: Any, x: Any, y: Any = None, ax: Axes | None = None) -> Figure:
    """How many rows of each true class got each prediction. Colour shows the share of the class."""
    model = model_of(model)
    counts = np.array(model.evaluate(x, y).get("confusion", []))
    if not counts.size:
        raise DefError("a confusion matrix needs a classifier of at most 1,000 classes.")
    names = _names(model, 16)
    figure, ax = prepare(ax, "Confusion matrix", xlabel="predicted", ylabel="true")
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size = min(10, 200 / len(names))
    if len(names) <= MOST_NAMED:
        is_crowded = max(map(len, names)) > (3 if len(names) <= 10 else 2)
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        ax.set_xticks(range(len(names)), names, fontsize=size, **slant)
        ax.set_yticks(range(len(names)), names, fontsize=size)
    for row, column in np.argwhere(counts).tolist() if len(names) <= 15 else []:
        style = {"color": "white" if shares[row, column] > 0.5 else "black", "size": size * 0.8}
        ax.text(column, row, str(counts[row, column]), style, ha="center", va="center")
    return figure


def mistakes(model: Any, x: Any, y: Any = None, count: int = 15, ax: Axes | None = None) -> Figure:
    """The rows that the model gets most wrong: as pictures if they are images, or else as bars."""
    model = model_of(model)
    data = model.examples(x, y)
    if isinstance(data.y, Each):
        raise DefError(
            "this picture needs one target a row. With 'each', use confusion or predictions."
        )
    x, (errors, measure, note) = data.x, errors_of(model, data)
    worst = worst_rows(errors, count)
    width = 12 if isinstance(model.task, Classes) else 16
    notes = [[plain(words, width) for words in note(i)] for i in worst]
    figure, ax = prepare(ax, "The worst mistakes" if len(worst) else "No mistakes")
    if not len(worst):
        ax.set_axis_off()
    elif x.shape[3:] in ((1,), (3,)):
        tiles = stretched(x[worst])
        tops = mosaic(ax, tiles, gap=1 + tiles.shape[1] // 2, cmap="gray")
        for top, (guess, true) in zip(tops, notes, strict=True):
            ax.annotate(f"is {true}\nsaid {guess}", top, ha="center", va="bottom", size=7)
    else:
        numbers = data.rows if data.numbers is None else data.numbers
        labels = [
            f"row {n}: is {b}, said {a}" for n, (a, b) in zip(numbers[worst], notes, strict=True)
        ]
        ax.barh(-np.arange(len(worst)), errors[worst], color=BLUE, tick_label=labels)
        ax.set(xlabel=measure, ylim=(-max(5, len(worst)) + 0.4, 0.6))
        ax.tick_params(labelsize=8)
    return figure


def errors_of(model: Model, data: Dataset) -> tuple[np.ndarray, str, Callable[[int], Any]]:
    """How wrong each row is, by which measure, and a row's guess and truth in words."""
    y, outputs = data.y, model.outputs(data)
    if isinstance(model.task, Classes):
        y = y.argmax(axis=1) if y.ndim > 1 else y
        names = list(map(str, model.task.decode(np.arange(model.task.loss.size))))
        guesses = model.task.choose(outputs)
        errors = wrong_leads(outputs, y, guesses)
        return errors, "lead of the wrong class", lambda i: (names[guesses[i]], names[y[i]])
    errors = np.abs(outputs - y)
    if isinstance(model.task, Values):
        return (
            errors.mean(1),
            "absolute error",
            lambda i: (f"{outputs[i, 0]:.4g}", f"{y[i, 0]:.4g}"),
        )
    tags = np.array(model.classes or range(y.shape[1]), str)

    def listed(shares: np.ndarray) -> str:
        return "+".join(tags[shares > 0.5]) or "none"

    said = model.task.choose(outputs)
    wrong = (errors * (said != (y > 0.5))).sum(axis=1)
    return wrong, "error in the wrong labels", lambda i: (listed(said[i]), listed(y[i]))


def wrong_leads(outputs: np.ndarray, truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    """How far the true class is behind the first: 0 if it was `said`, and otherwise more."""
    true = outputs[np.arange(len(truth)), truth]
    return np.asarray((outputs.max(axis=1) - true + 1e-9) * (said != truth))


def worst_rows(errors: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(-errors, kind="stable")[:count]
    return order.compress(errors[order] > 0)


def predictions(model: Any, x: Any, y: Any = None, ax: Axes | None = None) -> Figure:
    """Predicted values against actual ones. A perfect model lies on the line."""
    model = model_of(model)
    if not isinstance(model.task, Values):
        raise DefError("this picture is for regression. For classes, use confusion.")
    outputs = model.outputs(data := model.examples(x, y))
    outputs = Padded.of(outputs).values if isinstance(outputs, list) else outputs
    y, _, outputs = model.task.flat(data.y, data.weights, outputs)
    figure, ax = prepare(ax, "Predicted against actual", xlabel="actual", ylabel="predicted")
    cloud(ax, y, outputs)
    ax.axline((y.mean(), y.mean()), slope=1, color=GREY, lw=1)
    return figure


def boundary(model: Any, x: Any, y: Any, ax: Axes | None = None) -> Figure:
    """The class that a model of two inputs gives each point of the plane, under the rows `x`."""
    model = model_of(model)
    data, net = model.examples(x, y), model.members[0].net
    if net.input_layer.length or net.out_shape[1:]:
        raise DefError("a boundary needs two inputs and one class a row, not sequences or 'each'.")
    x, y = data.x if isinstance(x, Dataset) else as_numbers("x", x), data.y
    y = y.argmax(axis=1) if np.ndim(y) > 1 else y
    if x.shape[1:] != (2,) or not isinstance(model.task, Classes):
        raise DataError(f"a boundary needs classes and two inputs, got x of shape {x.shape}.")
    margin = np.ptp(x, axis=0) / 10 + 1e-9
    grid = np.meshgrid(*np.linspace(x.min(axis=0) - margin, x.max(axis=0) + margin, 300).T)
    regions = model.task.choose(model.outputs(np.stack(grid, axis=-1).reshape(-1, 2)))
    figure, ax = prepare(ax, "Decision boundary")
    colours = colormaps["tab10"](np.arange(model.task.loss.size) % 10)
    extent = (grid[0].min(), grid[0].max(), grid[1].min(), grid[1].max())
    picture = colours[regions.reshape(300, 300)]
    ax.imshow(picture, alpha=0.2, extent=extent, origin="lower", aspect="auto")
    groups = (x[y == k][:MOST_POINTS] for k in range(len(colours)))
    points = [
        ax.scatter(g[:, 0], g[:, 1], 12, color=c) for g, c in zip(groups, colours, strict=True)
    ]
    ax.legend(points[:10], _names(model)[:10])
    return figure
