"""Published nets give what their own libraries gave, as tests/reference/record_published.py saw."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.special

import jaxnet
from jaxnet import pretrained
from jaxnet.errors import DataError, FileError
from tests.support import published
from tests.support.published import TEXTS
from tests.support.reference import slow_except

SMALL = published.recorded("small")


def assert_matches(model, expected):
    x = TEXTS if model.inputs.kind == "text" else published.pixels(model.net.in_shape[0])
    logits = model.block_logits(model.inputs.check(x))
    assert np.abs(np.diff(expected, axis=0)).max() > 0.005
    np.testing.assert_allclose(logits[:, : len(expected[0])], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", slow_except(SMALL, ["dinov2", "resnet18"]))
def test_small_random_nets_match_their_libraries(name, tmp_path):
    assert_matches(pretrained.load(published.write(tmp_path, SMALL[name])), SMALL[name]["outputs"])


@pytest.mark.slow
@pytest.mark.parametrize("name", pretrained.NAMES)
def test_real_nets_match_their_libraries(name):
    assert_matches(published.fetched(name), published.recorded("real")[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small_050", "dinov2"])
def test_nets_for_pictures_go_to_onnx_with_their_scaling(name, tmp_path):
    model = pretrained.load(published.write(tmp_path, SMALL[name]))
    margin = (model.inputs.size[0] - model.net.in_shape[0]) // 2
    x = np.pad(published.pixels(model.net.in_shape[0]), [(0, 0), *[(margin, margin)] * 2, (0, 0)])
    session = onnxruntime.InferenceSession(jaxnet.onnx.to_onnx(model).SerializeToString())
    expected = np.array(SMALL[name]["outputs"])
    expected = expected if name == "dinov2" else scipy.special.softmax(expected, axis=1)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], expected, atol=1e-4)


def test_a_saved_encoder_takes_raw_text_without_its_folder(tmp_path):
    pretrained.load(published.write(tmp_path / "net", SMALL["bert"])).save(tmp_path / "m.jaxnet")
    (tmp_path / "net").rename(tmp_path / "gone")
    model = jaxnet.load(tmp_path / "m.jaxnet")
    np.testing.assert_allclose(
        model.features(pd.Series(TEXTS)), SMALL["bert"]["outputs"], atol=1e-4
    )
    for bad, words in ("one", r"pass \[x\]"), (["a", None], "row 1 is None"), ([], "list of str"):
        with pytest.raises(DataError, match=words):
            model.features(bad)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("resnet18", {"architecture": "resnet18d"}, "architecture 'resnet18d'"),
        ("resnet18", {"model_args": {"act_layer": "silu"}}, "only the plain one"),
        ("bert", {"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ("bert", {"num_hidden_layers": 1}, "such as 'encoder.layer.1"),
        ("dinov2", {"num_hidden_layers": 3}, "lack 'encoder.layer.2"),
    ],
)
def test_a_net_that_would_give_other_outputs_is_refused(name, change, words, tmp_path):
    config = published.write(tmp_path, SMALL[name]) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(FileError, match=words):
        pretrained.load(tmp_path)


def test_damaged_weights_are_named(tmp_path):
    path = published.write(tmp_path, SMALL["resnet18"]) / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(FileError, match="model.safetensors is damaged"):
        pretrained.load(tmp_path)
