"""Opens a saved file as whatever it holds."""

import pkgutil
from typing import Any

from jaxnet import storage
from jaxnet.formats import convnetjs
from jaxnet.model import saving

KINDS = {
    "model": "jaxnet.model:Model",
    "ensemble": "jaxnet.model:Ensemble",
    "trainer": "jaxnet.train:Trainer",
    "magicnet": "jaxnet.magic:MagicNet",
}
"""The class for each kind of file. It is imported only if it is needed."""


def load(path: storage.FilePath) -> Any:
    """What `save` wrote to `path`; or a ConvNetJS net, if the name ends in ``.json``.

    It never runs code from the file. Raises `FileError` if the file is missing or damaged.
    """
    return _open(path, KINDS)


def load_model(path: storage.FilePath) -> Any:
    """`load`, but of a MagicNet just the model, which opens without scikit-learn."""
    return _open(path, KINDS | {"magicnet": KINDS["ensemble"]})


def _open(path: storage.FilePath, classes: dict[str, str]) -> Any:
    if storage.has_suffix(path, ".json"):
        return convnetjs.load(path)
    description, arrays = saving.read(path)
    with storage.damage_errors(path):
        return pkgutil.resolve_name(classes[description["kind"]]).from_saved(description, arrays)
