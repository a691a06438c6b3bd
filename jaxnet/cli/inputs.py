"""What the commands read: a model, and the table or the pictures for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxnet import images, storage, tables
from jaxnet.cli.outputs import PICTURES
from jaxnet.data import Dataset, Numbers
from jaxnet.errors import DataError, DefError
from jaxnet.formats.loading import load, load_model
from jaxnet.images.arrays import holds_arrays
from jaxnet.model import Model, model_of
from jaxnet.tables import reading, target

TABLE_OPTIONS = ("header", "separator", "decimal", "encoding", "sheet")


def holds_images(path: str) -> bool:
    return Path(path).is_dir() or holds_arrays(Path(path)) or storage.has_suffix(path, *PICTURES)


def table_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: options.get(name) for name in TABLE_OPTIONS}
    return given | {"separator": "\t"} if given["separator"] in ("\\t", "tab") else given


def open_model(path: str, pixels: tuple[float, float] | None = None, whole: bool = True) -> Any:
    """A model, or if it is wanted `whole`, a MagicNet."""
    loaded = load(path) if whole else load_model(path)
    model = getattr(loaded, "model", loaded)  # A Trainer's.
    return model_of(model).with_pixel_scaling(*pixels) if pixels else model


def load_images(model: Model, paths: list[str], target: str | None = None) -> images.Images:
    found = images.load(paths, like=model, part="test", target=target)
    if found.x.dtype == "uint8" and getattr(model.inputs, "pixels", None) is None:
        raise DataError(
            "the model does not know how its pixels were scaled. Say so: for pixels / 255, add "
            "--pixels 0.00392157 0."
        )
    return found


def as_inputs(model: Model, table: pd.DataFrame) -> Any:
    """A table as the model takes it. One that was trained on arrays takes numbers only."""
    if not isinstance(model.inputs, Numbers):
        return table
    if model.inputs.names and not reading.is_unnamed(table):
        table = table[[reading.column_named(table, name) for name in model.inputs.names]]
    return np.stack([target.as_values(c, table, f"column {n!r}") for n, c in table.items()], axis=1)


def examples(model: Model, path: str, name: str | None, options: Mapping[str, Any]) -> Dataset:
    """The labelled rows in the file or folder at `path`."""
    if holds_images(path):
        return model.examples(*_labelled_images(model, path, name))
    table = tables.read(path, names=model.inputs.names or (), **table_options(options))
    if name is None and getattr(model.inputs, "target", None) is None:
        raise DefError("name the column that holds the truth, with --target.")
    if not isinstance(model.inputs, Numbers):
        return model.examples(table, name)
    is_unnamed = reading.is_unnamed(table)
    values = table.pop(reading.column_named(table, str(name)))
    x = as_inputs(model, tables.read(table.to_numpy()) if is_unnamed else table)
    return model.examples(x, values if model.classes else target.as_values(values, table))


def _labelled_images(model: Model, path: str, name: str | None) -> tuple[np.ndarray, np.ndarray]:
    found = load_images(model, [path], name)
    if found.y is None:
        raise DataError(f"some images in {path} have no label. Give each class a subfolder.")
    if model.classes or not found.paths or found.y.ndim > 1:
        return found.x, found.y
    if not np.char.isdigit(found.y.astype(str)).all():
        raise DataError("the model has no class names, so name the subfolders 0, 1, 2 and so on.")
    return found.x, found.y.astype(int)
