"""What stands in for a layer takes it only if it knows every field that is set."""

import dataclasses

import pytest

import jaxnet
from jaxnet import layers
from jaxnet.backend.cpu.tune import tuned
from jaxnet.errors import DefError
from tests.support.nets import conv, inputs, random_model, softmax


@pytest.fixture
def model(monkeypatch):
    """Its convolution sets a field that a later version might add."""
    net = jaxnet.Net([inputs(4, 4, 1), conv(3, 2), softmax(2)])
    field = dataclasses.fields(dataclasses.make_dataclass("Later", [("twist", int, 0)]))[0]
    monkeypatch.setitem(layers.Conv.__dataclass_fields__, "twist", field)
    monkeypatch.setattr(layers.Conv, "twist", 1, raising=False)
    return random_model(net)


def test_the_cpu_keeps_the_plain_layer(model):
    assert tuned(model.net.nodes)[1] == model.net.nodes[1]


@pytest.mark.parametrize("export", [jaxnet.onnx.to_onnx, jaxnet.convnetjs.to_json])
def test_an_exporter_names_the_field(model, export):
    with pytest.raises(DefError, match="twist"):
        export(model)
