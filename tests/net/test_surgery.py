import numpy as np
import optax
import pandas as pd
import pytest

import jaxnet
from jaxnet import Net, Trainer, fit
from jaxnet.errors import DataError, DefError
from tests.support.nets import (
    CLASSIFIER,
    assert_same,
    blobs,
    fc,
    inputs,
    random_model,
    regression,
    softmax,
)

NET = Net([inputs(4), fc(6), {"type": "batchnorm", "activation": "tanh"}, softmax(3)])


@pytest.mark.parametrize(
    "method", [optax.adamw(0.05, weight_decay=0.1), pytest.param("lbfgs", marks=pytest.mark.slow)]
)
def test_frozen_layers_keep_their_bits(method):
    before = random_model(NET).freeze("fc1", "batchnorm1")
    after, _ = fit(before, *blobs(), method=method, l1_decay=0.1, l2_decay=0.1, epochs=5)
    assert_same(after.state, before.state)
    assert_same(after.params | {"fc2": {}}, before.params | {"fc2": {}})
    assert (after.params["fc2"]["w"] != before.params["fc2"]["w"]).all()


def test_a_trainer_leaves_frozen_layers_alone_and_refuses_batchnorm_on_single_rows():
    before = random_model(NET).freeze().unfreeze("fc2")
    trainer = Trainer(before, l2_decay=0.1)
    trainer.train(np.ones(4), 1)
    assert_same(trainer.model.params["fc1"], before.params["fc1"])
    with pytest.raises(DefError, match="'batchnorm1' cannot standardize one example"):
        Trainer(before.unfreeze())


def test_a_new_head_keeps_the_body_and_running_statistics_are_saved(tmp_path):
    x, y = blobs()
    model, _ = fit(NET, x, y, learning_rate=0.05, standardize=True)
    headed = model.freeze().with_head([regression(2)])
    headed.save(tmp_path / "model")

    assert np.abs(model.state["batchnorm1"]["mean"]).max() > 0
    assert_same(jaxnet.load(tmp_path / "model").state, model.state)
    assert_same(headed.params["fc1"], model.params["fc1"])
    assert [node.name for node in headed.net.nodes if node.frozen] == ["fc1", "batchnorm1"]
    assert headed.predict(x).shape == (200, 2)
    assert list(model.with_head([softmax(5)], after="fc1").net.param_shapes) == ["fc1", "fc2"]
    assert "tanh1" in model.with_head([softmax(5)], after="batchnorm1").summary()
    with pytest.raises(DefError, match="Did you mean 'fc1'"):
        model.freeze("fc_1")


@pytest.mark.parametrize("connections", ["normal", "shortcut"])
def test_a_new_head_replaces_an_ffnets_output_layer(connections):
    model = random_model(jaxnet.FFNet([4, 5, 6, 3], output="tanh", connections=connections))
    shapes = model.with_head([softmax(2)]).net.param_shapes
    assert [own["w"] for own in shapes.values()] == [(4, 5), (5, 6), (6, 2)]


def test_training_a_model_further_keeps_the_meaning_of_its_inputs_and_outputs():
    x, y = blobs()
    table, names = pd.DataFrame(x, columns=list("pqrs")), np.array(list("abc"))[y]
    model, _ = fit(CLASSIFIER, table, names, classes=list("abc"), learning_rate=0.05)
    assert fit(model, table, names, classes=list("cba"), epochs=1)[0].classes == tuple("abc")
    losses = [
        Trainer(model).train(table[list(order)].iloc[0], "a")["loss"] for order in ("pqrs", "srqp")
    ]
    assert losses[0] == losses[1]
    with pytest.raises(DefError, match="not standardized"):
        fit(model, table, names, standardize=True)
    with pytest.raises(DataError, match=r"already scaled to \[-0.5, 0.5\]"):
        model.with_pixel_scaling(1 / 255, -0.5).predict(np.eye(4))
