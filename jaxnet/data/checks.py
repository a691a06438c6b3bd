"""Checks on users' arrays. Compiled code accepts anything, so they are made in NumPy first."""

import math
import os
from typing import Any, cast

import numpy as np

from jaxnet.backend import BLOCK_VALUES, float_type, slices
from jaxnet.data.images import Images, LazyPictures
from jaxnet.data.sparse import SparseRows
from jaxnet.errors import DataError
from jaxnet.layers import Shape, volume


def as_numbers(name: str, given: Any) -> np.ndarray:
    """`given` as a NumPy array of real numbers, without a copy if it is one already."""
    if type(given) is np.ndarray and given.dtype.kind in "biuf":
        return given
    if isinstance(given, Images):
        return given.x
    if isinstance(given, LazyPictures):
        return cast(np.ndarray, given)
    if hasattr(given, "toarray"):
        return cast(np.ndarray, SparseRows(given)) if name == "x" else np.asarray(given.toarray())
    if isinstance(given, str | os.PathLike):
        raise DataError(f"{name} is a path. Read it with jaxnet.images.load or jaxnet.tables.read.")
    if isinstance(given, np.ma.MaskedArray):
        given = given.astype(float).filled(np.nan)
    try:
        array = np.asarray(given)
        if array.dtype.kind in "OV":  # Mixed columns, None, or a type such as bfloat16.
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} must be numbers, in rows of equal length: {error}") from None
    if array.dtype.kind not in "biuf":
        first = array.flat[0].item() if array.size else array.dtype
        hint = ", or read pictures with jaxnet.images.load" * (name == "x")
        raise DataError(f"{name} must be real numbers, got {first!r:.40}. Encode it first{hint}.")
    return array


def as_examples(given: Any, shape: Shape) -> np.ndarray:
    """`given` as ``(rows, *shape)``, from any of the layouts that mean the same."""
    x = as_numbers("x", given)
    if x.shape[1:] == shape and len(x):
        return x
    sy, sx, depth = volume(shape)
    layouts = {shape, (sy, sx, depth), (sy * sx * depth,)}
    if depth == 1:
        layouts.add(shape[:-1])
    if x.ndim and not len(x):
        raise DataError(f"x has no rows: expected {_batch_of(shape)}, got {x.shape}.")
    if x.ndim and x.shape[1:] in layouts:
        return np.asarray(x).reshape(len(x), *shape)
    hint = ""
    if x.shape in layouts:
        hint = " For one example, pass x[None]."
    elif x.shape[1:] == (depth, sy, sx):
        hint = " Channels go last: pass x.transpose(0, 2, 3, 1)."
    elif x.ndim == 4 and len(shape) == 3:
        hint = " For picture files, use images.load(paths, like=model)."
    elif len(shape) == 1 and math.prod(x.shape[1:]) == depth:
        hint = " The net takes flat rows: pass x.reshape(len(x), -1)."
    raise DataError(f"x must have shape {_batch_of(shape)}, got {x.shape}.{hint}")


def _batch_of(shape: Shape) -> str:
    return f"(rows, {', '.join(map(str, shape))})"


def is_finite(array: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)  # Quicker than `all` for a row.


def check_finite(name: str, array: np.ndarray, dtype: np.dtype[Any] | None = None) -> None:
    """Raises `DataError` at the first value that is NaN, infinite, or too large for `dtype`."""
    if array.dtype.kind != "f":
        return
    dtype = dtype or float_type()
    if array.size < BLOCK_VALUES and array.itemsize <= dtype.itemsize and is_finite(array):
        return
    limit = np.float64(np.finfo(dtype).max)
    for rows in slices(len(array), max(1, BLOCK_VALUES // 8 // max(1, array[0].size))):
        block = array[rows]
        if block.min() >= -limit and block.max() <= limit:
            continue
        row, *rest = map(int, np.argwhere(~(np.abs(block) <= limit))[0])
        value = block[row, *rest]
        place = "" if not rest else f", column {rest[0]}" if len(rest) == 1 else f", at {(*rest,)}"
        cause = f"too large for {dtype}" if np.isfinite(value) else "but values must be finite"
        raise DataError(f"{name} has {value} in row {rows.start + row}{place}, {cause}.")


def as_table(name: str, given: Any, rows: int, width: int | None = None) -> np.ndarray:
    """`given` as finite ``(rows, width)`` numbers."""
    array = as_numbers(name, given)
    if array.shape[:1] != (rows,):
        raise DataError(f"x has {rows} rows, but {name} has shape {array.shape}.")
    table = array.reshape(rows, -1)
    if not table.size or width not in (None, table.shape[1]):
        hint = " To train one output of each row, pass {'dim': ..., 'val': ...}."
        raise DataError(
            f"{name} must have shape ({rows}, {width or 1}), got {array.shape}."
            + (hint if table.shape[1] == 1 else "")
        )
    check_finite(name, table, np.dtype(np.float64))
    return table


def as_indices(what: str, values: np.ndarray, size: int) -> np.ndarray:
    """`values` as whole numbers below `size`, in int32."""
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
    weights = as_table("sample_weight", given, rows, width=1)[:, 0].astype(np.float64)
    if weights.min() < 0:
        raise DataError(f"sample_weight is {weights.min()} in row {weights.argmin()}, below 0.")
    return weights


def check_apart(name: str, array: np.ndarray, rows: np.ndarray) -> None:
    """Raises `DataError` if casting would merge a column's values, as it does to timestamps."""
    dtype = float_type()
    if np.can_cast(array.dtype, dtype):
        return
    some = rows[:: 1 + len(rows) * array[0].size // BLOCK_VALUES]
    values = array[some].reshape(-1, array.shape[-1]).astype(float)
    low, high = values.min(axis=0), values.max(axis=0)
    resolution = np.maximum(-low, high) * np.finfo(dtype).eps
    # Far smaller differences are the rounding noise of a constant.
    for i in np.flatnonzero((high - low < 1000 * resolution) & (high - low > 1e-6 * resolution)):
        if len(np.unique(values[:, i].astype(dtype))) < len(np.unique(values[:, i])):
            raise DataError(
                f"column {i} of {name} runs from {low[i]:.15g} to {high[i]:.15g}, and {dtype} "
                "would merge its values. Pass standardize=True, or subtract its mean first."
            )


def check_order(x: Any, *others: Any, names: tuple[str, str] = ("x", "y")) -> None:
    """Raises `DataError` if pandas' indexes show that rows have been put in different orders."""
    for other in (other for other in others if hasattr(other, "iloc") and hasattr(x, "iloc")):
        ours, theirs = x.index, other.index
        if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
            a, b = names
            raise DataError(
                f"{a} and {b} have the same index in different orders, so their rows may not "
                f"belong together. Pass {b}.loc[{a}.index] to match them, or {b}.to_numpy() if "
                "they do."
            )


def column_names(given: Any) -> tuple[str, ...] | None:
    return tuple(map(str, given.columns)) if hasattr(given, "columns") else None


def in_order(given: Any, wanted: tuple[str, ...] | None) -> Any:
    """A DataFrame's columns in the order that the model was fitted on."""
    names = column_names(given)
    if names is None or wanted is None or names == wanted:
        return given
    position = {name: i for i, name in enumerate(names)}
    if missing := [name for name in wanted if name not in position]:
        raise DataError(f"x lacks the columns {missing}, which the model was fitted on.")
    if len(position) < len(names) or len(set(wanted)) < len(wanted):
        raise DataError("x repeats a column name, so its columns cannot be matched by name.")
    return given[[given.columns[position[name]] for name in wanted]]
