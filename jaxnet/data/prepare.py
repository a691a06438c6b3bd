"""From the data that `fit` is given to its `Inputs`, its `Task`, and two sets of checked rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.backend import take
from jaxnet.data import sources
from jaxnet.data.augment import Augment, check_in_place, moves_targets
from jaxnet.data.checks import as_numbers, check_apart, column_names
from jaxnet.data.dataset import Dataset, Rows, Stream
from jaxnet.data.images import Images, targets_of
from jaxnet.data.inputs import Inputs
from jaxnet.data.numbers import Numbers
from jaxnet.data.sequences import Sequences, steps_of
from jaxnet.data.splits import Rule, hold_out
from jaxnet.data.task import ClassWeight, Task
from jaxnet.errors import DataError, DefError, check_flag, located
from jaxnet.layers import Each, Shape
from jaxnet.net import Net


class Prepared(NamedTuple):
    inputs: Inputs
    task: Task
    train: Rows
    held: Rows | None


@dataclass(frozen=True)
class Preparation:
    """The arguments of `fit` that say what to do with its data."""

    validation: Any
    class_weight: ClassWeight | None
    standardize: bool
    augment: Any
    own_loss: Callable[..., Any] | None
    shuffle: bool
    seed: int
    rule: Rule

    def run(self, net: Net, old: Inputs | None, task: Task, *given: Any) -> Prepared:
        """`given` is x, y and weights, and `old` a model's inputs. Training rows are measured."""
        check_flag("standardize", self.standardize)
        check_flag("shuffle", self.shuffle)
        inputs, (x, y, _) = self._inputs(net, old, given[0]), given
        task = task.named_after(targets_of(x, y))
        self._check_for_each(net)
        train = self._rows(inputs, task, *given).weighted(None)
        labels = task.strata(train.y) if isinstance(train, Dataset) else None
        if old is None and labels is not None and task.loss.size > 1 and not np.ptp(labels):
            only = task.decode(labels[:1])[0]
            raise DataError(f"y holds only one class, {only}, so there is nothing to learn.")
        train, held = self._split(inputs, task, train)
        by_class = self._class_weights(task, train)
        train, held = train.weighted(by_class), held and held.weighted(by_class)
        if isinstance(train, Dataset) and self.shuffle:
            train = replace(train, seed=self.seed)

        sample = train.sample
        measured = inputs.standardized(sample.x, sample.rows) if self.standardize else inputs
        if old and measured is not inputs:
            raise DefError(
                "this model's weights expect inputs that are not standardized. Leave "
                "standardize out, or start from model.net."
            )
        if isinstance(measured, Numbers | Sequences) and not measured.standard:
            check_apart("x", *steps_of(sample.x, sample.rows))
        loss = self.own_loss
        scales_y = self.standardize and (not loss or _compares(loss, task.loss.size, sample.y))
        return Prepared(measured, task.fitted(sample.y, sample.rows, scales_y), train, held)

    def _inputs(self, net: Net, old: Inputs | None, x: Any) -> Inputs:
        if old and not isinstance(old, Numbers):
            _uncropped_size(self.augment, net.in_shape, x)
            return old
        is_source = new_inputs(net).is_source(x)
        x = sources.first_batch(x)[0] if is_source else x
        size = _uncropped_size(self.augment, net.in_shape, x)
        if isinstance(old, Numbers):
            return replace(old, size=size or old.size, names=old.names or column_names(x))
        return new_inputs(net, x, size, is_all=not is_source)

    def _check_for_each(self, net: Net) -> None:
        augment, places = self.augment, net.out_shape[:-1]
        if places and self.own_loss and self.class_weight is not None:
            raise DefError("with 'each' and your own loss, weigh the classes in that loss.")
        if augment is None or not places or len(net.in_shape) < 3:
            return
        if not isinstance(augment, Augment):
            if not moves_targets(augment):
                check_in_place(augment, net.in_shape)
        elif len(places) < 2 or (places != net.in_shape[:2] and (augment.crop or augment.shift)):
            raise DefError(
                f"{augment} cannot move targets at {places} positions with images of "
                f"{net.in_shape[:2]}. Use a function that takes (key, x, y) and returns (x, y)."
            )

    def _rows(self, inputs: Inputs, task: Task, x: Any, y: Any = None, weights: Any = None) -> Rows:
        def check(x: Any, y: Any, weights: Any) -> Dataset:
            data = Dataset.of(inputs, task, x, y, weights, bool(self.own_loss))
            if isinstance(self.augment, Augment) and _is_picture(y, data):
                raise DefError(
                    "augment moves each image but not its targets, and these lie at its pixels. "
                    "Give the loss 'each': True, or move both in a source of batches."
                )
            is_cropped_later = getattr(self.augment, "crop", None)
            return data if is_cropped_later else replace(data, x=inputs.crop(data.x))

        if isinstance(x, Dataset):
            return x
        if not inputs.is_source(x):
            data = check(x, y, weights)
            is_seen = self.own_loss or (self.augment and moves_targets(self.augment))
            return data if is_seen else replace(data, y=task.compact(data.y))
        sources.check_alone(y, weights)
        return Stream(x, lambda *batch: check(*batch).alike(inputs, task))

    def _split(self, inputs: Inputs, task: Task, train: Rows) -> tuple[Rows, Rows | None]:
        given = self.validation
        if given is None or (np.isscalar(given) and given == 0):
            return train, None
        if isinstance(given, Images) or inputs.is_source(given):
            return train, self._rows(inputs, task, given)
        if isinstance(given, tuple | list) and len(given) in (2, 3):
            with located("validation"):
                return train, self._rows(inputs, task, *given)
        if not (isinstance(given, float | np.floating) and 0 < given < 1):
            raise DefError(f"validation must be a fraction or a pair (x, y), got {given!r:.40}.")
        if isinstance(train, Stream):
            raise DefError("a source cannot be split. Pass validation=(x, y), or another source.")
        return hold_out(train, task.strata(train.y), float(given), self.seed, self.rule)

    def _class_weights(self, task: Task, train: Rows) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if isinstance(train, Stream) and isinstance(self.class_weight, str):
            raise DefError("a source's classes cannot be counted. Give each one's weight.")
        sample = train.sample
        y, weights = take((sample.y, sample.weights), sample.rows)
        return task.class_weights(self.class_weight, y, weights)


def new_inputs(net: Net, x: Any = None, size: Shape | None = None, is_all: bool = True) -> Inputs:
    """What a new model does with inputs like `x`. Without any, it takes them as they are."""
    if net.input_layer.length:
        return Sequences.of(x, net)
    return Numbers(net.in_shape, codes=net.codes) if x is None else Numbers.of(x, net, size, is_all)


def _is_picture(given: Any, data: Dataset) -> bool:
    """Whether flat targets have rows and columns, or as many values as the images have pixels."""
    if isinstance(data.y, Each):
        return False
    shape, pixels = np.shape(data.y), data.x[0, ..., 0].size
    return len(shape) == 2 and (np.ndim(given) > 2 or (pixels >= 16 and shape[1] % pixels == 0))


def _compares(function: Callable[..., Any], size: int, y: Any) -> bool:
    """Whether a loss only compares values with the targets `y`, so that both may share an offset.

    One that takes log-rates or the like does not, and its net's outputs must be left unscaled.
    """
    y, places = (y.values, y.weights.shape[1:]) if isinstance(y, Each) else (y, ())
    if np.ndim(y) < 2 or y[0].size != size * math.prod(places):
        return False
    values, targets = jax.device_put(np.random.default_rng(0).uniform(1, 2, (2, 8, *places, size)))
    targets = targets.reshape(8, *y.shape[1:])
    return bool(
        np.allclose(function(values, targets), function(values + 3, targets + 3), atol=1e-4)
    )


def _uncropped_size(augment: Any, shape: Shape, x: Any) -> Shape | None:
    """The height and width of `x`, if `augment` crops it to the net's input `shape`."""
    if not isinstance(augment, Augment):
        return None
    if len(shape) < 3 or augment.size(shape) != shape[:2]:
        raise DefError(f"{augment} needs a net for images of that size, not of shape {shape}.")
    if augment.crop is None:
        return None
    size = as_numbers("x", x).shape[1:3]
    if len(size) < 2 or np.less(size, shape[:2]).any():
        raise DataError(f"to crop {shape[:2]}, x must hold images at least as large, got {size}.")
    return size
