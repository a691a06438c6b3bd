"""Labelled images from wherever they are kept, in one array."""

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from jaxnet.data import Images, Numbers
from jaxnet.errors import DataError, DefError, FileError, check_int, warn
from jaxnet.images import arrays, folders, pictures
from jaxnet.layers import volume
from jaxnet.model import Model
from jaxnet.storage import FilePath

LARGEST_SIDE = 64
"""Pictures are brought down to as many pixels as this square has, unless a size is given."""
MAX_BYTES = 2**35


def load(
    source: FilePath | Sequence[FilePath],
    size: int | tuple[int, int] | None = None,
    *,
    like: Model | None = None,
    part: str = "train",
    target: str | None = None,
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
    """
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
        return _from_arrays(*arrays.read(paths[0], part), () if like else wanted)
    if wanted[2:] not in ((), (1,), (3,)):
        raise DefError(f"the model takes inputs of shape {wanted}, which are not pictures.")
    found = [folders.files(path, part, target, classes) for path in paths]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # Of odd tags, and of large pictures.
        return _from_files({k: v for own in found for k, v in own.items()}, wanted, inputs)


def _from_arrays(x: np.ndarray, y: np.ndarray | None, size: tuple[int, ...]) -> Images:
    x = x[..., None] if x.ndim == 3 else x
    if x.ndim != 4 or (x.shape[3] > 4 and x.shape[1] <= 4):
        raise DataError(f"images must have the shape (rows, sy, sx, depth), got {x.shape}.")
    if x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() <= 255:
        x = x.astype(np.uint8, copy=False)
    if size and size != x.shape[1:3]:
        if x.dtype != np.uint8 or x.shape[3] not in (1, 3):
            raise DataError(f"only uint8 pictures can be resized, got {x.dtype} {x.shape}.")
        shape = (size[0], size[1], x.shape[3])
        x = np.stack([pictures.fitted(Image.fromarray(one.squeeze()), shape, False) for one in x])
    if y is not None and y.ndim == 2:
        y = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1) if (y.sum(axis=1) == 1).all() else y
    if y is not None and y.shape != (len(x),):
        raise DataError(f"there are {len(x)} images, but their labels have the shape {y.shape}.")
    return Images(x, y)


def _from_files(files: dict[Path, Any], wanted: tuple[int, ...], like: Numbers | None) -> Images:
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
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            results = dict(zip(paths, pool.map(attempt, paths), strict=True))
        if all(path in skipped for path in paths):
            why = "".join(f" {path}: {reason}." for path, reason in list(skipped.items())[:1])
            raise FileError(f"no pictures were found.{why}")
        return {path: result for path, result in results.items() if path not in skipped}

    if len(wanted) < 3:
        shapes = np.array(list(each(pictures.shape_of).values()))
        wanted = (*(wanted or _usual_size(shapes[:, :2])), int(shapes[:, 2].max()))
    shape = volume(wanted)
    if (needed := len(files) * int(np.prod(shape))) > MAX_BYTES:
        raise DataError(f"the pictures would take {needed:,} bytes. Choose a smaller size.")
    decoded = each(lambda path: pictures.decode(path, shape, bool(like and like.crops_files)))
    if skipped:
        path, reason = min(skipped.items())
        warn(f"{len(skipped)} of {len(files)} files were skipped, such as {path}: {reason}.")
    x = list(decoded.values())
    if any(one.dtype != np.uint8 for one in x):
        x = [one / np.float32(255) if one.dtype == np.uint8 else one for one in x]
    if like and like.pixels and x[0].dtype != np.uint8:
        x = [np.round(255 * one.clip(0, 1)).astype(np.uint8) for one in x]
    labels = [files[path] for path in decoded]
    return Images(np.stack(x), None if None in labels else np.array(labels), list(decoded), skipped)


def _usual_size(sizes: np.ndarray) -> tuple[int, ...]:
    """The pictures' middling shape, with at most the pixels of a square of `LARGEST_SIDE`."""
    aspect, area = np.exp(np.median(np.log(sizes[:, 0] / sizes[:, 1]))), np.median(sizes.prod(1))
    if np.mean(sizes[:, 0] > sizes[:, 1]) * np.mean(sizes[:, 0] < sizes[:, 1]) > 0.1:
        aspect = 1  # Many stand, and many lie.
    sides = np.sqrt(min(area, LARGEST_SIDE**2) * np.array([aspect, 1 / aspect]))
    return tuple(max(1, round(side)) for side in sides)
