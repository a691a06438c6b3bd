"""A model's inner outputs, and the model as a pure function."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest

import jaxnet
from jaxnet import Ensemble, Model, Net, layers
from jaxnet.errors import DefError
from tests.support.nets import (
    CLASSIFIER,
    CONVNET,
    assert_close,
    blobs,
    fc,
    inputs,
    random_model,
    random_params,
    softmax,
)
from tests.support.sequences import layer, signal

PIXELS = np.random.default_rng(0).integers(256, size=(5, 6, 5), dtype=np.uint8)


def test_features_are_what_enters_the_head_unless_a_layer_is_named():
    (x, _), model = blobs(7), random_model(CLASSIFIER)
    before = x @ model.params["fc1"]["w"] + model.params["fc1"]["b"]
    assert_close(model.features(x, "fc1"), before, 1e-5)
    assert_close(model.features(x), np.tanh(before), 1e-5)
    with pytest.raises(DefError, match="Did you mean 'tanh1'"):
        model.features(x, "tanh")


def test_apply_scales_raw_pixels_and_has_their_gradient():
    model = random_model(CONVNET).with_pixel_scaling(1 / 255, -0.5)
    both = Ensemble([model, random_model(CONVNET, 1).with_pixel_scaling(1 / 255, -0.5)], [1, 3])
    for x in PIXELS, np.float32(PIXELS), PIXELS / 255 - 0.5:
        assert_close(jax.jit(both.apply)(x), both.outputs(PIXELS), 1e-5)
    raw = jax.grad(lambda x: model.apply(x)[:, 0].sum())(np.float32(PIXELS))
    scaled = jax.grad(lambda x: CONVNET.apply(model.params, x[..., None])[:, 0].sum())
    assert_close(255 * raw, scaled(PIXELS / 255 - 0.5), 1e-5)


def test_a_net_without_a_loss_is_an_encoder_and_cannot_be_fitted():
    net, (x, y) = Net([inputs(4), fc(3)]), blobs(7)
    params = random_params(net)
    assert_close(net.apply(params, x), x @ params["fc1"]["w"] + params["fc1"]["b"], 1e-5)
    for job in lambda: jaxnet.fit(net, x, y), lambda: Model(net, params):
        with pytest.raises(DefError, match="last def is a loss"):
            job()


def test_a_transformer_block_freezes_as_one():
    net = Net([signal(3, 4), layer("transformer"), layer("transformer"), softmax(2)])
    frozen = {n.name for n in random_model(net).freeze("transformer1").net.nodes if n.frozen}
    assert frozen == {name for name in net.param_shapes if name.startswith("transformer1.")}
    assert Net(net.defs) == net


def test_a_users_layer_keeps_a_name_that_we_took_later(tmp_path, monkeypatch):
    ours = layers.REGISTRY["l2norm"]
    monkeypatch.setitem(layers.REGISTRY, "l2norm", ours)

    @layers.register("l2norm")
    @dataclass(frozen=True)
    class Doubling(layers.Layer):
        def apply(self, params, x):
            return 2 * x

    random_model(Net([inputs(4), layer("l2norm"), softmax(2)])).save(tmp_path / "own.jaxnet")
    assert jaxnet.load(tmp_path / "own.jaxnet").features(np.ones((1, 4))).tolist() == [[2] * 4]
    layers.REGISTRY["l2norm"] = ours
    with pytest.raises(jaxnet.errors.JaxnetError, match="not registered"):
        jaxnet.load(tmp_path / "own.jaxnet")
