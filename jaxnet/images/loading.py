"""Labelled images from wherever they are kept, in one array."""

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image, UnidentifiedImageError

from jaxnet.data import Images, Label, Numbers
from jaxnet.data.images import LazyPictures
from jaxnet.data.labels import indices
from jaxnet.errors import DataError, DefError, FileError, check_choice, check_int, warn
from jaxnet.images import arrays, folders, pictures
from jaxnet.layers import volume
from jaxnet.model import Model
from jaxnet.storage import FilePath

LARGEST_SIDE = 64
"""Pictures are brought down to as many pixels as this square has, unless a size is given."""
MAX_BYTES = 2**35
HELD_BYTES = 2**28
"""Beyond this, pictures for a model that takes larger ones than that stay on disk until used."""
TASKS = ("auto", "classification", "multilabel", "regression")


def load(
    source: FilePath | Sequence[FilePath],
    size: int | tuple[int, int] | None = None,
    *,
    like: Model | None = None,
    part: str = "train",
    target: str | None = None,
    task: str = "auto",
) -> Images:
    """Reads a folder with a subfolder for each class, picture files, or an npz or IDX file.

    Args:
        source: A path, or a list of picture files and folders. A table in a folder, or given
            itself, may list the pictures' labels.
        size: The side, or ``(sy, sx)``, to scale pictures to. By default they keep their usual
            shape, in at most 4,096 pixels.
        like: A model whose size and depth to use.
        part: Which part of a split to take: the folder ``train`` or ``test``, or the arrays
            ``x_train`` or ``x_test``.
        target: The column of a table that holds the labels, if its name does not show it.
        task: What the labels are, if that is not plain: "classification" for one label,
            "multilabel" for several, or "regression" for a number.
    """
    check_choice("task", task, TASKS)
    are_values = task == "regression"
    if like and task == "auto":
        task = like.task.loss.task
    given = [source] if isinstance(source, str | os.PathLike) else source
    paths = [Path(path).expanduser() for path in given]
    wanted: tuple[int, ...] = () if size is None else tuple(np.resize(size, 2).tolist())
    for side in wanted:
        check_int("size", side, high=2**14)
    inputs, classes = (like.inputs, like.classes or ()) if like else (None, ())
    if inputs is not None and not isinstance(inputs, Numbers):
        raise DataError(f"the model takes a {inputs.kind}, not pictures.")
    wanted = volume(inputs.whole_shape) if inputs else wanted
    if len(paths) == 1 and arrays.holds_arrays(paths[0]):
        found = _from_arrays(*arrays.read(paths[0], part), () if like else wanted)
        found = replace(found, y=_as_values(found.y)) if are_values else found
        return replace(found, x=resized(found, like)) if like and _is_large(wanted) else found
    if wanted[2:] not in ((), (1,), (3,)):
        raise DefError(f"the model takes inputs of shape {wanted}, which are not pictures.")
    column = folders.Column(target, task, inputs.target if inputs else None)
    listed = [folders.files(path, part, column, classes) for path in paths]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # Of odd tags, and of large pictures.
        labels = {file: label for own in listed for file, label in own.items()}
        images = _from_files(list(labels), wanted, inputs)
    y, tags = _targets([labels[path] for path in images.paths], task, classes)
    return replace(images, y=_as_values(y) if are_values else y, tags=tags, target=target)


def resized(images: Images, model: Model) -> np.ndarray:
    """The pictures as `model` takes them. They are read afresh, as they are needed."""
    inputs = cast(Numbers, model.inputs)
    shape = volume(inputs.whole_shape)
    if images.x.shape[1:] == shape:
        return images.x
    if images.paths:
        return _on_disk(images.paths, shape, inputs.crops_files)
    return _refitted(images.x, shape)


def _on_disk(paths: list[Path], shape: tuple[int, int, int], crops: bool) -> np.ndarray:
    def read(path: Path) -> np.ndarray:
        try:
            return _as_bytes(pictures.decode(path, shape, crops))
        except pictures.FAILURES as error:
            raise FileError(f"cannot read {path} again: {error}.") from None

    return cast(np.ndarray, LazyPictures(paths, read, shape))


def _refitted(x: Any, shape: tuple[int, int, int]) -> np.ndarray:
    if x.dtype != np.uint8 or x.shape[3:] not in ((1,), (3,)):
        raise DataError(f"only uint8 pictures can be resized, got {x.dtype} {x.shape}.")

    def read(one: np.ndarray) -> np.ndarray:
        return pictures.fitted(Image.fromarray(one.squeeze()), shape, False)

    return cast(np.ndarray, LazyPictures(x, read, shape))


def _as_bytes(one: np.ndarray) -> np.ndarray:
    return one if one.dtype == np.uint8 else np.round(255 * one.clip(0, 1)).astype(np.uint8)


def _targets(
    labels: list[Any], task: str, classes: Sequence[Label]
) -> tuple[np.ndarray | None, tuple[Label, ...]]:
    """`y`, and the tags if the pictures have sets of labels. A model's `classes` come first."""
    if any(label is None for label in labels):
        return None, ()
    if task == "multilabel":
        labels = [own if isinstance(own, frozenset) else frozenset([own]) for own in labels]
    if not all(isinstance(label, frozenset) for label in labels):
        return np.array(labels), ()
    found = sorted(frozenset().union(*labels))
    tags = tuple(classes or found)
    places = dict(zip(found, indices(tags, found), strict=True))
    y = np.zeros((len(labels), len(tags)), int)
    for row, own in zip(y, labels, strict=True):
        row[[places[name] for name in own]] = 1
    return y, tags


def _as_values(y: np.ndarray | None) -> np.ndarray | None:
    """Labels as a column of numbers. Those of an array file or of folders are otherwise classes."""
    try:
        return None if y is None else y.astype(float).reshape(len(y), -1)
    except ValueError as error:
        raise DataError(f"regression needs a number for each picture: {error}.") from None


def _from_arrays(x: np.ndarray, y: np.ndarray | None, size: tuple[int, ...]) -> Images:
    x = x[..., None] if x.ndim == 3 else x
    if x.ndim != 4 or (x.shape[3] > 4 and x.shape[1] <= 4):
        raise DataError(f"images must have the shape (rows, sy, sx, depth), got {x.shape}.")
    if x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() <= 255:
        x = x.astype(np.uint8, copy=False)
    if size and size != x.shape[1:3]:
        x = _refitted(x, (size[0], size[1], x.shape[3]))[:]
    if y is not None and y.ndim == 2:
        y = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1) if (y.sum(axis=1) == 1).all() else y
    if y is not None and y.shape != (len(x),):
        raise DataError(f"there are {len(x)} images, but their labels have the shape {y.shape}.")
    return Images(x, y)


def _from_files(files: list[Path], wanted: tuple[int, ...], like: Numbers | None) -> Images:
    skipped: dict[Path, str] = {}

    def each(read: Callable[[Path], Any]) -> dict[Path, Any]:
        def attempt(path: Path) -> Any:
            try:
                return read(path)
            except UnidentifiedImageError:
                skipped[path] = "not a picture in a format that we read"
            except pictures.FAILURES as error:
                skipped[path] = str(error)

        paths = [path for path in files if path not in skipped]
        with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
            results = dict(zip(paths, pool.map(attempt, paths), strict=True))
        if all(path in skipped for path in paths):
            why = "".join(f" {path}: {reason}." for path, reason in list(skipped.items())[:1])
            raise FileError(f"no pictures were found.{why}")
        return {path: result for path, result in results.items() if path not in skipped}

    original = None
    if len(wanted) < 3:
        shapes = np.array(list(each(pictures.shape_of).values()))
        original = None if wanted else tuple(map(int, np.median(shapes[:, :2], axis=0)))
        wanted = (*(wanted or _usual_size(shapes[:, :2])), int(shapes[:, 2].max()))
    shape, crops = volume(wanted), bool(like and like.crops_files)
    needed = len(files) * int(np.prod(shape))
    stays = like and like.pixels and _is_large(shape) and needed > HELD_BYTES
    if needed > MAX_BYTES and not stays:
        raise DataError(f"the pictures would take {needed:,} bytes. Choose a smaller size.")
    # Those that stay on disk are still decoded once, to find the ones that cannot be.
    decoded = each(lambda path: pictures.decode(path, (2, 2, 1) if stays else shape, crops))
    if skipped:
        path, reason = min(skipped.items())
        warn(f"{len(skipped)} of {len(files)} files were skipped, such as {path}: {reason}.")
    paths, x = list(decoded), list(decoded.values())
    if like and like.pixels:
        x = list(map(_as_bytes, x))
    elif any(one.dtype != np.uint8 for one in x):
        x = [one / np.float32(255) if one.dtype == np.uint8 else one for one in x]
    stacked = _on_disk(paths, shape, crops) if stays else np.stack(x)
    return Images(stacked, None, paths, skipped, original=original)


def _is_large(shape: tuple[int, ...]) -> bool:
    return shape[0] * shape[1] > 2 * LARGEST_SIDE**2


def _usual_size(sizes: np.ndarray) -> tuple[int, ...]:
    """The pictures' middling shape, with at most the pixels of a square of `LARGEST_SIDE`."""
    aspect, area = np.exp(np.median(np.log(sizes[:, 0] / sizes[:, 1]))), np.median(sizes.prod(1))
    if np.mean(sizes[:, 0] > sizes[:, 1]) * np.mean(sizes[:, 0] < sizes[:, 1]) > 0.1:
        aspect = 1  # Many stand, and many lie.
    sides = np.sqrt(min(area, LARGEST_SIDE**2) * np.array([aspect, 1 / aspect]))
    return tuple(max(1, round(side)) for side in sides)
