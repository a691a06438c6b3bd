import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from jaxnet import images
from jaxnet.errors import DataError, FileError, JaxnetWarning

GREY = np.full((12, 20), 100, np.uint8)


def test_a_folder_of_mixed_modes_and_sizes_loads_and_reports_strays(tmp_path):
    pictures = {
        "a/grey.png": Image.fromarray(GREY),
        "a/deep.png": Image.fromarray(GREY.astype(np.uint16) * 257),
        "a/more/palette.gif": Image.fromarray(GREY).convert("P"),
        "b/photo.JPG": Image.new("RGB", (640, 480), (100,) * 3),
        "b/veiled.png": Image.new("RGBA", (9, 9), (0, 0, 0, 155)),
    }
    for name, picture in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        picture.save(tmp_path / name)
    (tmp_path / "a" / ".DS_Store").touch()
    (tmp_path / "README.txt").write_text("notes")
    (tmp_path / "b" / "cut.jpg").write_bytes((tmp_path / "b" / "photo.JPG").read_bytes()[:900])

    with pytest.warns(JaxnetWarning, match="2 of 7 files were skipped"):
        found = images.load(tmp_path, 8)

    assert (found.x.shape, found.y.tolist()) == ((5, 8, 8, 3), list("aaabb"))
    assert np.abs(found.x.astype(int) - 100).max() <= 1
    assert sorted(path.name for path in found.skipped) == ["README.txt", "cut.jpg"]


def test_exif_rotation_is_undone(tmp_path):
    upright, exif = np.arange(64, dtype=np.uint8).reshape(8, 8), Image.Exif()
    exif[0x0112] = 6  # To be shown turned clockwise.
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(images.load(tmp_path / "turned.png").x[0, ..., 0], upright)


def test_idx_files_load_with_their_labels_unless_cut_short(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    path = tmp_path / "t-images-idx3-ubyte.gz"
    content = struct.pack(">4I", 0x803, 2, 3, 4) + pixels.tobytes()
    path.write_bytes(gzip.compress(content))
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">2I2B", 0x801, 2, 7, 3))
    )
    found = images.load(path)
    assert (found.x[..., 0].tolist(), found.y.tolist()) == (pixels.tolist(), [7, 3])
    path.write_bytes(gzip.compress(content[:-1]))
    with pytest.raises(FileError, match="damaged"):
        images.load(path)


def test_regression_makes_numbers_of_an_npz_files_labels_and_of_folders_names(tmp_path):
    np.savez(tmp_path / "a.npz", x=[GREY, GREY], y=[2.5, 30])
    for name in "ages/2.5", "ages/30", "pets/cat", "pets/dog":
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray(GREY).save(tmp_path / name / "a.png")
    for source in "a.npz", "ages":
        found = images.load(tmp_path / source, task="regression")
        assert (found.has_values, found.y.tolist()) == (True, [[2.5], [30]])
    with pytest.raises(DataError, match="needs a number for each picture.*cat"):
        images.load(tmp_path / "pets", task="regression")


def test_an_npz_file_never_runs_code(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([print], object))
    with pytest.raises(FileError, match="allow_pickle"):
        images.load(tmp_path / "a.npz")
