"""Files from every format version open, and predict what they predicted when they were saved."""

import json
import pickle
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxnet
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
    if kind in ("tagger", "text"):
        return [[0, 4, 2], [3, 1, 1]] if kind == "tagger" else ["it was good", "a dull, bad day"]
    return ROWS if kind in ("table", "magicnet", "amounts") else X[:2]


FIRST_KINDS = ["model", "ensemble", "trainer", "table", "magicnet", "checkpoint"]
FILES = [(folder, kind) for folder in FOLDERS for kind in FIRST_KINDS]
FILES += [(folder, kind) for folder in FOLDERS[1:] for kind in ("tagger", "text", "amounts")]


@pytest.mark.parametrize(("folder", "kind"), FILES, ids=lambda part: getattr(part, "name", part))
def test_a_saved_file_predicts_the_same(folder, kind):
    loaded, outputs = (
        jaxnet.load(folder / f"{kind}.jaxnet"),
        json.loads((folder / "outputs.json").read_text()),
    )
    model = getattr(loaded, "model", getattr(loaded, "model_", loaded))
    assert_close(model.outputs(rows_for(kind)), np.array(outputs[kind]), 1e-5)
    if kind == "amounts":
        assert_close(loaded.predict_interval(ROWS), np.array(outputs["intervals"]), 1e-5)


def carried_on(folder, scratch):
    """The weights after each saved run goes on, and what the pickled estimator predicts."""
    path = shutil.copy(folder / "checkpoint.jaxnet", scratch)
    trainer = jaxnet.load(folder / "trainer.jaxnet")
    for row in range(5):
        trainer.train(X[row], RUN["y"][row])
    models = {"checkpoint": jaxnet.fit(**RUN, epochs=3, checkpoint=path)[0]}
    models["trainer"] = trainer.model
    estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    return {"estimator": estimator.predict_proba(X[:2]).tolist()} | {
        name: np.concatenate(jax.tree.leaves(model.params), axis=None).tolist()
        for name, model in models.items()
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_saved_runs_go_on_as_they_did_in_their_own_version(folder, tmp_path):
    expected = json.loads((folder / "later.json").read_text())
    assert_close(carried_on(folder, tmp_path), expected, 1e-5)
