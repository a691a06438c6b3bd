"""Sequences, and outputs at each position, in onnxruntime."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet
from jaxnet import Model, Net
from jaxnet.data import Sequences, Standard, task_of
from jaxnet.layers import Padded
from jaxnet.model import Ensemble
from tests.support.nets import (
    assert_close,
    assert_same,
    conv,
    fc,
    inputs,
    pool,
    random_model,
    random_params,
    regression,
    softmax,
)
from tests.support.strategies import fits

SIGNAL = {"type": "input", "length": 11, "out_depth": 4}
TOKENS = [
    {"type": "input", "length": 11, "vocabulary": 7},
    {"type": "embedding", "num_neurons": 4},
]
ANYWHERE = [
    conv(3, 6, pad="same", groups=2, dilation=2),
    conv(4, 4, stride=2, bias=False),
    pool(3, pad=1),
    {"type": "avgpool", "sx": 3, "pad": "same"},
    {"type": "deconv", "sx": 4, "filters": 2, "stride": 2, "pad": 1},
    {"type": "deconv", "sx": 1, "filters": 2, "stride": 3, "pad": "same"},
    {"type": "deconv", "sx": 3, "filters": 2, "stride": 2, "pad": "same", "bias": False},
    {"type": "upsample", "factor": 3},
    {"type": "upsample", "mode": "linear"},
    {"type": "reshape", "shape": [-1, 2]},
    {"type": "groupnorm", "groups": 2},
    {"type": "lrn", "k": 2, "n": 2, "alpha": 0.3, "beta": 0.75},
    fc(4, each=True),
    fc(4),
    *({"type": name} for name in ("l2norm", "hard_sigmoid", "hard_swish", "maxout", "batchnorm")),
    *({"type": name} for name in ("layernorm", "global_avgpool", "global_maxpool")),
]
IN_TIME = [
    conv(3, 4, pad="causal"),
    pool(3),
    {"type": "avgpool", "sx": 4, "stride": 1, "pad": [2, 1]},
    {"type": "deconv", "sx": 3, "filters": 2, "stride": 2, "pad": "causal"},
    {"type": "gru", "num_neurons": 4},
    {"type": "gru", "num_neurons": 3, "bidirectional": True},
    {"type": "lstm", "num_neurons": 4},
    {"type": "lstm", "num_neurons": 2, "bidirectional": True},
    {"type": "attention", "heads": 2},
    {"type": "transformer", "heads": 2, "causal": True},
    *({"type": name} for name in ("positions", "class_token", "first", "last")),
]
AS_IT_IS = {"type": "regression", "each": True, "fc": False}


def as_it_is(*defs):
    return Net([*defs, AS_IT_IS | {"each": len(Net(defs).out_shape) > 1}])


def session_of(model):
    proto = jaxnet.onnx.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString())


def sequences(net, lengths, steps):
    """With garbage in the padding."""
    rng, is_ids = np.random.default_rng(0), net.input_layer.vocabulary
    shape, lengths = (len(lengths), steps, *net.in_shape[1:]), np.array(lengths)
    x = rng.integers(is_ids, size=shape) if is_ids else rng.normal(size=shape).astype(np.float32)
    x[np.arange(steps) >= lengths[:, None]] = -99 if is_ids else np.nan
    return x, lengths


def assert_agrees(model, *batches):
    session = session_of(model)
    for lengths, steps in batches:
        x, lengths = sequences(model.members[0].net, lengths, steps)
        is_whole = (lengths == steps).all()
        got = session.run(None, {"x": x} if is_whole else {"x": x, "lengths": lengths})[0]
        expected = model.apply(x if is_whole else Padded(x, lengths))
        assert got.shape == expected.shape
        assert np.isfinite(got).all()
        assert_close(got, expected, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("layer", ANYWHERE + IN_TIME, ids=lambda d: d["type"])
def test_each_layer_agrees_along_time(layer):
    model = random_model(as_it_is(SIGNAL, layer))
    assert_agrees(model, ([9, 1, 4], 10), ([2, 2], 2))


@pytest.mark.slow
@pytest.mark.parametrize("layer", ANYWHERE, ids=lambda d: d["type"])
def test_each_layer_agrees_at_each_pixel(layer):
    model = random_model(as_it_is(inputs(5, 6, 4), layer))
    x = 3 * np.random.default_rng(0).normal(size=(2, 5, 6, 4)).astype(np.float32)
    assert_close(session_of(model).run(None, {"x": x})[0], model.apply(x), 1e-5)


@pytest.mark.slow
def test_gated_patches_of_an_image_are_a_sequence():
    gate = [{"type": "global_avgpool"}, fc(4, "sigmoid", name="gate")]
    patches = conv(2, 4, stride=2, inputs=["input1", "gate"], merge="product")
    steps = [{"type": "reshape", "shape": [-1, 4]}, {"type": "class_token"}, {"type": "positions"}]
    body = [conv(3, 4, pad="causal"), IN_TIME[7], IN_TIME[8], {"type": "last"}]
    model = random_model(Net([inputs(4, 6, 4), *gate, patches, *steps, *body, regression(2)]))
    x = np.random.default_rng(0).normal(size=(2, 4, 6, 4)).astype(np.float32)
    assert_close(session_of(model).run(None, {"x": x})[0], model.outputs(x), 1e-5)


@st.composite
def sequence_nets(draw):
    defs = [*draw(st.sampled_from([[SIGNAL], TOKENS])), {"type": "linear", "name": "0"}]
    names = ["0"]
    for d in draw(st.lists(st.sampled_from(ANYWHERE + IN_TIME), min_size=2, max_size=5)):
        d = d | {"name": str(len(names))}
        merge = draw(st.sampled_from(["sum", "concat", "product"]))
        wired = d | {"inputs": [names[-1], draw(st.sampled_from(names))], "merge": merge}
        if options := [option for option in (wired, d) if fits([*defs, option])]:
            defs, names = [*defs, options[0]], [*names, d["name"]]
    at_each = [softmax(3, each=True), AS_IT_IS] if Net(defs).out_shape[1:] else []
    return Net([*defs, draw(st.sampled_from([softmax(3), *at_each]))])


@pytest.mark.slow
@given(sequence_nets(), st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(0, 2))
@settings(max_examples=2 * settings().max_examples)
def test_a_random_net_agrees_whatever_the_lengths(net, lengths, spare):
    assert_agrees(random_model(net), (lengths, max(lengths) + spare))


def test_a_tagger_names_each_step_and_refuses_bad_ids_and_lengths():
    net = Net([*TOKENS, IN_TIME[5], softmax(3, each=True)])
    model = Model(net, random_params(net), task=task_of(net).named(["noun", "verb", "other"]))
    session, (x, lengths) = session_of(model), sequences(net, [5, 2], 6)
    probabilities, labels = session.run(None, {"x": x, "lengths": lengths})
    rows = [x[0, :5], x[1, :2]]
    assert_close([probabilities[0, :5], probabilities[1, :2]], model.outputs(rows), 1e-5)
    assert_same([labels[0, :5], labels[1, :2]], model.predict(rows))
    assert not probabilities[1, 2:].any()
    for bad, rule in [
        ({"x": np.array([[-1]])}, "ids must be from 0 to 6"),
        ({"x": np.array([[7]])}, "ids must be from 0 to 6"),
        ({"x": np.zeros((1, 12), int)}, "each length must be"),
        ({"x": x, "lengths": np.array([5, 0])}, "each length must be"),
        ({"x": x, "lengths": np.array([7, 2])}, "each length must be"),
    ]:
        with pytest.raises(Exception, match=rule):
            session.run(None, bad)


def test_an_ensemble_keeps_its_standardization_at_a_large_offset():
    gate = [{"type": "global_avgpool"}, fc(4, "hard_sigmoid", name="gate")]
    gated = {"type": "linear", "inputs": ["gate", "input1"], "merge": "product"}
    net = Net([SIGNAL, *gate, gated, regression(2, each=True)])
    meaning = {
        "inputs": Sequences(net.in_shape, standard=Standard(np.full(4, 1e4 / 3), np.full(4, 2))),
        "task": replace(task_of(net), standard=Standard(np.array([5, -1]), np.array([2, 3]))),
    }
    model = Ensemble([Model(net, random_params(net, seed), **meaning) for seed in (0, 1)], [1, 3])
    x, lengths = sequences(net, [11, 3], 11)
    x += 3333
    values = session_of(model).run(["values"], {"x": x, "lengths": lengths})[0]
    assert_close([values[0], values[1, :3]], model.outputs([x[0], x[1, :3]]), 1e-5)
    assert not values[1, 3:].any()
