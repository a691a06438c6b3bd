"""What makes one run the same as another: its net, its data and its settings."""

import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxnet.backend import BLOCK_VALUES, slices
from jaxnet.data import Dataset, Rows
from jaxnet.model import Model
from jaxnet.net import Net
from jaxnet.optim import Method
from jaxnet.train.pure import Settings


def identity(
    net: Net, start: Model | None, how: Settings, train: Rows, held: Rows | None, others: Any
) -> dict[str, Any]:
    """Each thing that must not change on resuming, by the name that a user knows it by."""
    settings = dict(vars(how))
    method = settings.pop("optimizer")
    own = vars(method) if isinstance(method, Method) else {}
    given = {"method": type(method).__name__ if own else method, **own, **settings, **others}
    found = {name: _describe(name, value) for name, value in given.items()}
    weights = digest(start.to_saved()[1]) if start else "random"
    data = {"training data": _contents(train), "validation data": held and _contents(held)}
    whole = {"net": net.defs, **found, "starting model": weights, **data}
    as_saved: dict[str, Any] = json.loads(json.dumps(whole))
    return as_saved


def digest(tree: Any) -> str:
    """A fingerprint of some arrays, read a block at a time."""
    sha = hashlib.sha256()
    for array in map(np.atleast_1d, jax.tree.leaves(tree)):
        sha.update(f"{array.dtype}{array.shape}".encode())
        for rows in slices(len(array), 1 + BLOCK_VALUES // max(1, array[:1].size)):
            sha.update(np.ascontiguousarray(array[rows]).data)
    return sha.hexdigest()[:16]


def _contents(rows: Rows) -> str:
    if isinstance(rows, Dataset):
        return f"{len(rows.rows):,} rows ({digest((rows.x, rows.y, rows.weights, rows.rows))})"
    # A source may shuffle or augment, so its contents say nothing.
    return f"a source of {rows.sample.x.dtype} examples of shape {rows.sample.x.shape[1:]}"


def _describe(name: str, value: Any) -> Any:
    if name == "learning_rate" and callable(value):
        rates = (float(value(np.int32(step))) for step in [0, *4 ** np.arange(12)])
        return f"a schedule through {', '.join(f'{rate:.3g}' for rate in rates)}"
    if dataclasses.is_dataclass(value):
        return repr(value)
    if callable(value) or isinstance(value, tuple):
        parts = list(dict.fromkeys(_constants(value, depth=12)))
        numbers = ", ".join(part for part in parts if not part.isidentifier())
        return f"a function with the numbers [{numbers}] ({zlib.crc32(str(parts).encode()):08x})"
    return value.item() if isinstance(value, np.generic) else value


def _constants(value: Any, depth: int) -> Iterator[str]:
    """The numbers and names that a function holds. Optax keeps its settings nowhere else."""
    parts: list[Any] = []
    if isinstance(value, int | float | np.number):
        yield f"{value:.6g}"
    elif isinstance(value, tuple | list):
        parts = list(value)
    elif isinstance(value, dict | Method):
        parts = list((value if isinstance(value, dict) else vars(value)).values())
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif hasattr(value, "__code__"):
        parts = [cell.cell_contents for cell in value.__closure__ or ()]
        if str(value.__module__).partition(".")[0] in ("optax", "jax"):
            yield value.__qualname__.partition(".")[0]
        else:  # A user's function may be edited under the same name, and may read globals.
            code = value.__code__
            yield from sorted(code.co_names)
            parts += [value.__defaults__, [c for c in code.co_consts if type(c) is float]]
            parts += [v for k, v in sorted(value.__globals__.items()) if k in code.co_names]
    for part in parts if depth else []:
        yield from _constants(part, depth - 1)
