"""Files from every format version open, and predict what they predicted when they were saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxnet
from jaxnet.formats.loading import KINDS
from jaxnet.storage import FORMAT_VERSION
from tests.support.nets import CLASSIFIER, assert_close

X = np.sin(np.arange(240.0)).reshape(60, 4).round(2)
RUN = {"net_or_model": CLASSIFIER, "x": X, "y": X[:, :3].argmax(axis=1), "learning_rate": 0.05}
FOLDERS = [Path(__file__).parent / "saved" / f"v{n + 1}" for n in range(FORMAT_VERSION)]
ROWS = [
    {"price": 0.4, "town": "Köln", "day": "2024-03-05", "member": "yes"},
    {"price": None, "town": "Oslo", "day": "2025-01-31", "member": "no"},
]


def rows_for(kind):
    if kind == "model":
        return np.arange(128, dtype=np.uint8).reshape(2, 8, 8, 1)
    return ROWS if kind in ("table", "magicnet") else X[:2]


@pytest.mark.parametrize("kind", [*KINDS, "checkpoint"])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_file_predicts_the_same(folder, kind):
    loaded, outputs = (
        jaxnet.load(folder / f"{kind}.jaxnet"),
        json.loads((folder / "outputs.json").read_text()),
    )
    model = getattr(loaded, "model", getattr(loaded, "model_", loaded))
    assert_close(model.outputs(rows_for(kind)), np.array(outputs[kind]), 1e-5)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_checkpoint_resumes(folder, tmp_path):
    path = shutil.copy(folder / "checkpoint.jaxnet", tmp_path)
    before = jaxnet.load(path).history["loss"]
    _, history = jaxnet.fit(**RUN, epochs=3, checkpoint=path)
    assert history["loss"][:2] == before
    assert history["loss"][2] < before[1]
