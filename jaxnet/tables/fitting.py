"""Trains a net of the user's own design on a raw table."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxnet import train
from jaxnet.defs import check_dicts, completed
from jaxnet.ensemble import Ensemble
from jaxnet.errors import check_seed
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing
from jaxnet.tables.examples import Examples
from jaxnet.tables.model import TableModel

TASKS = {
    "softmax": "classification",
    "svm": "classification",
    "regression": "regression",
    "huber": "regression",
}


def fit(
    defs: Sequence[Mapping[str, Any]],
    table: Any,
    y: Any,
    *,
    task: str = "auto",
    kinds: Mapping[Any, str] | None = None,
    class_weight: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    **options: Any,
) -> tuple[TableModel, train.History]:
    """`jaxnet.fit` for a table, with the arguments of `MagicNet` that say how to read it.

    The encoded columns take the place of any input def, and the loss may be left out.
    """
    check_seed(seed)
    check_dicts(defs)
    task = TASKS.get(str(defs[-1].get("type")), task) if defs and task == "auto" else task
    examples = Examples.of(
        table, y, task=task, kinds=kinds, class_weight=class_weight, sample_weight=sample_weight
    )
    hidden = [d for d in defs if d.get("type") != "input"]
    net = Net(completed(hidden, examples.encoding.defs(), examples.loss_def))
    classes = examples.classes
    steps = Preprocessing(y=examples.target_standard(), classes=classes)
    start = Model(net, net.init(jax.random.key(seed)), net.init_state(), steps)
    targets = np.array(classes)[examples.y] if classes else examples.y
    try:
        model, history = train.fit(
            start, examples.x, targets, sample_weight=examples.weights, seed=seed, **options
        )
    except BaseException as stop:
        if so_far := getattr(stop, "model", None):
            vars(stop).update(model=TableModel(examples.encoding, Ensemble([so_far])))
        raise
    return TableModel(examples.encoding, Ensemble([model])), history
