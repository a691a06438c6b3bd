"""From the data that `fit` is given to checked training and validation sets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxnet.data import check_finite, warn_if_collapsed
from jaxnet.errors import DataError, DefError, located
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.preprocessing import Preprocessing, Standard
from jaxnet.targets import ClassWeight, as_class_weights, has_labels
from jaxnet.train.dataset import Dataset
from jaxnet.train.start import net_of

Validation = float | tuple[Any, ...] | None


def prepare(
    start: Net | Model,
    given: tuple[Any, Any, Any],
    validation: Validation,
    *,
    class_weight: ClassWeight | None,
    standardize: bool,
    own_loss: bool,
    seed: int,
) -> tuple[Preprocessing, Dataset, Dataset | None]:
    """The preprocessing, and the two sets. Whatever is measured comes from training rows only."""
    net, loss = net_of(start), net_of(start).loss_layer
    steps = Preprocessing.default_for(given[0], net.in_shape)
    if isinstance(start, Model):
        steps = replace(start.preprocessing, columns=start.preprocessing.columns or steps.columns)
    train, held = Dataset.check(net, steps, own_loss, *given).weighted(None), None
    if isinstance(start, Net) and has_labels(train.y) and loss.size > 1 and not np.ptp(train.y):
        raise DataError(f"y holds only one class, {train.y[0]}, so there is nothing to learn.")

    if isinstance(validation, tuple | list) and len(validation) in (2, 3):
        with located("validation"):
            held = Dataset.check(net, steps, own_loss, *validation)
    elif isinstance(validation, float | np.floating) and 0 < validation < 1:
        train, held = train.split(float(validation), seed)
    elif validation is not None and not (np.isscalar(validation) and validation == 0):
        raise DefError(f"validation must be a fraction or a pair (x, y), got {validation!r:.40}.")

    by_class = None
    if class_weight is not None:
        y = train.y[train.rows] if has_labels(train.y) else train.y
        by_class = as_class_weights(class_weight, y, train.weights[train.rows], loss.size)
    train, held = train.weighted(by_class), held and held.weighted(by_class)

    values = train.y["val"] if isinstance(train.y, Mapping) else train.y
    if standardize and steps.x is None:
        steps = steps.standardizing(train.x, train.rows)
    if standardize and steps.y is None and loss.task == "regression":
        steps = replace(steps, y=_target_standard(train, loss.size))
    if steps.x is None:
        warn_if_collapsed("x", train.x)
    if steps.y is None:
        check_finite("y", values)
        warn_if_collapsed("y", values)
    return steps, train, held


def _target_standard(train: Dataset, size: int) -> Standard:
    if isinstance(train.y, Mapping):  # Outputs such as action values share one scale.
        return Standard(*(part.repeat(size) for part in Standard.of(train.y["val"], train.rows)))
    if train.y.shape[1] != size:
        raise DefError(
            f"standardize needs one target for each of the {size} outputs, so that it can be "
            "undone on predictions. Scale these targets yourself."
        )
    return Standard.of(train.y, train.rows)
