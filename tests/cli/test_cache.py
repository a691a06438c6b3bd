import os
import subprocess
import sys

import pandas as pd
import pytest

from jaxnet.cli import cache
from tests.support.nets import CLASSIFIER, blobs, random_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    return cache.folder()


@pytest.mark.slow
def test_a_command_finds_its_code_again_and_survives_torn_files(folder, tmp_path):
    random_model(CLASSIFIER).save(tmp_path / "m.jaxnet")
    pd.DataFrame(blobs()[0]).to_csv(tmp_path / "x.csv", index=False)

    def predict():
        command = [sys.executable, "-m", "jaxnet", "predict", "m.jaxnet", "x.csv", "--proba"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        return done.stdout, done.stderr

    def written():
        return {file: file.stat().st_mtime_ns for file in folder.iterdir()}

    first, files = predict(), written()
    assert {file.name.startswith("jaxnet-") for file in files} == {True, False}
    assert (predict(), written()) == (first, files)
    for file in files:
        os.truncate(file, file.stat().st_size // 2)
    assert predict() == predict() == first


def test_the_oldest_files_go_first(folder):
    for age, name in enumerate("abc"):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (0, 1000 - age))
    cache.trim(250)
    assert sorted(file.name for file in folder.iterdir()) == ["a", "b"]


@pytest.mark.skipif(os.name != "posix", reason="it sets a mode")
def test_a_folder_that_others_can_write_to_is_not_used(folder):
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert cache.folder() is None
