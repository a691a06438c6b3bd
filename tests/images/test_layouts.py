"""One set of pictures, kept in many ways, loads the same."""

import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from jaxnet import images
from jaxnet.errors import DataError
from jaxnet.images import pictures

PIXELS = np.random.default_rng(0).integers(256, size=(8, 6, 20), dtype=np.uint8)
LABELS = ["cat", "train"] * 4
SPLITS = [
    ("train", "test"),
    ("Training", "Testing"),
    ("seg_train", "seg_test"),
    ("train_set", "val"),
]
LAYOUTS = ["{split}/{label}", "{label}/{split}", "all/{split}/{split}/{label}", "{split}", "images"]


def save(pixels, path, turned=False, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if turned:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = 6
    Image.fromarray(np.rot90(pixels) if turned else pixels).save(path, **options)


@settings(max_examples=4 * settings().max_examples)
@given(
    st.sampled_from(SPLITS),
    st.sampled_from(LAYOUTS),
    st.booleans(),
    st.integers(0, 2),
    st.sampled_from(["png", "tif"]),
)
def test_the_part_asked_for_comes_with_its_labels(
    tmp_path_factory, splits, layout, turned, naming, ending
):
    root, labels = tmp_path_factory.mktemp("set"), ["cat", "dog"] * 4
    rows = []
    for i, (pixels, label) in enumerate(zip(PIXELS, labels, strict=True)):
        file = root / layout.format(split=splits[i >= 4], label=label) / f"p{i}.{ending}"
        save(pixels, file, turned)
        rows.append([(file.relative_to(root), file.name, file.stem)[naming], label, splits[i >= 4]])
    if "label" not in layout:
        table = pd.DataFrame(rows, columns=["image", "animal", "split"])
        table.iloc[:, : 2 + (layout == "images")].to_csv(root / "truth.csv", index=False)

    for part, wanted in ("train", [0, 2, 1, 3]), ("test", [4, 6, 5, 7]):
        found = images.load(root, part=part)
        order = np.argsort(found.y, kind="stable")
        assert found.y[order].tolist() == ["cat", "cat", "dog", "dog"]
        np.testing.assert_array_equal(found.x[order, ..., 0], PIXELS[wanted])


def test_among_other_classes_a_train_is_a_class(tmp_path):
    for i, label in enumerate(LABELS):
        save(PIXELS[i], tmp_path / label / f"{i}.png")
    assert images.load(tmp_path).classes == ["cat", "train"]


def test_a_table_with_several_columns_needs_its_labels_named(tmp_path):
    for i in range(4):
        save(PIXELS[i], tmp_path / f"{i}.png")
    table = pd.DataFrame({"id": range(4), "age": [3, 4, 3, 3], "fur": [*"abab"]})
    table.to_csv(tmp_path / "pets.csv", index=False)
    with pytest.raises(DataError, match="target=.*age, fur"):
        images.load(tmp_path)
    assert images.load(tmp_path / "pets.csv", target="fur").y.tolist() == [*"abab"]


def test_a_picture_of_another_shape_keeps_its_ends(tmp_path):
    strip = np.full((20, 200), 200, np.uint8)
    strip[:, :20] = 0
    save(strip, tmp_path / "strip.png")
    assert images.load(tmp_path / "strip.png", 40).x[0, 20, :3].max() < 20


def test_twelve_bits_keep_their_greys(tmp_path):
    save(ramp := np.arange(4096, dtype=np.uint16).reshape(64, 64), tmp_path / "ramp.png")
    np.testing.assert_allclose(images.load(tmp_path / "ramp.png").x[0, ..., 0] * 65535, ramp, 1e-6)


def test_a_bad_exif_tag_does_not_hide_the_rotation(tmp_path):
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    save(PIXELS[0], tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4))
    assert images.load(tmp_path / "a.jpg").x.shape == (1, 20, 6, 1)


def test_a_huge_picture_shrunk_in_strips_looks_the_same(tmp_path, monkeypatch):
    ramp = np.add.outer(np.arange(1500), np.arange(1400)) // 12
    save(
        np.stack([ramp, 255 - ramp, ramp, 255 - ramp // 2], -1).astype(np.uint8), tmp_path / "a.png"
    )
    whole = images.load(tmp_path / "a.png").x
    monkeypatch.setattr(pictures, "HUGE", 1000)
    np.testing.assert_allclose(images.load(tmp_path / "a.png").x, whole, atol=2)
