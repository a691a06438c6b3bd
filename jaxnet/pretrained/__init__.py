"""Published nets, as ordinary models of our own layers."""

from jaxnet import storage
from jaxnet.errors import DefError, FileError, check_int
from jaxnet.model import Model
from jaxnet.pretrained import convnets, encoders
from jaxnet.pretrained.files import REVISIONS, Files
from jaxnet.pretrained.text import Text

__all__ = ["NAMES", "Text", "load"]

NAMES = tuple(REVISIONS)
"""The nets that are tested, each of which is fetched at a fixed revision."""

ARCHITECTURES = {
    **dict.fromkeys(convnets.RESNETS, convnets.resnet),
    **dict.fromkeys(convnets.MOBILENETS, convnets.mobilenet),
    "dinov2": encoders.dinov2,
    "bert": encoders.bert,
}


def load(name_or_folder: storage.FilePath, *, size: int | None = None) -> Model:
    """A published net, with its weights and its way of preparing pictures or text.

    Args:
        name_or_folder: A name on the Hugging Face Hub, such as "timm/resnet18.a1_in1k", which is
            downloaded once; or a folder with the same files.
        size: The side of the pictures that the net takes, if not the published one.

    Raises:
        FileError: The files cannot be had, are damaged, or hold another architecture.
    """
    if size is not None:
        check_int("size", size, 32, 2**11)
    files = Files(name_or_folder)
    with storage.damage_errors(name_or_folder):
        config = files.json("config.json")
        architecture = config.get("architecture") or config.get("model_type")
        if architecture not in ARCHITECTURES:
            raise FileError(
                f"{name_or_folder} has the architecture {architecture!r}, which jaxnet does not "
                f"know. It loads {', '.join(ARCHITECTURES)}."
            )
        if size and architecture == "bert":
            raise DefError("it takes text, and size is for pictures.")
        return ARCHITECTURES[architecture](files, config, size)
