"""From the data that `fit` is given to checked training and validation sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxnet.augment import Augment, centre
from jaxnet.data import as_numbers, check_finite, warn_if_collapsed
from jaxnet.errors import DataError, DefError, check_flag, located
from jaxnet.labels import as_classes
from jaxnet.layers import Shape
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing, Standard, column_names
from jaxnet.sources import check_arguments, is_source
from jaxnet.targets import ClassWeight, as_class_weights, has_labels
from jaxnet.train.dataset import Dataset
from jaxnet.train.pure import Settings
from jaxnet.train.start import net_of
from jaxnet.train.stream import Stream, first_batch

Rows = Dataset | Stream


@dataclass(frozen=True)
class Preparation:
    """The arguments of `fit` that say what to do with its data."""

    start: Net | Model
    settings: Settings
    validation: Any
    class_weight: ClassWeight | None
    classes: Any
    standardize: bool
    shuffle: bool
    seed: int

    @cached_property
    def net(self) -> Net:
        return net_of(self.start)

    def run(self, x: Any, y: Any, weights: Any) -> tuple[Preprocessing, Rows, Rows | None]:
        """The preprocessing, and the two sets. What is measured comes from training rows only."""
        check_flag("standardize", self.standardize)
        check_flag("shuffle", self.shuffle)
        check_arguments(x, y, weights)
        steps = self._first_steps(first_batch(x)[0] if y is None else x, is_all=y is not None)
        if y is None:
            if isinstance(self.class_weight, str):
                raise DefError("a source's classes cannot be counted. Give each one's weight.")
            train: Rows = self._stream(steps, x)
        else:
            train = self._check(steps, x, y, weights).weighted(None)
            is_new = isinstance(self.start, Net) and self.start.loss_layer.size > 1
            if is_new and has_labels(train.y) and not np.ptp(train.y):
                only = steps.classes[train.y[0]] if steps.classes else train.y[0]
                raise DataError(f"y holds only one class, {only}, so there is nothing to learn.")
        train, held = self._split(steps, train)
        by_class = self._class_weights(steps, train.sample)
        train, held = self._weighted(train, by_class), held and self._weighted(held, by_class)
        if isinstance(train, Dataset) and self.shuffle:
            train = replace(train, seed=self.seed)
        return self._measured(steps, train.sample), train, held

    def _first_steps(self, x: Any, is_all: bool) -> Preprocessing:
        net, old = self.net, getattr(self.start, "preprocessing", None)
        size = _uncropped_size(self.settings.augment, net.in_shape, x) or (old and old.size)
        whole = Preprocessing(size=size).whole_shape(net.in_shape)
        steps = old or Preprocessing.default_for(x, whole, is_all=is_all)
        steps = replace(steps, size=size, columns=steps.columns or column_names(x))
        if self.classes is None:
            return steps
        if net.loss_layer.task != "classification":
            raise DefError(f"classes needs a softmax or an svm, not {net.loss_layer.type}.")
        classes = as_classes(self.classes, net.loss_layer.size)
        if steps.classes and set(classes) != set(steps.classes):
            raise DefError(f"the model's classes are {steps.classes}. For others, use with_head.")
        return replace(steps, classes=steps.classes or classes)

    def _check(self, steps: Preprocessing, *batch: Any) -> Dataset:
        data = Dataset.check(self.net, steps, self.settings.loss is not None, *batch)
        is_cropped_later = getattr(self.settings.augment, "crop", None)
        return data if is_cropped_later else replace(data, x=centre(data.x, self.net.in_shape))

    def _stream(self, steps: Preprocessing, source: Any) -> Stream:
        return Stream(source, lambda *batch: self._check(steps, *batch))

    def _split(self, steps: Preprocessing, train: Rows) -> tuple[Rows, Rows | None]:
        given = self.validation
        if given is None or (np.isscalar(given) and given == 0):
            return train, None
        if is_source(given):
            return train, self._stream(steps, given)
        if isinstance(given, tuple | list) and len(given) in (2, 3):
            with located("validation"):
                return train, self._check(steps, *given)
        if not (isinstance(given, float | np.floating) and 0 < given < 1):
            raise DefError(f"validation must be a fraction or a pair (x, y), got {given!r:.40}.")
        if isinstance(train, Stream):
            raise DefError("a source cannot be split. Pass validation=(x, y), or another source.")
        return train.split(float(given), self.seed)

    def _class_weights(self, steps: Preprocessing, train: Dataset) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        y = train.y[train.rows] if has_labels(train.y) else train.y
        size, weights = self.net.loss_layer.size, train.weights[train.rows]
        return as_class_weights(self.class_weight, y, weights, size, steps.classes)

    def _weighted(self, rows: Rows, by_class: np.ndarray | None) -> Rows:
        if isinstance(rows, Dataset):
            return rows.weighted(by_class)
        if by_class is None:
            return rows

        def check(*batch: Any) -> Dataset:
            data = rows.check(*batch)
            return replace(data, weights=data.weights * by_class[data.y])

        return Stream(rows.source, check)

    def _measured(self, steps: Preprocessing, train: Dataset) -> Preprocessing:
        loss = self.net.loss_layer
        values = train.y["val"] if isinstance(train.y, Mapping) else train.y
        if self.standardize and steps.x is None:
            if isinstance(self.start, Model):
                raise DefError(
                    "this model's weights expect inputs that are not standardized. Leave "
                    "standardize out, or start from model.net."
                )
            steps = steps.standardizing(train.x, train.rows)
        if self.standardize and steps.y is None and loss.task == "regression":
            steps = replace(steps, y=_target_standard(train, loss.size))
        if steps.x is None:
            warn_if_collapsed("x", train.x)
        if steps.y is None:
            check_finite("y", values)
            warn_if_collapsed("y", values)
        return steps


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


def _target_standard(train: Dataset, size: int) -> Standard:
    if isinstance(train.y, Mapping):  # Outputs such as action values share one scale.
        return Standard(*(part.repeat(size) for part in Standard.of(train.y["val"], train.rows)))
    if train.y.shape[1] != size:
        raise DefError(
            f"standardize needs one target for each of the {size} outputs, so that it can be "
            "undone on predictions. Scale these targets yourself."
        )
    return Standard.of(train.y, train.rows)
