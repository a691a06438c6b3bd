import json

import numpy as np
import pytest

import jaxnet
from jaxnet import convnetjs
from jaxnet.errors import DataError, FileError
from tests.support.nets import CONVNET, assert_close, assert_same, random_batch, random_model
from tests.support.reference import each_case

REAL = [
    "rldemo_qnet",
    "mnist_snapshot",
    "cifar10_snapshot",
    "gesture_python_export",
    "digits_sigmoid_wrapped",
    "generated_magicnet_iris",
    "generated_pre2014_no_pad",
]


@pytest.mark.parametrize("name", REAL)
def test_users_files_predict_what_convnetjs_predicts(data, float64, name):
    expected = json.loads((data / "models" / f"{name}.expected.json").read_text())
    model = jaxnet.load(data / "models" / f"{name}.json")
    exported_again = convnetjs.load(convnetjs.to_json(model))

    for each in (model, exported_again):
        assert_close(each.outputs(expected["inputs"]), np.array(expected["outputs"]))


def test_a_layer_from_a_fork_is_named_with_its_index(data):
    with pytest.raises(FileError, match=r"layers\[2\]: unknown layer type 'step'"):
        convnetjs.load(data / "models" / "ascii95_unknown_layer.json")


def test_the_cifar_demo_keeps_its_accuracy(data):
    images = np.load(data / "images" / "cifar10_sample.npz")
    x, y = images["x_test"][:200], images["y_test"][:200]
    model = convnetjs.load(data / "models" / "cifar10_snapshot.json")
    assert model.with_pixel_scaling(1 / 255, -0.5).evaluate(x, y)["accuracy"] == 0.795


@each_case("convnetjs_misc", kind="magicnet")
def test_a_magicnet_predicts_the_mean_of_its_nets(float64, case):
    ensemble = convnetjs.load(case["json"])
    assert_close(ensemble.predict_proba(case["inputs"]), np.array(case["predict_soft"]))
    assert ensemble.predict(case["inputs"]).tolist() == case["predict"]


@pytest.fixture
def saved():
    return convnetjs.to_json(random_model(CONVNET))


def test_an_imported_model_refuses_pixels_until_told_their_scale(saved):
    model, x = convnetjs.load(saved), np.arange(30, dtype=np.uint8)[None]
    with pytest.raises(DataError, match="with_pixel_scaling"):
        model.predict(x)
    scaled = model.with_pixel_scaling(1 / 255, -0.5)
    assert_close(scaled.predict_proba(x), model.predict_proba(x / 255 - 0.5), 1e-6)


def test_missing_decay_multipliers_are_1(saved):
    del saved["layers"][1]["l1_decay_mul"], saved["layers"][1]["l2_decay_mul"]
    assert convnetjs.load(saved).net.decay_multipliers["conv1"]["w"] == (1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_a_windows_editor(saved, tmp_path, encoding):
    path, (x, _) = tmp_path / "NET.JSON", random_batch(CONVNET)
    path.write_text(json.dumps(saved, indent=1), encoding, newline="\r\n")
    assert_same(jaxnet.load(path).outputs(x), convnetjs.load(saved).outputs(x))


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (1, {"filters": []}, r"layers\[1\] \(conv\): 'filters' must be a list"),
        (1, {"biases": {"w": [1, None]}}, "not a finite number"),
        (1, {"biases": {"w": {"0": 1}}}, "expected 2 weights"),
        (1, {"stride": 0}, r"layers\[1\]: stride must be"),
        (2, {"out_depth": 3}, r"layers\[2\] \(relu\): its output is stored as"),
        (0, {"out_depth": 10**9}, "the limit is"),
        (5, {"layer_type": "relu"}, "last def is a loss"),
    ],
)
def test_an_altered_net_is_refused_with_the_cause(saved, index, change, message):
    saved["layers"][index] |= change
    with pytest.raises(FileError, match=message):
        convnetjs.load(saved)


@pytest.mark.parametrize(
    "text", ["", '{"layers": [', "[" * 10**5, "[]", '{"nets": []}', "3"], ids=len
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "net.json").write_text(text)
    with pytest.raises(FileError, match="net.json"):
        convnetjs.load(tmp_path / "net.json")


def test_weights_may_have_the_extra_keys_of_an_old_browsers_typed_array(saved):
    expected = convnetjs.load(saved).params
    for vol in saved["layers"][1]["filters"]:
        extras = {"length": 9, "byteOffset": 0, "buffer": {"byteLength": 72}}
        vol["w"] = {str(i): value for i, value in enumerate(vol["w"])} | extras
    assert_same(convnetjs.load(saved).params, expected)
