"""What `explain` returned, in words."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.data.checks import check_order
from jaxnet.errors import DataError, check_int
from jaxnet.tables import reading

LONGEST = 40
"""A cell is cut to so many characters."""


def reasons(explained: pd.DataFrame, table: Any, count: int = 3) -> pd.DataFrame:
    """Each row's `count` largest contributions, as text such as "age = 61 (+0.12)".

    `explained` is what `explain` made of the `table`. The result has its index, and the columns
    "reason_1" and so on, but no more than the model has.
    """
    check_int("count", count)
    check_order(explained, table, names=("explained", "table"))
    names, parts = list(explained.columns), explained.to_numpy()
    table = reading.read(table, names=names)
    if len(table) != len(parts):
        raise DataError(f"the table has {len(table):,} rows, but {len(parts):,} were explained.")
    cells = [table[reading.column_named(table, name)].to_numpy(object) for name in names]
    order = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :count]
    texts = [
        [f"{statement(names[i], cells[i][row])} ({_amount(parts[row, i])})" for i in largest]
        for row, largest in enumerate(order)
    ]
    return pd.DataFrame(texts, explained.index, [f"reason_{i + 1}" for i in range(order.shape[1])])


def statement(name: str, value: Any) -> str:
    """Such as "age = 61", or without a header "column 3 = 61"."""
    return f"{'column ' * name.isdigit()}{name} = {_cell(value)}"


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, float) or re.fullmatch(r"-?\d+\.\d{7,}", str(value)):
        value = float(value)
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    text = " ".join(str(value).split()) or "missing"
    if isinstance(value, datetime.datetime):
        return text.removesuffix(" 00:00:00")
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 3]}..."


def _amount(part: float) -> str:
    """Two digits, and no exponent for a large one."""
    return f"{float(f'{part:.2g}'):+,.15g}"
