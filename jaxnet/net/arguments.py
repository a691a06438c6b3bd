"""Checks on what a net's pure functions are given. Only shapes and types are known when traced."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnet.errors import DataError, DefError
from jaxnet.layers import Input, Padded, Shape, unpadded
from jaxnet.net.forward import Batch


def as_batch(first: Input, given: ArrayLike | Padded) -> Batch:
    """`given` in the type and shape that the `first` layer states. Sequences may be shorter."""
    whole, (x, lengths) = first.out_shape(()), unpadded(given)
    if first.length and isinstance(x, list) and len(set(map(np.shape, x))) > 1:
        raise DataError("x holds sequences of unequal lengths. Pass jaxnet.Padded.of(x).")
    x, shape = jnp.asarray(x), whole
    if first.length and x.ndim > 1 and 0 < x.shape[1] < first.length:
        shape = (x.shape[1], *shape[1:])
    if x.shape[1:] != shape or not len(x):
        wanted = ", ".join(map(str, whole))
        raise DataError(f"x must have shape (batch, {wanted}), got {x.shape}.")
    if first.vocabulary and not jnp.issubdtype(x.dtype, jnp.integer):
        raise DataError(f"x must be token ids, which are integers, got {x.dtype}.")
    if x.dtype == jnp.uint8 and not first.vocabulary:
        raise DataError("x is uint8. Scale it as the net expects, for example with x / 255.")
    x = x.astype(np.int32 if first.vocabulary else jnp.result_type(float, x.dtype))
    return x if lengths is None else _padded(first, x, jnp.asarray(lengths))


def _padded(first: Input, x: Array, lengths: Array) -> Padded:
    """Compiled code cannot raise, so a length that is out of range gives NaN."""
    if not first.length or lengths.shape != x.shape[:1] or lengths.dtype.kind not in "iu":
        raise DataError("Padded needs a net for sequences, and an integer length for each row.")
    lengths = lengths.astype(jnp.int32)
    is_valid = jnp.expand_dims((lengths > 0) & (lengths <= x.shape[1]), range(1, x.ndim))
    spoilt = -1 if first.vocabulary else jnp.nan
    return Padded(jnp.where(is_valid, x, spoilt), lengths.clip(1, x.shape[1]))


def row_weights(weights: ArrayLike | None, x: ArrayLike | Padded) -> Array:
    """One float for each row of `x`; 1 unless given."""
    rows = (len(x),) if isinstance(x, list) else np.shape(x)[:1]  # A list may be ragged.
    weights = jnp.ones(rows) if weights is None else jnp.asarray(weights, float)
    if weights.shape != rows:
        raise DataError(f"weights must have shape {rows}, one for each row, got {weights.shape}.")
    return weights


def check_tree(path: str, given: Any, expected: Mapping[str, Any] | Shape) -> None:
    if not isinstance(expected, Mapping):
        if np.shape(given) != expected:
            raise DefError(f"{path} must have shape {expected}, got {np.shape(given)}.")
    elif not isinstance(given, Mapping) or given.keys() != expected.keys():
        got = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise DefError(f"{path} must be a dict with the keys {list(expected)}, got {got}.")
    else:
        for key, part in expected.items():
            check_tree(f"{path}[{key!r}]", given[key], part)
