"""Groups and dilation are an ordinary convolution whose filters are mostly 0."""

import numpy as np
import onnxruntime
import pytest

import jaxnet
from jaxnet import Net, layers
from jaxnet.errors import DefError
from tests.support.nets import assert_close, conv, inputs, random_batch, random_model, softmax


@pytest.mark.parametrize(("groups", "dilation", "pad"), [(2, 1, 0), (6, 2, "same"), (1, 3, 2)])
def test_they_equal_a_filter_with_zeros(float64, groups, dilation, pad):
    rng, shared = np.random.default_rng(0), {"filters": 12, "stride": 2, "pad": pad, "bias": False}
    layer = layers.Conv(sx=3, sy=2, groups=groups, dilation=dilation, **shared)
    whole = layers.Conv(sx=2 * dilation + 1, sy=dilation + 1, **shared)
    x, w = rng.normal(size=(2, 7, 8, 6)), rng.normal(size=(2, 3, 6 // groups, 12))
    spread = np.zeros(whole.weight_shape(x.shape[1:]))
    for f in range(12):
        first = f // (12 // groups) * (6 // groups)
        spread[::dilation, ::dilation, first : first + 6 // groups, f] = w[..., f]
    assert_close(layer.apply({"w": w}, x), whole.apply({"w": spread}, x))


def test_groups_must_divide_the_channels():
    with pytest.raises(DefError, match="groups is 2, which must divide"):
        Net([inputs(5, 5, 3), conv(3, 4, groups=2), softmax(2)])


def test_onnx_has_both_and_convnetjs_neither():
    net = Net([inputs(9, 8, 4), conv(3, 6, groups=2, dilation=2, pad="same"), softmax(3)])
    model, x = random_model(net), random_batch(net)[0].astype(np.float32)
    session = onnxruntime.InferenceSession(jaxnet.onnx.to_onnx(model).SerializeToString())
    outputs = session.run(None, {session.get_inputs()[0].name: x})
    assert_close(outputs[0], model.outputs(x), 1e-5)
    with pytest.raises(DefError, match="groups"):
        jaxnet.convnetjs.to_json(model)
