"""Where the commands write: messages, and files that must not replace an input."""

from pathlib import Path

import click

from jaxnet import storage
from jaxnet.errors import DefError

PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".parquet")
KNOWN = {*PICTURES, *TABLES, ".npz", ".json", ".onnx", ".jaxnet", ".html", ".pdf"}


def say(message: object) -> None:
    click.echo(message, err=True)


def check_output(output: str, suffixes: tuple[str, ...], *inputs: str | None) -> None:
    """Refuses, before any work, an output that cannot be written or would replace an input."""
    if any(Path(output).resolve() == Path(given).resolve() for given in inputs if given):
        raise DefError(f"{output} is both an input and the output. Choose another name.")
    if Path(output).suffix.lower() in KNOWN - {*suffixes}:
        raise DefError(f"{output} names another format than this writes. End it in {suffixes[0]}.")
    storage.check_writable(output)
