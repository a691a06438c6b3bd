"""The `Outcome` for each thing that a model predicts."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from jaxnet.data import Choices, Classes, LabelColumns
from jaxnet.errors import DefError
from jaxnet.layers import Softmax
from jaxnet.model import model_of
from jaxnet.plot.amounts import INTERVAL_ROWS, Amount
from jaxnet.plot.choices import Choice, YesNo
from jaxnet.plot.judged import Judged
from jaxnet.plot.outcome import Outcome

MOST_TARGETS = 8
COVERAGES = (0.5, 0.7, 0.8, 0.9, 0.95)


def names_of(given: Any) -> list[str]:
    """A name for each of a model's targets."""
    model = model_of(given)
    task, columns = model.task, getattr(model.inputs, "targets", ())
    if task.targets or columns:
        return list(task.targets or columns)
    if isinstance(task, Classes):
        return ["class"]
    return [name if task.classes else f"output {name}" for name in task.names]


def outcomes_of(judged: Judged) -> list[Outcome]:
    """There are none for targets at each position, or for the many outputs of a net on arrays."""
    task, names = judged.model.task, names_of(judged.model)
    is_many = len(names) > MOST_TARGETS and judged.table is None
    if is_many or task.loss.each or not isinstance(judged.data.y, np.ndarray):
        return []
    outputs = judged.model.outputs(judged.data)
    if isinstance(task, Choices):
        return list(islice(_choices(task, names, judged.data.y, outputs), MOST_TARGETS))
    return list(islice(_amounts(judged, names, outputs), MOST_TARGETS))


def _choices(task: Choices, names: list[str], y: Any, outputs: np.ndarray) -> Iterator[Outcome]:
    if isinstance(task, Classes):
        spans, y = [(task, slice(0, task.loss.size))], y.argmax(axis=1) if y.ndim > 1 else y
    elif isinstance(task, LabelColumns):
        spans = task.spans
    else:
        label = Classes(Softmax(2), ("no", "yes"))
        spans, y = [(label, slice(k, k + 1)) for k in range(len(names))], (y > 0.5).astype(int)
    each = zip(names, task.by_target(y), task.by_target(task.choose(outputs)), spans, strict=True)
    for name, truth, said, (part, span) in each:
        own, place, positive = outputs[:, span].astype(float), span.start, part.positive
        if positive is None or not task.cutoffs:
            yield Choice(name, truth, said, place, part.names, own, task.loss.gives_probabilities)
            continue
        place += positive * (own.shape[1] - 1)
        chance = task.probability(outputs, place)
        own = np.stack([1 - chance, chance] if positive else [chance, 1 - chance], axis=1)
        yield YesNo(name, truth, said, place, part.names, own, True, positive, task.cutoffs[place])


def _amounts(judged: Judged, names: list[str], outputs: np.ndarray) -> Iterator[Outcome]:
    reached = {} if judged.table is None else _coverage(judged.sample(INTERVAL_ROWS))
    for k, name in enumerate(names):
        truth, said = judged.data.y[:, k].astype(float), outputs[:, k].astype(float)
        coverage = {asked: shares[k] for asked, shares in reached.items()}
        yield Amount(name, truth, said, k, judged.unit(name), coverage)


def _coverage(judged: Judged) -> dict[float, np.ndarray]:
    """For each coverage that is asked for, the share of rows that each target's intervals hold."""
    y, reached = judged.data.y, {}
    for asked in COVERAGES if hasattr(judged.given, "predict_interval") else ():
        try:
            ends = judged.given.predict_interval(judged.table, asked).reshape(*y.shape, 2)
        except DefError:  # It has nothing to calibrate them on, or too little for this coverage.
            continue
        reached[asked] = ((ends[..., 0] <= y) & (y <= ends[..., 1])).mean(axis=0)
    return reached
