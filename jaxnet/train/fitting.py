"""`fit`: a net and data in, a model and its history out."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnet.errors import DefError, DivergenceError, check_choice, check_flag, check_int
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.targets import ClassWeight
from jaxnet.train.diagnosis import warn_if_no_better
from jaxnet.train.loop import Diverged, Loop
from jaxnet.train.options import RANGES, is_full_batch, make_settings
from jaxnet.train.prepare import Validation, prepare
from jaxnet.train.progress import progress_bar
from jaxnet.train.pure import LossFunction, TrainState
from jaxnet.train.start import check_batch_size, first_state, net_of

ALL_ROWS = 2**31 - 1

History = dict[str, list[float]]
"""One value an epoch: "loss", for classes "accuracy", and with validation the same after "val_"."""


def fit(
    net_or_model: Net | Model,
    x: Any,
    y: Any,
    *,
    method: Any = "adam",
    batch_size: int | None = None,
    epochs: int | None = None,
    validation: Validation = None,
    patience: int | None = None,
    sample_weight: Any = None,
    class_weight: ClassWeight | None = None,
    standardize: bool = False,
    loss: LossFunction | None = None,
    shuffle: bool = True,
    callback: Callable[[Model, History], bool | None] | None = None,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> tuple[Model, History]:
    """Trains a net from random weights, or a copy of a model from its own.

    Args:
        net_or_model: What to train.
        x: The examples, one in each row. uint8 values are pixels, and are divided by 255.
        y: Class indices; rows of 0 and 1 for multilabel; or for regression, values or
            ``{"dim": indices, "val": values}``.
        method: A name in `jaxnet.optim.METHODS`, "lbfgs", or any Optax optimizer.
        batch_size: The rows in each step: 32, or all for rprop and lbfgs. The last step of an
            epoch takes what is left.
        epochs: The most passes over the data: 10, or 200 for rprop and lbfgs.
        validation: A fraction of the rows to hold out, evenly from each class; or ``(x, y)``, or
            ``(x, y, sample_weight)``.
        patience: Stops after this many epochs without a lower validation loss. However the run
            ends, the model has the best epoch's weights.
        sample_weight: A weight for each row. Only their ratios matter.
        class_weight: A weight for each class, as a list or a dict, or "balanced".
        standardize: Whether the model gives inputs, and regression targets, mean 0 and variance 1.
        loss: A function of logits and targets that returns one value for each example.
        shuffle: Whether each epoch takes the rows in a new order.
        callback: Gets the model and the history after each epoch. Returning True stops the run.
        seed: Fixes the starting weights, the split, the order of rows and dropout.
        progress: Whether to show a bar. By default, in a terminal or a notebook.
        **options: learning_rate (a number or a schedule), momentum, ro, eps, beta1, beta2,
            l1_decay and l2_decay.

    Raises:
        DivergenceError: The loss or the weights stopped being finite. Like a KeyboardInterrupt
            from here, it carries the `model` and the `history` so far.
    """
    for name in options:
        check_choice("option", name, [*RANGES, *inspect.signature(fit).parameters])
    full_batch = is_full_batch(method)
    batch_size = (ALL_ROWS if full_batch else 32) if batch_size is None else batch_size
    epochs = (200 if full_batch else 10) if epochs is None else epochs
    check_int("batch_size", batch_size)
    check_int("epochs", epochs)
    check_int("seed", seed, 0, 2**32 - 1)
    check_flag("standardize", standardize)
    check_flag("shuffle", shuffle)
    if callback is not None and not callable(callback):
        raise DefError(
            f"callback must be a function of the model and the history, got {callback!r}."
        )
    net, settings = net_of(net_or_model), make_settings(method, options, batch_size, loss)
    steps, train, held = prepare(
        net_or_model,
        (x, y, sample_weight),
        validation,
        class_weight=class_weight,
        standardize=standardize,
        own_loss=loss is not None,
        seed=seed,
    )
    check_batch_size(net, batch_size)
    if full_batch and batch_size < len(train.rows):
        raise DefError("this method takes all rows in each step. Leave batch_size out.")
    if patience is not None:
        check_int("patience", patience, 0)
        if held is None:
            raise DefError("patience watches the validation loss. Pass validation, such as 0.1.")

    loop = Loop(net, settings, steps, first_state(net_or_model, settings, seed))
    history: History = {}
    best, best_loss, best_epoch = None, math.inf, 0

    def model_at(current: TrainState) -> Model:
        return Model(net, current.params, current.state, steps)

    try:
        with progress_bar(progress, epochs, len(train.rows)) as report:
            for epoch in range(1, epochs + 1):
                rng = np.random.default_rng([seed, epoch])
                order = rng.permutation(train.rows) if shuffle else train.rows
                for rows, totals in loop.epoch(train, order, int(batch_size)):
                    figures = totals.figures(train.y)
                    report(epoch, rows, figures)
                if held:
                    figures |= {f"val_{k}": v for k, v in loop.score(held).figures(held.y).items()}
                    report(epoch, 0, figures)
                for name, value in figures.items():
                    history.setdefault(name, []).append(value)
                if patience is not None and figures["val_loss"] < best_loss:
                    best, best_loss, best_epoch = loop.current, figures["val_loss"], epoch
                answer = callback and callback(model_at(loop.current), history)
                stale = patience is not None and epoch - best_epoch >= max(1, patience)
                if stale or (isinstance(answer, bool | np.bool_) and answer):
                    break
        loop.current = best or loop.current
        if loss is None:
            warn_if_no_better(loop, train, history["loss"][best_epoch - 1], epoch * len(order))
        return model_at(loop.current), history
    except Diverged as failure:
        raise DivergenceError(failure.args[0], model_at(loop.current), history) from None
    except KeyboardInterrupt as interrupt:
        vars(interrupt).update(model=model_at(loop.current), history=history)
        interrupt.add_note(
            "The model so far is in this exception's .model, and its history in .history. "
            "In a notebook, use sys.last_value.model."
        )
        raise
