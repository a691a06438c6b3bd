"""What the commands read: a model, and the table, the pictures or the sequences for it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxnet import images, storage, tables
from jaxnet.cli.outputs import PICTURES
from jaxnet.data import Numbers, Sequences
from jaxnet.errors import DataError, DefError
from jaxnet.formats.loading import load, load_model
from jaxnet.images import arrays
from jaxnet.layers import Padded
from jaxnet.model import Model, model_of
from jaxnet.net.defs import check_dicts
from jaxnet.tables import reading, target

TABLE_OPTIONS = ("header", "separator", "decimal", "encoding", "sheet")
AIMS = ("threshold", "recall", "precision", "cost")


def holds_images(path: str) -> bool:
    return (
        Path(path).is_dir()
        or arrays.holds_arrays(Path(path))
        or storage.has_suffix(path, *PICTURES)
    )


def table_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: options.get(name) for name in TABLE_OPTIONS}
    return given | {"separator": "\t"} if given["separator"] in ("\\t", "tab") else given


def open_model(path: str, options: Mapping[str, Any], whole: bool = True) -> Any:
    """A model, or if it is wanted `whole`, a MagicNet; as the command's `options` change it."""
    loaded = load(path) if whole else load_model(path)
    model = getattr(loaded, "model", loaded)  # A Trainer's.
    if pixels := options.get("pixels"):
        model = model_of(model).with_pixel_scaling(*pixels)
    return with_threshold(model, options)


def aims(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in AIMS if options.get(name) is not None}


def with_threshold(given: Any, options: Mapping[str, Any]) -> Any:
    """The `given` model or MagicNet, with any threshold that the `options` ask for."""
    if not aims(options):
        return given
    changed = model_of(given).with_threshold(**aims(options))
    if isinstance(given, Model):
        return changed
    given.model_ = changed
    return given


def target_of(names: tuple[str, ...]) -> Any:
    """What --target said, as a `y`."""
    return list(names) if names[1:] else next(iter(names), None)


def read_defs(path: str, data: str) -> Any:
    """Defs that the command can train on the `data`."""
    check_dicts(defs := storage.read_json(path))
    if defs and (defs[-1].get("each") or (defs[0].get("length") and holds_images(data))):
        raise DefError("the command trains neither on sequences nor with 'each'. Use jaxnet.fit.")
    return defs


def takes_sequences(model: Model) -> bool:
    return model.inputs.kind == Sequences.kind


def has_positions(model: Model) -> bool:
    """Whether it predicts at each step or pixel."""
    return len(model.out_shape) > 1


def load_arrays(model: Model, path: str) -> tuple[Any, Any]:
    """The `x` and any `y` of an npz file's test part, cut to its lengths if it has them."""
    if not storage.has_suffix(path, ".npz"):
        raise DataError(
            f"this model needs an npz file, not {path}: with the arrays x, y for scores, and "
            "lengths for unequal sequences."
        )
    x, y = arrays.read(Path(path), "test")
    if not takes_sequences(model) or (lengths := arrays.lengths(Path(path), "test")) is None:
        return x, y
    checked = model.inputs.check(Padded(x, lengths))
    ends = model.out_lengths(lengths.astype(int))
    return checked, y if y is None or ends is None else Padded(y, ends)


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


def labelled(model: Model, path: str, options: Mapping[str, Any]) -> tuple[Any, Any]:
    """The x and y in the file or folder at `path`."""
    name = target_of(options["target"])
    if isinstance(name, list) and not isinstance(model.inputs, tables.Encoding):
        raise DefError("only a model of a table takes --target more than once.")
    if takes_sequences(model) or has_positions(model):
        x, y = load_arrays(model, path)
        if y is None or name:
            raise DataError(
                f"the truth must be an array y beside the x in {path}, with no --target."
            )
        return x, y
    if holds_images(path):
        return _labelled_images(model, path, name)
    table = tables.read(path, names=model.inputs.names or (), **table_options(options))
    if name is None and not getattr(model.inputs, "targets", None):
        raise DefError("name the column that holds the truth, with --target.")
    if not isinstance(model.inputs, Numbers):
        return table, name
    is_unnamed = reading.is_unnamed(table)
    values = table.pop(reading.column_named(table, str(name)))
    x = as_inputs(model, tables.read(table.to_numpy()) if is_unnamed else table)
    return x, values if model.classes else target.as_values(values, table)


def _labelled_images(model: Model, path: str, name: str | None) -> tuple[np.ndarray, np.ndarray]:
    found = load_images(model, [path], name)
    if found.y is None:
        raise DataError(f"some images in {path} have no label. Give each class a subfolder.")
    if model.classes or not found.paths or found.y.ndim > 1:
        return found.x, found.y
    if not np.char.isdigit(found.y.astype(str)).all():
        raise DataError("the model has no class names, so name the subfolders 0, 1, 2 and so on.")
    return found.x, found.y.astype(int)
