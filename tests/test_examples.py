"""Each example runs, learns and leaves its picture."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
LEARNED = {
    "autoencoder": lambda v: v["explained"] > 0.45,  # Two principal components keep 0.29.
    "classify_2d": lambda v: v["accuracy"] > 0.95,
    "custom_layer": lambda v: v["accuracy"] > 0.95,
    "ffnet": lambda v: min(v["accuracies"].values()) > 0.95,
    "magicnet": lambda v: v["score"] > 0.92,
    "own_loop": lambda v: v["accuracy"] > 0.88,
    "paint": lambda v: v["r2"] > 0.85,
    "q_learning": lambda v: v["learned"] > v["random"] + 1,
    "regression_1d": lambda v: v["r2"] > 0.97,
    "signals": lambda v: v["accuracy"] > 0.93,
    "unet": lambda v: v["iou"] > 0.9,
    "trainers": lambda v: min(v["accuracies"].values()) > 0.8,
}

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").stat().st_size > 5000
        return variables

    return run


@pytest.mark.parametrize("name", LEARNED)
def test_an_example_learns(run, name):
    assert LEARNED[name](run(name))


@pytest.mark.parametrize(
    ("name", "file", "least"), [("mnist", "mnist", 0.8), ("cifar10", "cifar10_sample", 0.3)]
)
def test_an_example_learns_from_a_few_real_images(run, data, tmp_path, name, file, least):
    arrays = np.load(data / "images" / f"{file}.npz")
    np.savez(tmp_path / "few.npz", **{key: array[:2000] for key, array in arrays.items()})
    assert run(name, "few.npz")["accuracy"] > least


def test_a_unet_finds_real_strokes(run, data):
    assert run("unet", data / "images" / "mnist.npz")["iou"] > 0.9


def test_a_transformer_matches_nanogpts_published_loss_on_shakespeare(data, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["characters", str(data / "sequences" / "shakespeare.txt")])
    assert runpy.run_path(str(EXAMPLES / "characters.py"))["loss"] <= 1.88


def test_convnetjs_reads_digits_in_a_browser(run, convnetjs_file, page, tmp_path):
    variables, read = run("web", convnetjs_file), []
    page.goto((tmp_path / "digits.html").as_uri())
    for _ in range(10):
        read.append(int(page.inner_text("output")[0]))
        page.click("#sample")
    assert read == variables["model"].predict(variables["x"][:10]).tolist()
    assert np.mean(read == np.arange(10)) >= 0.8


def test_the_example_for_many_devices_runs_on_one_machine(tmp_path):
    command = [sys.executable, EXAMPLES / "many_devices.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert float(printed.rpartition("on 2 devices:")[2].strip().rstrip("%")) > 95


def test_no_example_is_left_out():
    others = {"digits", "mnist", "cifar10", "web", "many_devices", "characters"}
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {*LEARNED, *others}
