"""Pictures with their labels, which pass wherever `x` and `y` do."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxnet.data.labels import Label
from jaxnet.layers import Shape


@dataclass(frozen=True, repr=False)
class Images:
    """What `images.load` found.

    Attributes:
        x: ``(rows, sy, sx, depth)``. Pictures are uint8, or float32 if some have 16 bits.
        y: Each one's label, or None if they have none. Numbers to predict are floats,
            ``(rows, 1)``. Several labels are ``(rows, len(tags))``, with 1 for each that applies.
        paths: Each one's file, if they came from separate files.
        skipped: The files that could not be used, and why.
        tags: The labels, if each picture may have several.
        original: The files' usual height and width, if `load` chose the size of `x`.
        target: The column of a table that `load` was told holds the labels.
    """

    x: np.ndarray
    y: np.ndarray | None
    paths: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    tags: tuple[Label, ...] = ()
    original: Shape | None = None
    target: str | None = None

    @property
    def has_values(self) -> bool:
        return self.y is not None and self.y.ndim == 2 and self.y.dtype.kind == "f"

    @property
    def classes(self) -> list[Label]:
        """The different labels, sorted."""
        if self.y is None or self.tags or self.has_values:
            return list(self.tags)
        return list(np.unique(self.y).tolist())

    def __repr__(self) -> str:
        size, count = "x".join(map(str, self.x.shape[1:])), len(self.classes)
        kind = f"with any of {count} labels" if self.tags else f"in {count} classes"
        return f"<{len(self.x):,} images of {size}, {'with values' if self.has_values else kind}>"


def targets_of(x: Any, y: Any) -> Any:
    """`y`; or without it, the labels that came with the pictures `x`."""
    return x.y if y is None and isinstance(x, Images) else y


class LazyPictures:
    """Acts as a uint8 array of pictures of one `shape`, but must `read` the rows that it gives."""

    dtype, itemsize, ndim = np.dtype(np.uint8), 1, 4

    def __init__(self, sources: Sequence[Any], read: Callable[[Any], Any], shape: Shape) -> None:
        self.sources, self.read, self.shape = sources, read, (len(sources), *shape)
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = np.arange(len(self))[first]
        pictures = np.empty((*rows.shape, *self.shape[1:]), np.uint8)
        places = pictures.reshape(-1, *self.shape[1:])
        with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
            for i, one in enumerate(
                pool.map(self.read, [self.sources[r] for r in rows.ravel().tolist()])
            ):
                places[i] = one
        return pictures[(*[slice(None)] * rows.ndim, *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
