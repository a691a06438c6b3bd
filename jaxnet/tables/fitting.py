"""Trains a net of the user's own design on a raw table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax

from jaxnet import train
from jaxnet.errors import DefError, check_seed
from jaxnet.layers import REGISTRY
from jaxnet.model import History, Model
from jaxnet.net import Net
from jaxnet.net.defs import check_dicts, completed
from jaxnet.tables.examples import Examples


def fit(
    defs: Sequence[Mapping[str, Any]],
    table: Any,
    y: Any,
    *,
    task: str = "auto",
    kinds: Mapping[Any, str] | None = None,
    encoder: Any = None,
    class_weight: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    seed: int = 0,
    **options: Any,
) -> tuple[Model, History]:
    """`jaxnet.fit` for a table, with the arguments of `MagicNet` that say how to read it.

    The encoded columns take the place of any input def, and the loss may be left out.
    For several targets, `y` is a list of names, a DataFrame or a 2-D array.
    """
    check_seed(seed)
    check_dicts(defs)
    if defs and task == "auto":
        task = getattr(REGISTRY.get(str(defs[-1].get("type"))), "task", task)
        task = "classification" if task == "multilabel" else task
    how = {"class_weight": class_weight, "sample_weight": sample_weight, "positive": positive}
    examples = Examples.of(table, y, task=task, kinds=kinds, encoder=encoder, **how)
    hidden = [d for d in defs if d.get("type") != "input"]
    net = Net(completed(hidden, examples.encoding.defs(), examples.loss_def))
    if net.loss_layer.task != examples.task.loss.task:
        raise DefError(f"the defs end in {defs[-1]}, but the targets need {examples.loss_def}.")
    meaning: Any = {
        "inputs": examples.encoding,
        "task": replace(examples.task, loss=net.loss_layer),
    }
    start = Model(net, net.init(jax.random.key(seed)), net.init_state(), **meaning)
    return train.fit(start, examples.data, seed=seed, **options)
