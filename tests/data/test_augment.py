import jax
import numpy as np
import pytest

import jaxnet
from jaxnet import Augment
from jaxnet.data.augment import cut
from jaxnet.errors import DefError
from tests.support.nets import CONVNET, assert_same
from tests.support.reference import each_case


def image(vol):
    return np.reshape(vol["w"], (1, vol["sy"], vol["sx"], vol["depth"]))


@each_case("convnetjs_misc", kind="augment")
def test_a_cut_matches_convnetjs(case, float64):
    size, x, expected = case["crop"], image(case["input"]), image(case["output"])
    if "augment_skips_crop" in case["quirks"]:  # It returned the whole image, perhaps mirrored.
        expected = np.pad(expected, [(0, 0), (0, size), (0, 0), (0, 0)])[:, :size]
    place = (np.array([case[key]]) for key in ("dy", "dx", "flip"))
    assert_same(jax.jit(cut, static_argnums=1)(x, (size, size), *place), expected)


def test_every_position_and_both_directions_are_drawn():
    x = np.broadcast_to(np.arange(12.0).reshape(3, 4, 1), (400, 3, 4, 1))
    cuts = np.array(jax.jit(Augment(crop=2, flip=True))(jax.random.key(0), x))
    windows = [x[0, dy : dy + 2, dx : dx + 2] for dy, dx in np.ndindex(2, 3)]
    assert {c.tobytes() for c in cuts.astype(float)} == {
        w[:, ::s].tobytes() for w in windows for s in (1, -1)
    }


def test_a_cropping_model_keeps_its_size_and_classes_and_predicts_from_the_centre(tmp_path):
    y = np.array(["dark", "light"] * 50)
    x = (
        np.random.default_rng(0).integers(100, size=(100, 8, 9))
        + 150 * (y == "light")[:, None, None]
    )
    x, options = x.astype(np.uint8), {"classes": ["light", "grey", "dark"], "validation": 0.2}
    model, _ = jaxnet.fit(CONVNET, x, y, augment={"crop": (6, 5)}, learning_rate=0.03, **options)
    model.save(tmp_path / "model")
    assert_same(jaxnet.load(tmp_path / "model").outputs(x), model.outputs(x[:, 1:7, 2:7]))
    assert_same(model.predict(x), y)
    with pytest.raises(DefError, match="needs a net for images of that size"):
        jaxnet.fit(CONVNET, x, y, augment={"crop": 4}, **options)
