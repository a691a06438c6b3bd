"""The files that the commands are given: models, data and outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from jaxnet import images, storage, tables
from jaxnet.errors import DataError, DefError
from jaxnet.formats.loading import load
from jaxnet.images.arrays import holds_arrays
from jaxnet.predictor import inside
from jaxnet.tables import reading, target

PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".parquet")
KNOWN = {*PICTURES, *TABLES, ".npz", ".json", ".onnx", ".jaxnet", ".html", ".pdf"}
TABLE_OPTIONS = ("header", "separator", "decimal")


def say(message: object) -> None:
    click.echo(message, err=True)


def holds_images(path: str) -> bool:
    return Path(path).is_dir() or holds_arrays(Path(path)) or storage.has_suffix(path, *PICTURES)


def table_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: options.get(name) for name in TABLE_OPTIONS}
    return given | {"separator": "\t"} if given["separator"] in ("\\t", "tab") else given


def check_output(output: str, suffixes: tuple[str, ...], *inputs: str | None) -> None:
    """Refuses, before any work, an output that cannot be written or would replace an input."""
    if any(Path(output).resolve() == Path(given).resolve() for given in inputs if given):
        raise DefError(f"{output} is both an input and the output. Choose another name.")
    if Path(output).suffix.lower() in KNOWN - {*suffixes}:
        raise DefError(f"{output} names another format than this writes. End it in {suffixes[0]}.")
    storage.check_writable(output)


def open_model(path: str, pixels: tuple[float, float] | None = None) -> Any:
    loaded = load(path)
    model = getattr(loaded, "model", loaded)  # A Trainer's.
    if pixels and not hasattr(model, "with_pixel_scaling"):
        raise DefError(f"--pixels is for images, and {path} takes a table.")
    return model.with_pixel_scaling(*pixels) if pixels else model


def table_model(model: Any) -> tables.TableModel | None:
    whole = inside(model)
    return whole if isinstance(whole, tables.TableModel) else None


def expected_names(model: Any) -> list[str]:
    whole = table_model(model)
    return whole.encoding.names if whole else list(model.members[0].preprocessing.columns or ())


def load_images(model: Any, paths: list[str]) -> images.Images:
    if table_model(model):
        raise DataError(f"the model takes a table, and {paths[0]} is not one.")
    found = images.load(paths, like=model.members[0], part="test")
    if found.x.dtype == "uint8" and model.members[0].preprocessing.pixels is None:
        raise DataError(
            "the model does not know how its pixels were scaled. Say so: for pixels / 255, add "
            "--pixels 0.00392157 0."
        )
    return found


def as_inputs(model: Any, table: pd.DataFrame) -> Any:
    """A table as the model takes it. One that was trained on arrays takes numbers only."""
    if table_model(model):
        return table
    wanted = expected_names(model)
    if wanted and not reading.is_unnamed(table):
        table = table[[reading.column_named(table, name) for name in wanted]]
    columns = [target.as_values(cells, f"column {name!r}") for name, cells in table.items()]
    return np.stack(columns, axis=1)


def labelled(
    model: Any, data: str, name: str | None, options: Mapping[str, Any]
) -> tuple[Any, Any]:
    """The inputs and targets in `data`."""
    if holds_images(data):
        return _labelled_images(model, data)
    table = tables.read(data, names=expected_names(model), **table_options(options))
    whole = table_model(model)
    if name is None and not (whole and whole.encoding.target is not None):
        raise DefError("name the column that holds the truth, with --target.")
    if whole:
        return whole.labelled(table, name)
    is_unnamed = reading.is_unnamed(table)
    values = table.pop(reading.column_named(table, str(name)))
    table = tables.read(table.to_numpy()) if is_unnamed else table
    return as_inputs(model, table), values if model.classes else target.as_values(values)


def _labelled_images(model: Any, data: str) -> tuple[np.ndarray, np.ndarray]:
    found = load_images(model, [data])
    if found.y is None:
        raise DataError(f"some images in {data} have no label. Give each class a subfolder.")
    if model.classes or not found.paths:
        return found.x, found.y
    if not np.char.isdigit(found.y).all():
        raise DataError("the model has no class names, so name the subfolders 0, 1, 2 and so on.")
    return found.x, found.y.astype(int)
