"""The command, with a user's layers, sequences, and outputs at each position."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxnet import Net
from tests.cli.test_commands import run as run
from tests.support.nets import assert_close, inputs, random_model, regression, softmax

SIGNAL = {"type": "input", "length": 5, "out_depth": 2}
X, LENGTHS = np.random.default_rng(0).normal(size=(3, 5, 2)), np.array([4, 1, 3], np.uint8)
ROWS = [one[:length] for one, length in zip(X, LENGTHS, strict=True)]
MODULE = """
import dataclasses, jaxnet

@jaxnet.layers.register("twice")
@dataclasses.dataclass(frozen=True)
class Twice(jaxnet.layers.Layer):
    def apply(self, params, x):
        return 2 * x

    onnx = apply
"""


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_an_imported_layer_trains_loads_and_converts():
    def command(line):
        words = [sys.executable, "-P", "-m", "jaxnet", *line.split()]
        return subprocess.run(words, capture_output=True, text=True)

    Path("mine.py").write_text(MODULE)
    Path("defs.json").write_text('[{"type": "twice"}]')
    train = "train shop.csv --target verdict --net defs.json --epochs 1 -o m.jaxnet"
    assert command(f"{train} --import mine.py --import mine").returncode == 0
    assert "--import" in command("summary m.jaxnet").stderr
    assert command("convert m.jaxnet m.onnx --import mine").stderr == "Saved m.onnx.\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.py", "no such file"),
        ("absent", "No module named 'absent'"),
        ("faulty.py", "(faulty.py, line 2): ZeroDivisionError"),
        ("json.py", "Rename the file"),
    ],
)
def test_a_failed_import_names_its_cause(run, monkeypatch, name, cause):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for file in "faulty.py", "json.py":
        Path(file).write_text("\n1 / 0")
    status, _, message = run(f"summary m.jaxnet --import {name}")
    assert status == 1
    assert cause in message


@pytest.mark.slow
@pytest.mark.parametrize("each", [False, True])
def test_sequences_come_from_an_npz_file_with_their_lengths(run, each):
    (model := random_model(Net([SIGNAL, softmax(2, each=each)]))).save("m.jaxnet")
    y = (X[..., 0] > 0).astype(int) if each else np.array([0, 1, 1])
    np.savez("s.npz", x_test=X, lengths_test=LENGTHS, y_test=y, x_train=-X, lengths_train=[5] * 3)

    table = pd.read_csv(io.StringIO(run("predict m.jaxnet s.npz --proba")[1]))
    assert_close(table[["p_0", "p_1"]].to_numpy(), np.vstack(model.outputs(ROWS)), 1e-6)
    if each:
        assert table["row"].tolist() == [0, 0, 0, 0, 1, 2, 2, 2]
        assert table["step"].tolist() == [0, 1, 2, 3, 0, 0, 1, 2]
    expected = model.evaluate(ROWS, [(one[:, 0] > 0) * 1 for one in ROWS] if each else y)
    assert json.loads(run("evaluate m.jaxnet s.npz --json")[1]) == expected
    assert run("report m.jaxnet s.npz -o r.html")[0] == run("convert m.jaxnet m.onnx")[0] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict signal.jaxnet shop.csv", "needs an npz file"),
        ("evaluate signal.jaxnet s.npz", "an array y"),
        ("predict pixels.jaxnet s.npz", "5 x 2 positions"),
        ("train s.npz --net defs.json -o m.jaxnet", "Use jaxnet.fit"),
    ],
)
def test_what_the_command_cannot_do_is_refused(run, line, cause):
    random_model(Net([SIGNAL, softmax(2)])).save("signal.jaxnet")
    random_model(Net([inputs(5, 2, 1), regression(1, each=True)])).save("pixels.jaxnet")
    Path("defs.json").write_text(json.dumps([SIGNAL]))
    np.savez("s.npz", x=X)
    status, _, message = run(line)
    assert status == 1
    assert cause in message
