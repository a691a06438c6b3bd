"""`--import`: runs the modules that register a user's own layers."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path

from jaxnet.errors import DefError, FileError


def import_module(given: str) -> None:
    """Imports a ``.py`` file, or a module that is installed or lies in the current folder."""
    path, name, folder = Path(given).resolve(), given, Path.cwd()
    if is_file := given.endswith(".py"):
        if not path.is_file():
            raise FileError(f"cannot import {given}: there is no such file.")
        name, folder = path.stem, path.parent
    sys.path.append(str(folder))  # Last, so that nothing there stands in for a library.
    importlib.invalidate_caches()
    if is_file and _origin(name) != path:
        raise DefError(f"cannot import {given}: {name!r} names another module. Rename the file.")
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.name == "<module>"]
        where = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
        raise DefError(f"cannot import {given}{where}: {type(error).__name__}: {error}") from None


def _origin(name: str) -> Path | None:
    """The file that importing `name` would run."""
    spec = None if "." in name or name == "__main__" else importlib.util.find_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin else None
