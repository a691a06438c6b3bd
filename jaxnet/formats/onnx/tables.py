"""A table's numeric preprocessing in ONNX. Parsing cells is left to the caller."""

from typing import Any

import numpy as np

from jaxnet.errors import DefError
from jaxnet.formats.onnx.graph import Value
from jaxnet.model import model_of
from jaxnet.tables import Encoding
from jaxnet.tables.columns import BOUND, Scale

DATE_PARTS = ("days since 1970", "month from 1", "weekday from Monday as 0", "hours since midnight")


def table_inputs(model: Any, table: Any) -> np.ndarray:
    """The float64 array that an exported table model takes for these rows."""
    encoding = model_of(model).inputs
    if not isinstance(encoding, Encoding):
        raise DefError("this model takes arrays, which go to its ONNX graph as they are.")
    _refuse_text(encoding)
    return np.stack([a for own in encoding.raw(encoding.read(table)) for a in own], 1, dtype=float)


def describe(encoding: Encoding) -> list[dict[str, Any]]:
    """What each of `table_inputs` holds."""
    _refuse_text(encoding)
    inputs: list[dict[str, Any]] = []
    for column in encoding.used:
        if column.kind == "category":
            inputs.append({"column": column.name, "holds": "code", "levels": column.levels})
        else:
            kinds = DATE_PARTS if column.kind.startswith("date") else [column.kind]
            if column.kind == "vector":
                kinds = [f"element {i}" for i in range(len(column.scales))]
            inputs += [{"column": column.name, "holds": kind} for kind in kinds]
    return inputs


def encode(encoding: Encoding, x: Value) -> Value:
    """`Encoding.encode`, in float64 until the large offsets are gone."""
    g, ranks, numbers, codes = x.graph, [], [], []
    raw = (x[..., i : i + 1] for i in range(x.shape[1]))
    for column in encoding.used:
        values = [next(raw) for _ in range(len(column.scales) or 1)]
        for scale, value in zip(column.scales, values, strict=False):
            is_known = g("Equal", value, value)
            known = g("Where", is_known, value, scale.median)
            ranks += [_rank(scale, known)] if scale.knots else []
            z = (known - scale.median) / (scale.spread * BOUND)
            numbers.append(z * BOUND / g("Sqrt", z * z + 1.0))
            numbers += [g("Not", is_known).astype(float)] if scale.flags_missing else []
        if column.scales and column.levels:
            matches = g("Equal", values[0], np.array(column.levels, float)).astype(float)
            codes.append(matches @ (1.0 + np.arange(len(column.levels))[:, None]) - 1.0)
        elif column.levels:
            codes += values
    return g.concat(ranks + numbers + codes).astype(np.float32)


def _refuse_text(encoding: Encoding) -> None:
    for name in encoding.texts:
        raise DefError(
            f"column {name!r} is text, and ONNX has no operators that split it as this model does. "
            "Predict with jaxnet, or train with the kind 'ignored' for that column."
        )


def _rank(scale: Scale, x: Value) -> Value:
    """Linear interpolation, as a sum of ramps."""
    ramps = x.graph("Clip", (x - scale.knots[:-1]) / np.diff(scale.knots), 0.0, 1.0)
    return ramps @ np.diff(scale.ranks)[:, None] + scale.ranks[0]
