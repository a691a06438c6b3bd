"""`fit`: a net and data in, a model and its history out."""

import inspect
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from jax.sharding import Mesh

from jaxnet.data import Dataset, Label, Rows, task_of
from jaxnet.data.prepare import Preparation
from jaxnet.data.splits import Rule
from jaxnet.data.task import ClassWeight
from jaxnet.errors import DefError, check_choice, check_int, check_seed
from jaxnet.model import History, Model
from jaxnet.net import Net
from jaxnet.storage import FilePath
from jaxnet.train.checkpoint import Checkpoint, Run
from jaxnet.train.chunks import Runner
from jaxnet.train.devices import Devices
from jaxnet.train.identity import digest, identity
from jaxnet.train.loop import Callback, Loop
from jaxnet.train.options import (
    RANGES,
    check_batch_size,
    first_state,
    is_full_batch,
    make_settings,
    named_metrics,
    net_of,
    traced_errors,
)
from jaxnet.train.progress import progress_bar
from jaxnet.train.pure import LossFunction


@traced_errors()
def fit(
    net_or_model: Net | Model,
    x: Any,
    y: Any = None,
    *,
    method: Any = "adam",
    batch_size: int | None = None,
    epochs: int | None = None,
    validation: Any = None,
    patience: int | None = None,
    sample_weight: Any = None,
    class_weight: ClassWeight | None = None,
    standardize: bool = False,
    loss: LossFunction | None = None,
    metrics: Mapping[str, LossFunction] | Sequence[LossFunction] = (),
    shuffle: bool = True,
    classes: Sequence[Label] | None = None,
    augment: Any = None,
    callback: Callback | None = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
    mesh: Mesh | None = None,
    precision: str | None = None,
    **options: Any,
) -> tuple[Model, History]:
    """Trains a net from random weights, or a copy of a model from its own.

    Args:
        net_or_model: What to train.
        x: The examples, one in each row. uint8 values are pixels, and are divided by 255.
            Sequences may be a list, of unequal lengths. Without `y`: `Images`, or a loader or a
            generator function that gives ``(x, y)`` batches.
        y: Class indices, names, or for softmax a share for each class; rows of 0 and 1 for
            multilabel; or for regression, values or ``{"dim": indices, "val": values}``. If the
            loss has "each", there is one at each step or pixel.
        method: A name in `jaxnet.optim.METHODS`, "lbfgs", or any Optax optimizer.
        batch_size: The rows in each step: 32, or all for rprop and lbfgs. The last step of an
            epoch takes what is left.
        epochs: The most passes over the data: 10, or 200 for rprop and lbfgs.
        validation: A fraction of the rows to hold out, evenly from each class, or the last
            ones without `shuffle`; or ``(x, y)``, ``(x, y, sample_weight)``, `Images` or a source.
        patience: Stops after this many epochs without a lower validation loss. However the run
            ends, the model has the best epoch's weights.
        sample_weight: A weight for each row. Only their ratios matter.
        class_weight: A weight for each class, as a list or a dict, or "balanced".
        standardize: Whether the model gives inputs, and regression targets, mean 0 and variance 1.
        loss: A function of logits and targets that returns one value for each example, or
            for each position.
        metrics: Functions of outputs and targets like `loss`, by name. The history has their means.
        shuffle: Whether each epoch takes the rows in a new order.
        classes: A name for each class, if not the sorted names in `y`.
        augment: An `Augment`, a dict of its fields, or a function from ``(key, x)`` to `x`, or
            from ``(key, x, y)`` to both.
        callback: Gets the model and the history after each epoch, and a `Progress` if it takes a
            third argument. Returning True stops the run.
        seed: Fixes the starting weights, the split, the order of rows and dropout.
        progress: Whether to show a bar. By default, in a terminal or a notebook.
        checkpoint: A file to save the run to as it goes. The same call resumes from it.
        mesh: Devices, on one axis, that share the rows of each batch.
        precision: "bfloat16" to compute the layers in that type. The weights stay as they are.
        **options: learning_rate (a number or a schedule), momentum, ro, eps, beta1, beta2,
            l1_decay, l2_decay, adamw's weight_decay; clip_norm, the longest gradient; and average,
            such as 0.99, for a model whose weights are a moving average of the steps'.

    Raises:
        DivergenceError: The loss or the weights stopped being finite. Like a KeyboardInterrupt
            from here, it carries the `model` and the `history` so far.
    """
    check_names(options)
    epochs = (200 if is_full_batch(method) else 10) if epochs is None else epochs
    check_int("epochs", epochs)
    check_int("batch_size", 1 if batch_size is None else batch_size)
    check_int("patience", patience or 0, 0)
    check_seed(seed)
    if callback is not None and not callable(callback):
        raise DefError(f"callback must be a function of a model and a history, got {callback!r}.")
    net, devices, metrics = net_of(net_or_model), Devices(mesh), named_metrics(metrics)
    settings = make_settings(method, options, batch_size or 32, loss, augment, precision)
    old = net_or_model if isinstance(net_or_model, Model) else None
    task = old.task if old else task_of(net)
    task = task if classes is None else task.named(classes)
    saver = None if checkpoint is None else Checkpoint(checkpoint, devices.is_leader)
    rule: Rule = "rows" if saver and saver.is_format_1 else "groups" if shuffle else "last"
    how = Preparation(
        validation, class_weight, standardize, settings.augment, loss, shuffle, seed, rule
    )
    data = how.run(net, old.inputs if old else None, task, x, y, sample_weight)
    inputs, task, train, held = data
    if patience is not None and held is None:
        raise DefError("patience watches the validation loss. Pass validation, such as 0.1.")
    batch_size = _batch_size(batch_size, method, train)
    check_batch_size(net, batch_size)

    run = Run(first_state(net_or_model, settings, seed), {})
    if saver or devices.spans_processes:
        others: dict[str, Any] = {"seed": seed, "shuffle": shuffle, "standardize": standardize}
        others |= {"batch_size": batch_size, "patience": patience, "metrics": [*metrics] or None}
        same = identity(net, old, settings, data, others)
        if loss and task.standard:
            same["loss's view of the targets"] = "as given"
        run = saver.resume(same, run, epochs) if saver else run
        if devices.spans_processes:
            _check_agreement(devices, same | {"epochs": epochs, "weights": digest(run.current[:2])})
    runner = Runner(net, settings, inputs, task, devices, metrics)
    run = run._replace(current=devices.put(run.current))
    loop = Loop(runner, run, train, held, batch_size, epochs, patience, callback, saver)
    with progress_bar(progress if devices.is_leader else False, epochs, train.count) as report:
        loop.finish(report)
    return loop.model(), loop.run.history


def check_names(options: Mapping[str, Any]) -> None:
    """Raises `DefError` for a keyword that `fit` does not take."""
    for name in options:
        check_choice("option", name, [*RANGES, *inspect.signature(fit).parameters])


def _batch_size(given: int | None, method: Any, train: Rows) -> int:
    if is_full_batch(method) and (train.count is None or (given or train.count) < train.count):
        raise DefError("this method takes all rows in each step. Pass arrays, and no batch_size.")
    if not isinstance(train, Dataset):
        return int(given or train.first_batch.count)
    # A batch larger than the data shrinks to one of a few sizes, which share compilations.
    grain = max(256, 1 << max(0, train.count.bit_length() - 3))
    most = train.count + -train.count % grain
    return most if is_full_batch(method) else int(min(given or 32, most))


def _check_agreement(devices: Devices, facts: dict[str, Any]) -> None:
    """Processes that start out different would stay so, and nothing would show it."""
    marks = devices.of_all(*(zlib.crc32(json.dumps(fact).encode()) >> 1 for fact in facts.values()))
    if different := [name for name, own in zip(facts, marks.T, strict=True) if len(set(own)) > 1]:
        raise DefError(f"the processes disagree on the {different[0]}. Make the same call in each.")
