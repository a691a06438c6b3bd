"""A table's numeric preprocessing in ONNX. Turning text into numbers is left to the caller."""

from typing import Any

import numpy as np

from jaxnet.formats.onnx.graph import DOUBLE, FLOAT, Graph
from jaxnet.predictor import inside
from jaxnet.tables import Encoding
from jaxnet.tables.columns import BOUND, Scale

DATE_PARTS = ("days since 1970", "month from 1", "weekday from Monday as 0", "hours since midnight")


def table_inputs(model: Any, table: Any) -> np.ndarray:
    """The float64 array that an exported table model takes for these rows."""
    encoding: Encoding = inside(model).encoding
    pairs = zip(encoding.used, encoding.select(encoding.read(table)), strict=True)
    return np.stack(
        [series for column, values in pairs for series in column.raw(values)], 1
    ).astype(float)


def describe(encoding: Encoding) -> list[dict[str, Any]]:
    """What each of `table_inputs` holds."""
    inputs: list[dict[str, Any]] = []
    for column in encoding.used:
        if column.kind == "category":
            inputs.append({"column": column.name, "holds": "code", "levels": column.levels})
        else:
            kinds = DATE_PARTS if column.kind.startswith("date") else [column.kind]
            inputs += [{"column": column.name, "holds": kind} for kind in kinds]
    return inputs


def encode(g: Graph, encoding: Encoding, x: str) -> str:
    """`Encoding.encode`, in float64 until the large offsets are gone."""
    g.float_type = np.float64
    ranks, numbers, codes = [], [], []
    raw = (g.columns(x, i, i + 1) for i in range(len(describe(encoding))))
    for column in encoding.used:
        values = [next(raw) for _ in range(len(column.scales) or 1)]
        for scale, value in zip(column.scales, values, strict=False):
            missing = g("Cast", g("Not", g("Equal", value, value)), to=DOUBLE)
            known = g("Where", g("Equal", value, value), value, scale.median)
            ranks += [_rank(g, scale, known)] if scale.knots else []
            z = g("Div", g("Sub", known, scale.median), scale.spread * BOUND)
            bounded = g("Div", g("Mul", z, BOUND), g("Sqrt", g("Add", g("Mul", z, z), 1.0)))
            numbers += [bounded, missing] if scale.flags_missing else [bounded]
        if column.scales and column.levels:
            matches = g("Cast", g("Equal", values[0], np.array(column.levels, float)), to=DOUBLE)
            places = 1.0 + np.arange(len(column.levels))[:, None]
            codes.append(g("Sub", g("MatMul", matches, places), 1.0))
        elif column.levels:
            codes += values
    g.float_type = np.float32
    return g("Cast", g.concat(ranks + numbers + codes), to=FLOAT)


def _rank(g: Graph, scale: Scale, x: str) -> str:
    """Linear interpolation, as a sum of ramps."""
    ramps = g("Clip", g("Div", g("Sub", x, scale.knots[:-1]), np.diff(scale.knots)), 0.0, 1.0)
    return g("Add", g("MatMul", ramps, np.diff(scale.ranks)[:, None]), scale.ranks[0])
