import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxnet
from jaxnet import storage
from jaxnet.errors import FileError
from tests.support.nets import CLASSIFIER, REGRESSOR, assert_same, blobs, line, random_model


@pytest.fixture
def saved(tmp_path):
    random_model(CLASSIFIER).save(tmp_path / "model.jaxnet")
    return tmp_path / "model.jaxnet"


def test_a_file_alone_restores_weights_and_preprocessing(tmp_path):
    x, y = line()
    table = pd.DataFrame(x * 100, columns=["a", "é", "c/d", "=1"])
    model, _ = jaxnet.fit(REGRESSOR, table, y + 1e6, standardize=True, learning_rate=0.01)
    model.save(tmp_path / "m")
    loaded = jaxnet.load(tmp_path / "m")

    assert loaded.net == model.net
    assert_same(loaded.predict(table.iloc[:, ::-1]), model.predict(table))


def test_an_ensemble_loads_as_an_ensemble(tmp_path):
    ensemble, (x, _) = jaxnet.Ensemble([random_model(CLASSIFIER, i) for i in range(12)]), blobs()
    ensemble.save(tmp_path / "m")
    assert_same(jaxnet.load(tmp_path / "m").predict_proba(x), ensemble.predict_proba(x))


def test_a_transposed_array_keeps_its_values(tmp_path):
    array = np.arange(6).reshape(2, 3).T
    storage.write(tmp_path / "m", {}, {"a": array})
    assert_same(storage.read(tmp_path / "m")[1], {"a": array})


def test_any_truncation_or_flipped_bit_is_called_damage(saved):
    content = saved.read_bytes()
    for i in range(len(content)):
        flipped = content[:i] + bytes([content[i] ^ 1 << i % 7]) + content[i + 1 :]
        for altered in (content[:i], flipped):
            saved.write_bytes(altered)
            with pytest.raises(FileError, match="damaged"):
                jaxnet.load(saved)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(FileError, match="cannot read .*nothing: No such file"):
        jaxnet.load(tmp_path / "nothing")
    with pytest.raises(FileError, match="cannot write .*m: No such file"):
        random_model(CLASSIFIER).save(tmp_path / "nothing" / "m")
    with pytest.raises(FileError, match="it is a folder"):
        random_model(CLASSIFIER).save(tmp_path)


def test_a_later_format_is_refused(tmp_path):
    storage.write(tmp_path / "m", {"format_version": 99}, {})
    with pytest.raises(FileError, match="format version 99.*Upgrade"):
        jaxnet.load(tmp_path / "m")


def test_a_full_disk_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, os.strerror(28))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left"):
        random_model(CLASSIFIER, 1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_kill_during_a_save_leaves_the_old_file(saved):
    code = (
        "import os, sys; from jaxnet import storage;"
        "os.fsync = lambda descriptor: os.kill(os.getpid(), 9);"
        "storage.write(sys.argv[1], {}, {'a': [1.0]})"
    )
    before = saved.read_bytes()
    assert subprocess.run([sys.executable, "-c", code, saved]).returncode == -signal.SIGKILL
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    "save",
    [
        jaxnet.Model.save,
        jaxnet.onnx.save,
        jaxnet.convnetjs.save,
        lambda model, path: jaxnet.report(model, path=path),
    ],
)
def test_nothing_replaces_a_data_file(save, tmp_path):
    for _ in range(2):
        save(random_model(CLASSIFIER), tmp_path / "ours")
    (data := tmp_path / "data.csv").write_text("a,b\n1,2\n")
    with pytest.raises(FileError, match="holds something else"):
        save(random_model(CLASSIFIER), data)
    assert data.read_text() == "a,b\n1,2\n"


def test_a_save_waits_for_a_reader_as_windows_needs(saved, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 2, Path.replace

    def held(*paths):
        if refusals:
            raise refusals.pop()
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", held)
    random_model(CLASSIFIER, 1).save(saved)
    assert_same(jaxnet.load(saved).params, random_model(CLASSIFIER, 1).params)
