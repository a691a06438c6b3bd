"""Keeps compiled code between commands, in a folder of the user's own."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 2**27
DAMAGE = "persistent compilation cache entry"
"""JAX warns with these words of a file that it cannot read or write, and goes on without it."""


def folder() -> Path | None:
    """None if it is turned off, or if someone else could put code there."""
    name = os.environ.get("JAXNET_CACHE", platformdirs.user_cache_dir("jaxnet"))
    if not name or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return None
    path = Path(name, "compiled")
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        facts = path.stat()
    except OSError:
        return None
    is_private = os.name == "nt" or (facts.st_uid == os.getuid() and not facts.st_mode & 0o022)
    return path if is_private else None


def enable() -> None:
    if path := folder():
        import jax

        trim(MAX_BYTES)
        jax.config.update("jax_compilation_cache_dir", str(path))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def trim(most_bytes: int) -> None:
    """Deletes the oldest files. Another command may be doing the same."""
    with suppress(OSError):
        path = folder()
        files = {file: file.stat() for file in path.iterdir()} if path else {}
        for file in sorted(files, key=lambda file: -files[file].st_mtime):
            if (most_bytes := most_bytes - max(1, files[file].st_size)) < 0:
                file.unlink()
