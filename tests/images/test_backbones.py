"""Training from a backbone. The quick tests use a tiny one in place of the published nets."""

import tracemalloc
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

import jaxnet
from jaxnet import images, pretrained
from jaxnet.data import Classes, Dataset
from jaxnet.errors import DataError, DefError, FileError, JaxnetWarning
from jaxnet.images import backbones, loading
from jaxnet.images.heads import Head
from jaxnet.layers import Softmax
from tests.support import published
from tests.support.nets import inputs, random_model

COLOURS = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for i in range(30):
        pixels = rng.integers(60, size=(100, 130, 3)) + (60 + 4 * i) * np.eye(3)[i % 3]
        (root / COLOURS[i % 3]).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(root / COLOURS[i % 3] / f"{i}.jpg")
    return root


@pytest.fixture(scope="module")
def tiny():
    net = jaxnet.Net(
        [
            {"type": "input", "out_sx": 96, "out_sy": 96, "out_depth": 3},
            {"type": "conv", "sx": 8, "stride": 8, "filters": 8, "activation": "tanh"},
            {"type": "global_avgpool"},
            {"type": "softmax", "num_classes": 7},
        ]
    )
    return jaxnet.Model(net, net.init(jax.random.key(0))).with_pixel_scaling(1 / 255)


def test_photos_get_a_backbone_and_one_file_predicts_from_them(
    photos, tiny, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(pretrained, "load", lambda name, size: tiny)
    model, history = images.fit(images.load(photos))
    assert "facebook/dinov2-small at 224 pixels: the most accurate" in capsys.readouterr().err
    assert history["val_accuracy"] == [1]
    np.testing.assert_array_equal(model.params["conv1"]["w"], tiny.params["conv1"]["w"])
    model.save(tmp_path / "m.jaxnet")
    model = jaxnet.load(tmp_path / "m.jaxnet")
    held = images.load(photos, like=model)
    monkeypatch.setattr(loading, "HELD_BYTES", 0)
    on_disk = images.load(photos, like=model)
    assert not isinstance(on_disk.x, np.ndarray)
    np.testing.assert_array_equal(on_disk.x, held.x)
    assert model.predict(on_disk).tolist() == [path.parent.name for path in held.paths]


def test_the_net_goes_by_the_size_of_the_job_and_small_pictures_need_none():
    def of(rows, side=224):
        return images.Images(np.broadcast_to(np.uint8(0), (rows, side, side, 3)), None)

    assert "dinov2" in backbones.chosen(of(500), 0, None)[0].name
    assert "mobilenet" in backbones.chosen(of(500), 5, None)[0].name
    assert "mobilenet" in backbones.chosen(of(20_000), 0, None)[0].name
    assert "dinov2" in backbones.chosen(of(20_000), 0, 3600)[0].name
    assert [backbones.are_photos(of(9, side)) for side in (28, 64, 96)] == [False, False, True]


@pytest.mark.slow
def test_without_the_default_weights_it_trains_from_scratch_but_a_named_net_is_needed(
    photos, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a, **k: 1 / 0)
    found = images.load(photos)
    with pytest.warns(JaxnetWarning, match="from scratch.*hf download.*--backbone"):
        model, history = images.fit(found, epochs=3, validation=0.2)
    assert model.net.in_shape == found.x.shape[1:]
    assert len(history["val_loss"]) == 3
    with pytest.warns(JaxnetWarning, match="validation holds arrays"):
        images.fit(found, epochs=3, validation=(found.x, found.y))
    with pytest.raises(FileError, match="cannot fetch"):
        images.fit(found, backbone="timm/resnet18.a1_in1k")


@pytest.mark.slow
def test_from_scratch_the_epoch_that_validation_finds_best_is_returned(photos):
    found = images.load(photos, 8)
    contrary = images.Images(found.x, np.roll(found.y, 10))
    model, history = images.fit(found, [], epochs=9, validation=contrary)
    assert model.evaluate(contrary)["loss"] == pytest.approx(history["val_loss"][0], rel=1e-4)
    assert history["val_loss"][-1] > 1.01 * history["val_loss"][0]


def test_the_head_is_a_logistic_regression_and_its_estimate_is_not_fooled_by_noise_or_copies():
    rng = np.random.default_rng(0)
    x, y = rng.normal(3, 2, (60, 80)).astype(np.float32), rng.integers(3, size=60, dtype=np.int32)
    x, y = np.tile(x, (2, 1)), np.tile(y, 2)
    head = Head.of(Classes(Softmax(3)), Dataset(x, y, np.ones(120), np.arange(120)))
    params, scores = head.fit(np.arange(120), 4.0)
    fitted = LogisticRegression(tol=1e-8).fit(head.data.x, y, sample_weight=np.full(120, 1 / 4))
    theirs = fitted.predict_proba(head.data.x)
    np.testing.assert_allclose(jax.nn.softmax(x @ params["w"] + params["b"]), theirs, atol=5e-3)
    assert scores["accuracy"] == 1
    assert head.choose(0).scores["accuracy"] < 0.55


@pytest.mark.slow
def test_fine_tuning_is_kept_only_if_validation_shows_that_it_helps(photos, tiny, tmp_path):
    tiny.save(tmp_path / "old.jaxnet")
    found, before = images.load(photos), tiny.params["conv1"]["w"]
    contrary = images.Images(found.x, np.roll(found.y, 10), found.paths)
    options = {"backbone": tmp_path / "old.jaxnet", "epochs": 3, "learning_rate": 1e-4}
    model, history = images.fit(found, **options, validation=found)
    assert len(history["loss"]) == 3
    assert not np.array_equal(model.params["conv1"]["w"], before)
    model, history = images.fit(found, **options, validation=contrary)
    np.testing.assert_array_equal(model.params["conv1"]["w"], before)
    assert (
        images.fit(found, **options)[0].evaluate(images.load(photos, like=model))["accuracy"] == 1
    )


@pytest.mark.slow
def test_time_to_spare_goes_to_fine_tuning_if_the_head_leaves_room(photos, tiny, capsys):
    found = images.load(photos)
    mixed = images.Images(found.x, np.roll(found.y, 5), found.paths)
    for given, seconds, tunes in (mixed, 600, True), (mixed, 20, False), (found, 600, False):
        images.fit(given, backbone=tiny, time_limit=seconds)
        assert ("Fine-tuning" in capsys.readouterr().err) == tunes


@pytest.mark.slow
def test_photos_are_never_all_in_memory(photos, tiny):
    found = images.load(photos, 8)
    many = images.Images(found.x.repeat(100, axis=0), np.tile(found.y, 100), found.paths * 100)
    images.fit(found, backbone=tiny)  # For its imports.
    tracemalloc.start()
    images.fit(many, backbone=tiny)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 96 * 96 * 3 / 3


def listed(photos, folder, **columns):
    for i in range(30):
        (folder / f"p{i}.jpg").symlink_to(photos / COLOURS[i % 3] / f"{i}.jpg")
    table = pd.DataFrame({"file": [f"p{i}.jpg" for i in range(30)], **columns})
    table.explode(table.columns[-1]).to_csv(folder / "truth.csv", index=False)
    return folder


SETS = [["warm"], ["cold"], ["cold", "deep"]] * 10


@pytest.mark.parametrize(
    "columns",
    [
        {"tags": [" ".join(own) for own in SETS]},
        {"label": [";".join(own) for own in SETS]},
        {"label": SETS},
        {name: [int(name in own) for own in SETS] for name in ("warm", "cold", "deep")},
    ],
)
def test_several_labels_are_read_in_each_usual_form(photos, tmp_path, columns):
    found = images.load(listed(photos, tmp_path, **columns))
    assert found.classes == ["cold", "deep", "warm"]
    assert found.y.tolist() == [[0, 0, 1], [1, 0, 0], [1, 1, 0]] * 10


@pytest.mark.parametrize(
    "labels", [["tench, Tinca", "big cat", "big dog"] * 10, [10 * (i // 2) for i in range(30)]]
)
def test_names_with_commas_and_whole_numbers_stay_classes(photos, tmp_path, labels):
    assert images.load(listed(photos, tmp_path, label=labels)).y.tolist() == labels


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "score"), [(SETS, "accuracy"), ([1000.5 + 4 * i for i in range(30)], "r2")]
)
@pytest.mark.parametrize("from_scratch", [False, True])
def test_several_labels_and_numbers_are_learned(
    photos, tiny, tmp_path, labels, score, from_scratch
):
    found = images.load(listed(photos, tmp_path, label=labels), 16 if from_scratch else None)
    images.fit(found, backbone=None if from_scratch else tiny)[0].save(tmp_path / ".m.jaxnet")
    model = jaxnet.load(tmp_path / ".m.jaxnet")
    test = images.load(tmp_path, like=model)
    assert model.evaluate(test)[score] > 0.8
    assert model.classes == (found.tags or None)
    if not from_scratch:
        jaxnet.report(model, test.x, test.y[::-1], path=tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text()
        assert 'alt="The worst mistakes"' in page
        assert 'alt="Where the net looked' in page


@pytest.mark.parametrize("loss", ["regression", "huber"])
def test_labels_are_numbers_for_any_model_of_values(photos, tmp_path, loss):
    model = random_model(jaxnet.Net([inputs(8, 8, 3), {"type": loss, "num_neurons": 1}]))
    found = images.load(listed(photos, tmp_path, label=[1, 2, 7] * 10), like=model)
    assert found.has_values
    assert found.y.tolist() == [[1], [2], [7]] * 10


def test_a_model_remembers_the_column_of_its_labels(tmp_path):
    for i in range(8):
        Image.new("L", (8, 8), 30 * i).save(tmp_path / f"{i}.png")
    table = pd.DataFrame({"file": [f"{i}.png" for i in range(8)], "label": 1, "tone": [*"ab"] * 4})
    table.to_csv(tmp_path / "labels.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        images.fit(images.load(tmp_path, target="tone"), [], epochs=1)[0].save(tmp_path / ".m")
    model = jaxnet.load(tmp_path / ".m")
    assert images.load(tmp_path, like=model).y.tolist() == [*"ab"] * 4
    table.drop(columns="tone").to_csv(tmp_path / "labels.csv", index=False)
    assert images.load(tmp_path, like=model).y is None


def test_mistakes_in_the_call_are_named(photos, tiny, tmp_path):
    found = images.load(photos)
    with pytest.raises(DefError, match="defs or a backbone"):
        images.fit(found, [], backbone=tiny)
    with pytest.raises(DefError, match="Did you mean 'epochs'"):
        images.fit(found, backbone=tiny, epoch=2)
    with pytest.raises(DefError, match="must take pictures, not text"):
        images.fit(found, backbone=published.write(tmp_path, published.recorded("small")["bert"]))
    with pytest.raises(DataError, match="like=model"):
        tiny.predict(found)


def test_a_heatmap_is_bright_where_the_evidence_is(tiny):
    w = np.zeros((8, 7))
    w[0, 0] = 1
    conv = {"w": np.full((8, 8, 3, 8), 0.01), "b": np.zeros(8)}
    params = {"conv1": conv, "fc1": {"w": w, "b": np.zeros(7)}}
    x = np.full((1, 96, 96, 3), 50, np.uint8)
    x[0, 16:32, 64:80], x[0, 0, 0] = 100, 0
    model = jaxnet.Model(tiny.net, params, inputs=tiny.inputs)
    shown = jaxnet.plot.heatmaps(model, x).axes[0].images[0].get_array()
    assert (shown[25, 73, 0], shown[73, 25, 0]) == pytest.approx((1, 0.5 * 0.25), abs=0.01)


@pytest.mark.slow
def test_flowers_reach_97_percent_with_the_defaults(data):
    published.fetched(backbones.LADDER[0].name)
    model, _ = images.fit(images.load(data / "images" / "flowers"))
    test = images.load(data / "images" / "flowers", like=model, part="test")
    assert model.evaluate(test)["accuracy"] >= 0.97
