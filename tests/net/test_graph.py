"""Nets that branch, and layers of users' own."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

import jaxnet
from jaxnet import Net, layers
from jaxnet.errors import DefError, FileError
from tests.support.nets import (
    assert_close,
    assert_same,
    blobs,
    conv,
    fc,
    inputs,
    random_batch,
    random_model,
    random_params,
    regression,
    softmax,
)
from tests.support.strategies import graphs


def test_a_name_stands_for_its_defs_final_output(float64):
    merged = {"inputs": ["b", "in"], "merge": "concat"}
    net = Net(
        [
            inputs(3) | {"name": "in"},
            fc(3, "tanh", name="a"),
            fc(2, "relu", name="b", inputs=["a", "in"], merge="sum"),
            regression(5, fc=False, **merged),
        ]
    )
    p, (x, _) = random_params(net), random_batch(net)
    a = np.tanh(x @ p["a"]["w"] + p["a"]["b"])
    b = np.maximum((a + x) @ p["b"]["w"] + p["b"]["b"], 0)
    assert_close(net.apply(p, x), np.hstack([b, x]))
    assert "tanh1 + in" in net.summary()


@settings(max_examples=settings().max_examples // 2)
@given(graphs())
def test_a_random_graph_has_true_gradients_and_survives_saving(tmp_path_factory, net):
    model, (x, y) = random_model(net), random_batch(net)
    model.save(path := tmp_path_factory.mktemp("graph") / "model")
    assert_same(jaxnet.load(path).outputs(x), model.outputs(x))
    assert Net(net.defs) == net
    assert jaxnet.check_gradients(net, model.params, x, y, samples=4).ok


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        ([fc(4), fc(2, inputs=["fc1", "input1"], merge="sum")], r"defs\[2\].*'fc1' is \(4,\)"),
        ([fc(4, name="wide"), fc(2, inputs=["wdie"])], "Did you mean 'wide'"),
        ([fc(4), fc(2, inputs=["input1"])], "nothing uses the output of 'fc1'"),
        ([fc(3), fc(2, inputs=["fc1", "input1"])], "need a 'merge'"),
        ([fc(3, name="a"), fc(2, name="a")], "'a' is taken"),
    ],
)
def test_bad_wiring_is_refused_by_name(middle, message):
    with pytest.raises(DefError, match=message):
        Net([inputs(3), *middle, softmax(2)])


@pytest.mark.parametrize(
    ("middle", "name"),
    [
        ([{"type": "batchnorm"}], "batchnorm1"),
        ([conv(1, 2, activation="gelu")], "gelu1"),
        ([conv(2, 2, pad=[1, 0, 0, 0])], "conv1"),
        ([conv(1, 2), {"type": "relu", "inputs": ["conv1", "input1"], "merge": "sum"}], "relu1"),
    ],
)
def test_export_to_convnetjs_refuses_what_it_lacks(middle, name):
    with pytest.raises(DefError, match=f"cannot express '{name}'"):
        jaxnet.convnetjs.to_json(random_model(Net([inputs(3, 3, 2), *middle, softmax(2)])))


def test_a_users_layer_trains_saves_and_is_missed_when_not_registered(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Gain(layers.Layer):
        start: float = 1.0

        def init(self, key, in_shape):
            return {"gain": jnp.full(in_shape, float(self.start))}

        def apply(self, params, x):
            return params["gain"] * x

    monkeypatch.setitem(layers.REGISTRY, "gain", layers.register("gain")(Gain))
    x, y = blobs()
    net = Net([inputs(4), {"type": "gain", "start": 2}, softmax(3)])
    model, _ = jaxnet.fit(net, x, y, learning_rate=0.05)
    model.save(tmp_path / "model")

    assert np.ptp(model.params["gain1"]["gain"]) > 0.1
    assert_same(jaxnet.load(tmp_path / "model").outputs(x), model.outputs(x))
    del layers.REGISTRY["gain"]
    with pytest.raises(FileError, match="'gain', which is not registered"):
        jaxnet.load(tmp_path / "model")


def test_a_users_layer_must_say_its_output_shape(monkeypatch):
    @dataclass(frozen=True)
    class Half(layers.Layer):
        def apply(self, params, x):
            return x[:, :2]

    monkeypatch.setattr(Half, "type", "half", raising=False)
    monkeypatch.setitem(layers.REGISTRY, "half", Half)
    with pytest.raises(DefError, match=r"defs\[1\] \(half\).* into \(2, 2\)"):
        Net([inputs(4), {"type": "half"}, softmax(3)])
