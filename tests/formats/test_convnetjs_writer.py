"""Exports are run by the real ConvNetJS, which node must find, for example through NODE_PATH."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxnet import Ensemble, Model, Net, convnetjs
from jaxnet.data import Numbers, Standard, Values
from jaxnet.errors import DefError
from tests.support import strategies
from tests.support.nets import (
    CLASSIFIER,
    assert_close,
    conv,
    fc,
    inputs,
    pool,
    random_batch,
    random_model,
    random_params,
    regression,
    softmax,
)

pytestmark = pytest.mark.usefixtures("float64")


@pytest.fixture(scope="module")
def in_convnetjs():
    probe = ["node", "-e", "require('convnetjs')"]
    missing = not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode
    if missing and not os.environ.get("CI"):
        pytest.skip("node or its package convnetjs is not installed")

    def outputs(model, x):
        job = json.dumps(
            {"saved": convnetjs.to_json(model), "inputs": x.reshape(len(x), -1).tolist()}
        )
        script = Path(__file__).with_name("predict.js")
        return np.array(json.loads(subprocess.check_output(["node", script], input=job, text=True)))

    return outputs


def standardized(net):
    rng = np.random.default_rng(0)
    x, y = (
        Standard(rng.normal(size=n), 0.5 + rng.random(n))
        for n in (net.in_shape[-1], *net.out_shape)
    )
    task = Values(net.loss_layer, standard=y) if net.loss_layer.task == "regression" else None
    return Model(net, random_params(net), inputs=Numbers(net.in_shape, standard=x), task=task)


@given(strategies.chains(), st.sampled_from([random_model, standardized]))
def test_random_nets_predict_the_same_in_convnetjs(in_convnetjs, net, make):
    model, (x, _) = make(net), random_batch(net)
    assert_close(in_convnetjs(model, x), model.outputs(x))


@pytest.mark.parametrize(
    "defs",
    [
        [inputs(4), fc(6, "relu", drop_prob=0.2), fc(5, "tanh", drop_prob=0.7), softmax(3)],
        [inputs(4) | {"drop_prob": 0.3}, {"type": "tanh"}, fc(3, bias=False), regression(2)],
        [inputs(5, 5, 2), conv(3, 2, pad=1, drop_prob=0.1), pool(2, pad="same"), regression(2)],
        [inputs(4, 4, 2), conv(2, 3, pad="same", drop_prob=0.4), regression(48, fc=False)],
    ],
)
def test_dropout_padding_and_standardization_survive_export(in_convnetjs, defs):
    model, (x, _) = standardized(Net(defs)), random_batch(Net(defs))
    assert_close(in_convnetjs(model, x), model.outputs(x))
    assert_close(convnetjs.load(convnetjs.to_json(model)).outputs(x), model.outputs(x))


def test_an_ensemble_becomes_a_magicnet(in_convnetjs):
    ensemble, (x, _) = (
        Ensemble([random_model(CLASSIFIER, i) for i in range(3)]),
        random_batch(CLASSIFIER),
    )
    assert_close(in_convnetjs(ensemble, x), ensemble.outputs(x))


def test_a_saved_file_loads_as_the_same_net(tmp_path):
    convnetjs.save(random_model(CLASSIFIER), tmp_path / "net.json")
    model = convnetjs.load(tmp_path / "net.json")
    assert model.net == CLASSIFIER
    assert_close(model.params, random_params(CLASSIFIER), 0)


def test_padding_that_convnetjs_lacks_is_refused():
    model = random_model(Net([inputs(5, 5, 1), conv(3, 2, sy=1, pad="same"), softmax(2)]))
    with pytest.raises(
        DefError, match="cannot express 'conv1': it pads the top and the left alike"
    ):
        convnetjs.to_json(model)
