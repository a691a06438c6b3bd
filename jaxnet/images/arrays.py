"""Files that hold many images: NumPy's npz, and MNIST's IDX."""

import gzip
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jaxnet.errors import FileError
from jaxnet.storage import file_errors, has_suffix

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def holds_arrays(path: Path) -> bool:
    return has_suffix(path, ".npz") or bool(re.search(r"[-.]idx\d?(-ubyte)?(\.gz)?$", path.name))


def read(path: Path, part: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The images, and their labels if they can be found."""
    with _errors(path):
        if has_suffix(path, ".npz"):
            return _npz(path, part)
        name = path.name.replace("images", "labels").replace("idx3", "idx1")
        has_labels = name != path.name and path.with_name(name).exists()
        return _idx(path), _idx(path.with_name(name)) if has_labels else None


def lengths(path: Path, part: str) -> np.ndarray | None:
    """Those of the sequences that `read` finds in an npz file, if it has them."""
    with _errors(path), np.load(path, allow_pickle=False) as file:
        names = {name.lower(): name for name in file}
        name = f"lengths_{part}" if f"x_{part}" in names else "lengths"
        return file[names[name]] if name in names else None


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    with file_errors("read", path):
        try:
            yield
        except (ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise FileError(f"cannot read {path}: {error}") from None


def _npz(path: Path, part: str) -> tuple[np.ndarray, np.ndarray | None]:
    with np.load(path, allow_pickle=False) as file:
        names = {name.lower(): name for name in file}
        for x, y in (f"x_{part}", f"y_{part}"), ("x", "y"), ("images", "labels"):
            if x in names:
                return file[names[x]], file[names[y]] if y in names else None
        raise ValueError(f"it holds {list(file)}, and none is x_{part}, x or images.")


def _idx(path: Path) -> np.ndarray:
    with gzip.open(path) if has_suffix(path, ".gz") else path.open("rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or any(magic[:2]) or magic[2] not in IDX_TYPES:
            raise ValueError("it is not an IDX file.")
        shape, dtype = np.frombuffer(file.read(4 * magic[3]), ">u4").tolist(), IDX_TYPES[magic[2]]
        values = np.frombuffer(file.read(), dtype)
    if len(values) != math.prod(shape):
        raise ValueError(f"it is damaged: it holds {len(values):,} values for the shape {shape}.")
    return values.reshape(shape).astype(values.dtype.newbyteorder("="), copy=False)
