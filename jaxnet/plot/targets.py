"""The `Outcome` for each thing that a model predicts."""

import numpy as np

from jaxnet.data import Classes, Values
from jaxnet.errors import DefError
from jaxnet.plot.amounts import Amount
from jaxnet.plot.choices import Choice, YesNo
from jaxnet.plot.judged import Judged
from jaxnet.plot.outcome import Outcome

MOST_TARGETS = 8
COVERAGES, INTERVAL_ROWS = (0.5, 0.7, 0.8, 0.9, 0.95), 2000


def outcomes_of(judged: Judged) -> list[Outcome]:
    """None for targets at each position, or for the many outputs of a net on arrays."""
    task, y = judged.model.task, judged.data.y
    is_one_class = isinstance(task, Classes)
    is_many = task.loss.size > MOST_TARGETS and not is_one_class and judged.table is None
    if is_many or not isinstance(y, np.ndarray):
        return []
    outputs = judged.model.outputs(judged.data).astype(float)
    said, target = task.choose(outputs), getattr(judged.model.inputs, "target", None)
    if is_one_class:
        classes = list(map(str, task.decode(np.arange(task.loss.size))))
        truth = y.argmax(axis=1) if y.ndim > 1 else y
        facts = target or "class", truth, said, classes, outputs, task.loss.gives_probabilities
        if len(classes) == 2 and task.loss.gives_probabilities:
            return [YesNo(*facts, 1, 1, 0.5)]
        return [Choice(*facts)]
    names = [target or "the target"] if y.shape[1] == 1 else task.classes
    names = list(map(str, names or (f"output {k}" for k in range(y.shape[1]))))[:MOST_TARGETS]
    if isinstance(task, Values):
        reached = _coverage(judged.sample(INTERVAL_ROWS)) if judged.table is not None else {}
        return [
            Amount(
                name,
                y[:, k].astype(float),
                said[:, k],
                k,
                judged.unit(name),
                {c: r[k] for c, r in reached.items()},
            )
            for k, name in enumerate(names)
        ]
    truth, both = (y > 0.5).astype(int), np.stack([1 - outputs, outputs], axis=-1)
    return [
        YesNo(name, truth[:, k], said[:, k], ("no", "yes"), both[:, k], True, 1, k, 0.5)
        for k, name in enumerate(names)
    ]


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
