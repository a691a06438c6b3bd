"""Checks on users' targets and example weights, which also put them in one form."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxnet import labels
from jaxnet.data import as_numbers, check_finite, check_length
from jaxnet.errors import DataError, DefError, check_choice, check_number
from jaxnet.layers import Loss, Targets

ClassWeight = str | Mapping[int, float] | Sequence[float] | np.ndarray


def as_targets(
    loss: Loss,
    given: Any,
    rows: int,
    classes: Sequence[labels.Label] | None = None,
    *,
    any_width: bool = False,
) -> Targets:
    """`given`, checked: int32 labels ``(rows,)``, values ``(rows, n)``, or ``{"dim", "val"}``.

    With `classes`, labels are given by name. With `any_width`, a table of values passes as it
    is, for a user's own loss to interpret.
    """
    if loss.task == "regression" and (pairs := _as_pairs(given)) is not None:
        dim, val = (_as_table(f"y[{key!r}]", pairs[key], rows, width=1) for key in ("dim", "val"))
        return {"dim": _as_indices("dim", dim[:, 0], loss.size), "val": val}
    if loss.task == "multilabel" and not any_width:
        return _as_memberships(given, rows, loss.size)
    if loss.task != "classification":
        return _as_table("y", given, rows, None if any_width else loss.size)
    if classes:
        given = labels.indices(classes, given)
    y = _as_table(
        f"y (indices from 0 to {loss.size - 1}; for names, give classes=)", given, rows, None
    )
    if y.shape[1] == 1:
        return _as_indices("label", y[:, 0], loss.size)
    if any_width:
        return y
    if y.shape[1] == loss.size and ((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all():
        return y.argmax(axis=1).astype(np.int32)
    raise DataError(
        f"y must hold one class index for each row, or be one-hot with {loss.size} columns, but "
        f"it has shape {y.shape} and is not. To take the likeliest class, pass y.argmax(axis=1)."
    )


def has_labels(y: Targets) -> bool:
    """Whether checked targets are class indices."""
    return not isinstance(y, Mapping) and bool(y.ndim == 1)


def _as_pairs(given: Any) -> Mapping[str, Any] | None:
    """``{"dim": [...], "val": [...]}``, if `given` is that or a list of single pairs."""
    listed = isinstance(given, list | tuple) and given and isinstance(given[0], Mapping)
    if not listed and not isinstance(given, Mapping):
        return None
    for pair in given if listed else [given]:
        if not isinstance(pair, Mapping) or pair.keys() != {"dim", "val"}:
            raise DataError(
                f"a target for one output needs the keys dim and val, got {pair!r:.60}."
            )
    pairs: Mapping[str, Any] = given
    return {key: [pair[key] for pair in given] for key in ("dim", "val")} if listed else pairs


def _as_table(name: str, given: Any, rows: int, width: int | None) -> np.ndarray:
    array = as_numbers(name, given)
    check_length(name, array, rows)
    table = array.reshape(rows, -1)
    if not table.size or width not in (None, table.shape[1]):
        hint = " To train one output of each row, pass {'dim': ..., 'val': ...}."
        raise DataError(
            f"{name} must have shape ({rows}, {width or 1}), got {array.shape}."
            + (hint if table.shape[1] == 1 else "")
        )
    check_finite(name, table, np.dtype(np.float64))
    return table


def _as_memberships(given: Any, rows: int, size: int) -> np.ndarray:
    y = _as_table("y", given, rows, None)
    if y.shape[1] != size:
        raise DataError(f"y must have a 0 or 1 for each class, ({rows}, {size}), got {y.shape}.")
    if y.min() < 0 or y.max() > 1:
        row, column = np.argwhere((y < 0) | (y > 1))[0]
        raise DataError(f"y has {y[row, column]} in row {row}, column {column}, outside 0 to 1.")
    return y.astype(np.float64) if y.dtype == bool else y


def _as_indices(what: str, values: np.ndarray, size: int) -> np.ndarray:
    values = values.astype(np.float64)
    bad = (values < 0) | (values >= size) | (values != np.floor(values))
    if bad.any():
        row = int(bad.argmax())
        from_one = values.min() >= 1 and values.max() == size
        raise DataError(
            f"y has {what} {values[row]:g} in row {row}, but it must be a whole number from 0 "
            f"to {size - 1}." + (" These seem to count from 1: subtract 1." if from_one else "")
        )
    return values.astype(np.int32)


def as_sample_weights(given: Any, rows: int) -> np.ndarray:
    """One finite weight of 0 or more for each row; 1 unless given."""
    if given is None:
        return np.ones(rows)
    weights = _as_table("sample_weight", given, rows, width=1)[:, 0].astype(np.float64)
    if weights.min() < 0:
        raise DataError(f"sample_weight is {weights.min()} in row {weights.argmin()}, below 0.")
    return weights


def as_class_weights(
    given: ClassWeight,
    y: Targets,
    weights: np.ndarray,
    size: int,
    classes: Sequence[labels.Label] | None = None,
) -> np.ndarray:
    """A weight for each of `size` classes. "balanced" gives every class in `y` the same total."""
    if not has_labels(y):
        raise DefError("class_weight needs class labels. Use sample_weight for other targets.")
    if isinstance(given, str):
        check_choice("class_weight", given, ["balanced"])
        totals = np.bincount(y, weights, minlength=size)
        balanced: np.ndarray = totals.mean() / np.where(totals > 0, totals, totals.mean())
        return balanced
    if not isinstance(given, Mapping) and np.shape(given) != (size,):
        raise DefError(f"class_weight must be 'balanced', a dict or {size} numbers, got {given!r}.")
    by_class = np.ones(size)
    for label, weight in given.items() if isinstance(given, Mapping) else enumerate(given):
        if classes and isinstance(given, Mapping):
            label = labels.indices(classes, [label])[0]
        if label not in range(size):
            raise DefError(f"class_weight names {label!r}, but classes are 0 to {size - 1}.")
        check_number(f"class_weight[{label}]", weight, 0)
        by_class[int(label)] = weight
    return by_class
