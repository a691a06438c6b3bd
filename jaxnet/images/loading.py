"""Labelled images from wherever they are kept, in one array."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from jaxnet.data.labels import Label, key
from jaxnet.errors import DataError, DefError, FileError, check_int, warn
from jaxnet.images import arrays, pictures
from jaxnet.layers import volume
from jaxnet.model import Model
from jaxnet.storage import FilePath, file_errors

LARGEST_SIDE = 64
"""Pictures are brought down to this unless a size is given."""
MAX_BYTES = 2**35
CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True, repr=False)
class Images:
    """What `load` found.

    Attributes:
        x: ``(rows, sy, sx, depth)``. Pictures are uint8.
        y: Each one's label, or None if they have none.
        paths: Each one's file, if they came from separate files.
        skipped: The files that could not be used, and why.
    """

    x: np.ndarray
    y: np.ndarray | None
    paths: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def classes(self) -> list[Label]:
        """The different labels, sorted."""
        return [] if self.y is None else list(np.unique(self.y).tolist())

    def __repr__(self) -> str:
        size = "x".join(map(str, self.x.shape[1:]))
        return f"<{len(self.x):,} images of {size}, in {len(self.classes)} classes>"


def load(
    source: FilePath | Sequence[FilePath],
    size: int | tuple[int, int] | None = None,
    *,
    like: Model | None = None,
    part: str = "train",
) -> Images:
    """Reads a folder with a subfolder for each class, picture files, or an npz or IDX file.

    Args:
        source: A path, or a list of picture files and folders.
        size: The side, or ``(sy, sx)``, to scale pictures to. By default they keep their size if
            they share a small one, and are otherwise at most 64 pixels square.
        like: A model whose size and depth to use.
        part: Which arrays of an npz file to take, as in ``x_train`` or ``x_test``.
    """
    given = [source] if isinstance(source, str | os.PathLike) else source
    paths = [Path(path).expanduser() for path in given]
    wanted: tuple[int, ...] = () if size is None else tuple(np.resize(size, 2).tolist())
    for side in wanted:
        check_int("size", side, high=2**14)
    if like is not None:
        wanted = volume(like.inputs.whole_shape)
    if len(paths) == 1 and arrays.holds_arrays(paths[0]):
        return _from_arrays(*arrays.read(paths[0], part), () if like else wanted)
    if wanted[2:] not in ((), (1,), (3,)):
        raise DefError(f"the model takes inputs of shape {wanted}, which are not pictures.")
    return _from_files({file: label for path in paths for file, label in _files(path)}, wanted)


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
        x = np.stack([pictures.fitted(Image.fromarray(one.squeeze()), shape) for one in x])
    if y is not None and y.ndim == 2:
        y = y[:, 0] if y.shape[1] == 1 else y.argmax(axis=1) if (y.sum(axis=1) == 1).all() else y
    if y is not None and y.shape != (len(x),):
        raise DataError(f"there are {len(x)} images, but their labels have the shape {y.shape}.")
    return Images(x, y)


def _files(path: Path) -> list[tuple[Path, str | None]]:
    """The visible files at or under `path`, each with the name of its top subfolder."""
    with file_errors("read", path):
        if not path.is_dir():
            path.open("rb").close()
            return [(path, None)]
        found = []
        for folder, subfolders, names in os.walk(path, followlinks=True):
            for listed in subfolders, names:
                listed[:] = sorted(n for n in listed if n[0] != "." and n.lower() not in CLUTTER)
            label = next(iter(Path(folder).relative_to(path).parts), None)
            found += [(Path(folder, name), label) for name in names]
        return found


def _from_files(files: dict[Path, str | None], wanted: tuple[int, ...]) -> Images:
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
        is_uniform = (
            not np.ptp(shapes[:, :2], axis=0).any() and shapes[0, :2].prod() <= LARGEST_SIDE**2
        )
        side = int(min(LARGEST_SIDE, np.median(shapes[:, :2].min(axis=1))))
        size = wanted or (shapes[0, :2].tolist() if is_uniform else (side, side))
        wanted = (*size, int(shapes[:, 2].max()))
    shape = volume(wanted)
    if (needed := len(files) * int(np.prod(shape))) > MAX_BYTES:
        raise DataError(f"the pictures would take {needed:,} bytes. Choose a smaller size.")
    decoded = each(lambda path: pictures.decode(path, shape))
    if skipped:
        path, reason = min(skipped.items())
        warn(f"{len(skipped)} of {len(files)} files were skipped, such as {path}: {reason}.")
    names: dict[str, str] = {}
    labels = [label and names.setdefault(key(label), label) for label in map(files.get, decoded)]
    y = None if None in labels else np.array(labels)
    return Images(np.stack(list(decoded.values())), y, list(decoded), skipped)
