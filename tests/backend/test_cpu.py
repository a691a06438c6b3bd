"""The tuned path equals the plain one."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxnet import Net, forward, layers
from jaxnet.backend.cpu import conv as tuned_conv
from jaxnet.backend.cpu import tuned
from tests.support import strategies
from tests.support.nets import (
    assert_close,
    conv,
    inputs,
    pool,
    random_batch,
    random_params,
    softmax,
)


def outputs_and_gradients(net, nodes, params, x, y):
    def loss(params, x):
        logits, _ = forward.plain_logits(nodes, params, net.init_state(), x, None)
        return net.loss_layer.losses(logits, y).mean(), logits

    return jax.grad(loss, (0, 1), has_aux=True)(params, x)


def assert_tuned_equals_plain(net, batch, tolerance=1e-10):
    @jax.jit
    def both(*args):
        forms = (net.nodes, tuned(net.nodes))
        return [outputs_and_gradients(net, nodes, *args) for nodes in forms]

    plain, ours = both(random_params(net), *random_batch(net, batch))
    assert_close(ours, plain, tolerance)


@given(strategies.chains(), st.sampled_from([1, 3, 17]))
def test_random_nets(float64, net, batch):
    assert_tuned_equals_plain(net, batch)


@pytest.mark.parametrize("form", tuned_conv.FORMS)
@given(data=st.data())
def test_each_form_of_convolution_for_any_geometry(float64, form, data):
    sizes, margin = st.integers(1, 5), st.integers(0, 4)
    layer = layers.Conv(
        sx=data.draw(sizes),
        sy=data.draw(sizes),
        filters=3,
        stride=data.draw(st.integers(1, 3)) if "patches" in form else 1,
        pad=data.draw(st.tuples(margin, margin, margin, margin)),
        bias=False,
    )
    shape = (layer.sy + data.draw(st.integers(1, 7)), layer.sx + data.draw(st.integers(0, 7)), 2)
    rng, (convolve, axes) = np.random.default_rng(0), tuned_conv.FORMS[form]
    x, w = rng.normal(size=(2, *shape)), rng.normal(size=layer.weight_shape(shape))

    @jax.jit
    def both(x, w):
        y = convolve(tuned_conv.arrange(x, "byxd", axes), w, layer.slides(shape))
        return tuned_conv.arrange(y, axes, "byxd"), layer.apply({"w": w}, x)

    ours, plain = both(x, w)
    assert_close(ours.reshape(plain.shape), plain)


@pytest.mark.parametrize("depth", [2, 8])
@pytest.mark.parametrize(
    "after", [[pool(2)], [pool(3, stride=2, pad=1)], [pool(2, sy=9)], [{"type": "tanh"}, pool(2)]]
)
def test_a_convolution_with_the_pool_folded_in(float64, depth, after):
    first = conv(3, 8, pad=1, activation="relu")
    assert_tuned_equals_plain(Net([inputs(9, 7, depth), first, *after, softmax(3)]), 3)


@pytest.mark.parametrize(("window", "batch"), [(3, 2), (5, 2), (5, 16)])
def test_a_change_of_basis_loses_little_in_float32(window, batch):
    net = Net([inputs(14, 12, 16), conv(window, 16, pad=2, activation="tanh"), softmax(3)])
    assert_tuned_equals_plain(net, batch, tolerance=3e-5)


def test_cpus_get_products_and_accelerators_get_the_stock_convolution():
    net = Net([inputs(6, 6, 1), conv(3, 2), softmax(2)])
    traced = jax.jit(net.apply).trace(random_params(net), random_batch(net)[0])

    def convolves(platform):
        return "stablehlo.convolution" in traced.lower(lowering_platforms=(platform,)).as_text()

    assert [convolves(platform) for platform in ("cpu", "cuda", "tpu")] == [False, True, True]


@pytest.mark.parametrize("shape", [(1, 1, 5), (3, 4, 2)])
def test_batchnorm_trains_as_the_plain_one_does_with_padding_rows(float64, shape):
    net = Net([inputs(*shape), {"type": "batchnorm", "activation": "relu"}, softmax(3)])
    training = forward.Training(jax.random.key(0), np.arange(6) < 4)

    def loss(params, x, nodes):
        logits, state = forward.plain_logits(nodes, params, net.init_state(), x, training)
        return (logits[:4] ** 2).sum(), state

    gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True), static_argnums=2)
    arrays = random_params(net), random_batch(net, 6)[0]
    assert_close(gradient(*arrays, tuple(tuned(net.nodes))), gradient(*arrays, net.nodes))


def test_batchnorm_has_its_second_derivative(float64):
    layer, x = layers.BatchNorm(), np.random.default_rng(0).normal(size=(5, 2))
    params = layer.init(jax.random.key(0), (2,))
    ctx = layers.Context(jax.random.key(0), layer.init_state((2,)), np.ones(5, bool))
    ours = jax.jit(jax.hessian(lambda x: layer.train(params, x, ctx)[0]))
    plain = jax.jit(jax.hessian(lambda x: (x - x.mean(0)) / (x.var(0) + layer.eps) ** 0.5))
    assert_close(ours(x), plain(x))
