"""Small nets with random weights, in the files that timm and transformers publish."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from jaxnet import pretrained
from jaxnet.errors import FileError

RECORDED = Path(__file__).parents[1] / "reference" / "published.json"
TEXTS = ["The cat sat.", "", "Naïve cats, 日本語 and [SEP] dogs!", "a dog sat on the mat " * 60]


def pixels(side, rows=2):
    """Smooth waves with some noise."""
    rng, (y, x) = np.random.default_rng(side), np.indices((side, side))[..., None] / side
    a, b, c = rng.uniform(-12, 12, (3, rows, 1, 1, 3))
    waves = 128 + 100 * np.sin(a * y + b * x + c)
    return (waves + rng.uniform(-25, 25, waves.shape)).astype(np.uint8)


def weights(layout):
    """Of sizes at which each layer matters, and the outputs neither die nor explode."""
    rng, arrays = np.random.default_rng(0), {}
    for name, shape in layout.items():
        if name.endswith(("running_var", "weight", "lambda1")) and len(shape) == 1:
            array = rng.uniform(0.6, 1.4, shape)
        else:
            spread = 1.2 / np.sqrt(np.prod(shape[1:])) if name.endswith("weight") else 0.2
            array = rng.normal(0, spread, shape)
        arrays[name] = np.asarray(array, np.float32)
    return arrays


def write(folder, case):
    for name, content in case["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    safetensors.numpy.save_file(weights(case["layout"]), folder / "model.safetensors")
    return folder


def recorded(group):
    """The "small" cases or the "real" ones, by name."""
    return json.loads(RECORDED.read_text())[group]


@contextmanager
def if_offered():
    """Only the hub's own word that it lacks a net skips the test."""
    try:
        yield
    except FileError as error:
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) in (403, 404):
            pytest.skip(str(error))
        raise


@if_offered()
def fetched(name):
    return pretrained.load(name)
