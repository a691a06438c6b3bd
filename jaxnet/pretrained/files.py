"""A published net's files: in a folder, or on the Hugging Face Hub."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxnet import storage
from jaxnet.errors import FileError, warn

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/mobilenetv3_small_100.lamb_in1k": "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


class Files:
    """Each is fetched when it is first asked for. The hub's client keeps only whole downloads."""

    def __init__(self, source: storage.FilePath) -> None:
        self.name, self.folder = str(source), Path(source).expanduser()
        self.revision = REVISIONS.get(self.name)
        if not (self.folder.is_dir() or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name)):
            raise FileError(
                f"{source} is neither a folder nor the name of a published net, such as "
                f"{', '.join(REVISIONS)}."
            )

    def json(self, file: str) -> Any:
        return storage.read_json(self.path(file))

    def weights(self) -> dict[str, np.ndarray]:
        path = self.path("model.safetensors")
        with storage.file_errors("read", path):
            try:
                return safetensors.numpy.load_file(path)
            except safetensors.SafetensorError as error:
                raise FileError(
                    f"{path.resolve()} is damaged ({error}). Delete it, and fetch it again."
                ) from None

    def path(self, file: str) -> Path:
        if self.folder.is_dir():
            return self.folder / file
        try:
            return Path(self._download(file))
        except Exception as error:  # The client passes on those of whichever HTTP library it uses.
            reason = textwrap.shorten(str(error).split(". ")[0], 200)
            raise FileError(
                f"cannot fetch {file} of {self.name} ({reason}). Check the name and the network, "
                f"and try again. Or run `hf download {self.name} --local-dir FOLDER` on another "
                "machine, and give that folder in place of the name."
            ) from error

    def _download(self, file: str) -> str:
        from huggingface_hub import constants, errors, hf_hub_download

        # Mirrors' users set this to years, at which the client overflows as it connects.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
        try:
            return str(hf_hub_download(self.name, file, revision=self.revision))
        except errors.RevisionNotFoundError:
            if self.revision is None:
                raise
        warn(f"the hub lacks the tested revision of {self.name}, so its latest is used.")
        self.revision = None
        return self._download(file)
