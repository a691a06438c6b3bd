"""A user's layer exports as it says, and never as a built-in one."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest

import jaxnet
from jaxnet import Net, layers
from jaxnet.errors import DefError
from tests.formats.test_onnx_sequences import AS_IT_IS, SIGNAL, assert_agrees
from tests.support.nets import inputs, random_model, softmax


@pytest.fixture(autouse=True)
def _registry():
    before = dict(layers.REGISTRY)
    yield
    layers.REGISTRY.update(before)
    layers.REGISTRY.pop("own", None)


def registered(cls, name="own"):
    return {"type": layers.register(name)(dataclass(frozen=True)(cls)).type}


class Bent(layers.Layer):
    def init(self, key, in_shape):
        return {"rate": jnp.ones(in_shape[-1])}

    def apply(self, params, x):
        return jnp.where(x > 0, 1 - jnp.sin(params["rate"] * x) ** 2, -x / x.shape[-1])

    def onnx(self, params, x):
        wave = 1 - x.graph("Sin", params["rate"] * x) ** 2
        return x.graph("Where", x > 0, wave, -x / x.shape[-1])


def test_a_layer_is_written_by_its_own_method():
    model = random_model(Net([SIGNAL, registered(type("Own", (Bent,), {})), AS_IT_IS]))
    assert_agrees(model, ([3, 1], 4))


def test_a_layer_that_sees_the_lengths_needs_a_method_that_does():
    class Shrunk(Bent):
        def along(self, params, x, lengths):
            return x / lengths[:, None, None]

    model = random_model(Net([SIGNAL, registered(Shrunk), AS_IT_IS]))
    with pytest.raises(DefError, match=r"onnx_along\(self, params, x, lengths\)"):
        jaxnet.onnx.to_onnx(model)
    Shrunk.onnx_along = lambda self, params, x, lengths: (
        x / lengths.astype(np.float32).reshape(1, 1)
    )
    assert_agrees(model, ([3, 2], 4))


@pytest.mark.parametrize(
    ("base", "name"), [(layers.Relu, "own"), (layers.Layer, "l2norm"), (Bent, "own")]
)
@pytest.mark.parametrize(
    ("export", "advice"),
    [(jaxnet.onnx.to_onnx, r"Give Twice a method onnx\("), (jaxnet.convnetjs.to_json, "has no")],
)
def test_another_class_does_not_stand_in_for_it(base, name, export, advice):
    class Twice(base):
        def apply(self, params, x):
            return 2 * x

    with pytest.raises(DefError, match=f"'{name}1'.*{advice}"):
        export(random_model(Net([inputs(3), registered(Twice, name), softmax(2)])))


@pytest.mark.parametrize(
    ("defs", "cause"),
    [([SIGNAL, softmax(2)], "sequences"), ([inputs(2, 2, 1), softmax(2, each=True)], "each")],
)
def test_convnetjs_refuses_sequences_and_outputs_at_each_pixel(defs, cause):
    with pytest.raises(DefError, match=cause):
        jaxnet.convnetjs.to_json(random_model(Net(defs)))
