import json

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given

import jaxnet
from jaxnet import Model, Net, layers
from jaxnet.data import Classes, Numbers, Standard, Values
from jaxnet.data.numbers import Pixels
from tests.layers.test_gradients import LAYERS
from tests.support.nets import (
    CONVNET,
    REGRESSOR,
    assert_close,
    assert_same,
    random_batch,
    random_model,
    random_params,
)
from tests.support.strategies import graphs
from tests.support.tables import QUICK, shop


def run(model, x):
    proto = jaxnet.onnx.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})


@given(graphs())
def test_a_random_graph_predicts_the_same(net):
    state = {
        name: {"mean": np.full(s["mean"], 0.3), "var": np.full(s["var"], 2)}
        for name, s in net.state_shapes.items()
    }
    model, x = (
        Model(net, random_params(net), state),
        random_batch(net, rows=4)[0].astype(np.float32),
    )
    assert_close(run(model, x)[0], model.outputs(x), 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=lambda v: getattr(v, "type", None))
def test_each_layer_predicts_the_same(layer, shape):
    first = dict(zip(("out_sy", "out_sx", "out_depth"), layers.volume(shape), strict=True))
    net = Net(
        [
            {"type": "input", **first},
            {"type": layer.type, **vars(layer)},
            {"type": "regression", "fc": False},
        ]
    )
    model, x = random_model(net), random_batch(net)[0].astype(np.float32)
    assert_close(run(model, x)[0], model.outputs(x), 1e-5)


def test_scaling_cropping_and_class_names_go_along():
    standard = Standard(np.array([0.3]), np.array([2.0]))
    inputs = Numbers(CONVNET.in_shape, pixels=Pixels(0.01, -1), standard=standard, size=(9, 8))
    task = Classes(CONVNET.loss_layer, ("a", "ß", "c"))
    model = Model(CONVNET, random_params(CONVNET), inputs=inputs, task=task)
    x = np.random.default_rng(0).integers(256, size=(7, 9, 8, 1), dtype=np.uint8)
    probabilities, labels = run(model, x)
    assert_close(probabilities, model.predict_proba(x), 1e-5)
    assert_same(labels, model.predict(x))

    task = Values(REGRESSOR.loss_layer, standard=standard)
    model = Model(REGRESSOR, random_params(REGRESSOR), task=task)
    assert_close(run(model, x := np.ones((1, 4), np.float32))[0], model.outputs(x), 1e-5)


def test_a_table_model_takes_the_inputs_that_it_documents(magic):
    table = shop(seed=1)
    probabilities, labels = run(magic, x := jaxnet.onnx.table_inputs(magic, table))
    facts = {p.key: json.loads(p.value) for p in jaxnet.onnx.to_onnx(magic).metadata_props}
    assert_close(probabilities, magic.predict_proba(table), 1e-5)
    assert_same(labels, magic.predict(table))
    assert facts["inputs"][0] == {"column": "price", "holds": "number"}
    assert_same(x[:, 0], table["price"].to_numpy())
    assert_same(
        np.array(facts["inputs"][1]["levels"])[x[:, 1].astype(int)],
        table["town"].str.lower().to_numpy(),
    )


@pytest.mark.slow
def test_the_codes_of_a_spiky_number_go_along():
    rng = np.random.default_rng(0)
    x = np.stack([rng.integers(-30, 12, 600).clip(0) ** 2 * 1.5, rng.normal(size=600)], axis=1)
    magic = jaxnet.MagicNet(**QUICK).fit(x, x[:, 0] % 2 + x[:, 1])
    assert magic.model_.inputs.columns[0].levels
    assert_close(run(magic, x)[0][:, 0], magic.predict(x), 1e-5)


@pytest.mark.slow
def test_models_saved_by_convnetjs_predict_what_it_predicts(data):
    expectations = [
        path for path in (data / "models").glob("*.expected.json") if "unknown" not in path.name
    ]
    for path in expectations:
        expected, model = (
            json.loads(path.read_text()),
            jaxnet.load(str(path).replace(".expected", "")),
        )
        x = model.check_inputs(expected["inputs"]).astype(np.float32)
        assert_close(run(model, x)[0], np.array(expected["outputs"]), 1e-5)
    assert len(expectations) == 7


@pytest.mark.parametrize("classes", [(False, True), (0.1, 16_777_217.0), (7, 3), ("no", "1")])
def test_labels_keep_their_type(classes):
    net = Net([{"type": "input", "out_depth": 3}, {"type": "softmax", "num_classes": 2}])
    model = Model(net, random_params(net), task=Classes(net.loss_layer, classes))
    x = np.random.default_rng(0).normal(0, 10, (20, 3)).astype(np.float32)
    session = onnxruntime.InferenceSession(jaxnet.onnx.to_onnx(model).SerializeToString())
    labels = session.run(["label"], {"x": x})[0].tolist()
    assert list(map(repr, labels)) == list(map(repr, model.predict(x).tolist()))
