"""Arrays and metadata in one safetensors file, written atomically. Knows nothing of models."""

import glob
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from jaxnet.errors import FileError, JaxnetError

FilePath = str | os.PathLike[str]

Saved = tuple[dict[str, Any], dict[str, Any]]
"""A description that JSON can hold, and arrays by path."""

FORMAT_VERSION = 2
MAX_JSON_BYTES = 2**30
REPLACE_WAITS = (0.02, 0.1, 0.4, *[1] * 15)


def has_suffix(path: FilePath, *suffixes: str) -> bool:
    return Path(path).name.lower().endswith(suffixes)


@contextmanager
def file_errors(action: str, path: FilePath) -> Iterator[None]:
    """Words the system's errors as ours."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot {action} {path}: {error.strerror or error}.") from error


@contextmanager
def _beside(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """The real place of `path`, and a new, empty file next to it that is removed afterwards."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    with file_errors("write", path):
        if target.exists() and not target.is_file():
            raise FileError(f"cannot write {path}: it is a folder or a device, not a file.")
        temporary.touch(exist_ok=False)
        try:
            yield target, temporary
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is complete. Until then, the old one stays whole."""
    with _beside(path) as (target, temporary):
        with temporary.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        for wait in REPLACE_WAITS:
            with suppress(PermissionError):  # Windows refuses while anyone reads the old file.
                temporary.replace(target)
                return
            time.sleep(wait)
        temporary.replace(target)


def write_atomically(path: FilePath, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def check_writable(path: FilePath) -> None:
    """Raises `FileError` now, if `replacing` would after long work. Changes nothing."""
    with _beside(path):
        return


def check_replaceable(path: FilePath, suffix: str | None, signature: bytes) -> None:
    """Refuses a file that may hold data, as it has neither our `suffix` nor our `signature`."""
    target = Path(path).expanduser()
    with file_errors("write", path):
        if target.is_file() and not (suffix and has_suffix(path, suffix)):
            with target.open("rb") as file:
                start = file.read(2**16)
            if start and signature not in start:
                raise FileError(f"{path} holds something else. Choose another name, or delete it.")


def remove_leftovers(path: FilePath) -> None:
    """Deletes the unfinished copies of `path` that a killed process left."""
    target = Path(path).expanduser().resolve()
    for leftover in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 8}.tmp"):
        leftover.unlink(missing_ok=True)


def read_json(path: FilePath) -> Any:
    """The parsed contents of a JSON file."""
    source = Path(path).expanduser()
    with file_errors("read", path):
        if source.stat().st_size > MAX_JSON_BYTES:
            raise FileError(f"{path} is over the limit for JSON, {MAX_JSON_BYTES:,} bytes.")
        try:
            return json.loads(source.read_bytes())
        except (ValueError, RecursionError) as error:
            raise FileError(f"{path} is damaged, or is not JSON: {error}.") from None


@contextmanager
def damage_errors(path: FilePath) -> Iterator[None]:
    """Blames the file for whatever goes wrong while its contents are put together."""
    try:
        yield
    except FileError:
        raise
    except JaxnetError as error:
        raise FileError(f"cannot load {path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FileError(f"{path} is damaged: its description is wrong ({error!r}).") from error


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def write(path: FilePath, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Saves `arrays` with a `description` that JSON can hold."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **description}, allow_nan=False)
    metadata = {"jaxnet": text, "sha256": _checksum(text, arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read(path: FilePath) -> Saved:
    """What `write` saved. Raises `FileError` if any of it has changed."""
    source = Path(path).expanduser()
    with file_errors("read", path):
        source.open("rb").close()  # For the system's own words on a missing file or a folder.
        try:
            with safetensors.safe_open(source, "numpy") as file:
                metadata = file.metadata() or {}
                if "jaxnet" not in metadata:
                    raise FileError(f"{path} is damaged, or was saved by another library.")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, TypeError, AttributeError) as error:
            raise FileError(f"{path} is damaged, or is not a jaxnet file ({error}).") from None
    if metadata.get("sha256") != _checksum(metadata["jaxnet"], arrays):
        raise FileError(f"{path} is damaged: its contents do not match its checksum.")
    with damage_errors(path):
        description: dict[str, Any] = json.loads(metadata["jaxnet"])
        is_later = description["format_version"] > FORMAT_VERSION
    if is_later:
        raise FileError(
            f"{path} has format version {description['format_version']}, and this jaxnet reads "
            f"up to {FORMAT_VERSION}. Upgrade jaxnet."
        )
    return description, arrays
