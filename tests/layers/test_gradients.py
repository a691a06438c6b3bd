"""`jax.grad` of each layer against a backward pass written by hand, or finite differences."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxnet import Net, check_gradients, layers
from tests.layers import manual
from tests.support.nets import assert_close
from tests.support.reference import arrays, batch_of, each_case, read

pytestmark = pytest.mark.usefixtures("float64")

LAYERS = [
    (layers.Dense(7), (5,)),
    (layers.Dense(70), (2, 3, 4)),
    (layers.Conv(sx=3, sy=2, filters=4), (5, 6, 2)),
    (layers.Conv(sx=2, sy=3, filters=1, stride=2, pad=1), (6, 5, 7)),
    (layers.Conv(sx=3, filters=7, pad=1), (5, 6, 8)),
    (layers.Conv(sx=7, sy=6, filters=5, pad=3), (5, 6, 8)),
    (layers.Pool(sx=2), (5, 6, 3)),
    (layers.Pool(sx=3, sy=2, stride=1, pad=1), (4, 5, 2)),
    (layers.Maxout(3), (2, 3, 7)),
    (layers.LocalResponseNorm(k=2, n=3, alpha=0.7, beta=0.75), (2, 3, 5)),
    (layers.LocalResponseNorm(k=1, n=4, alpha=0.2, beta=2), (6,)),
    (layers.Dropout(0.3, scale=0.7), (5,)),
    (layers.Linear(), (5,)),
    (layers.Relu(), (2, 3, 4)),
    (layers.Sigmoid(), (5,)),
    (layers.Tanh(), (5,)),
    (layers.FastSigmoid(), (5,)),
    (layers.LeakyRelu(0.2), (5,)),
    (layers.Gelu(), (5,)),
    (layers.Silu(), (5,)),
    (layers.AveragePool(sx=3, sy=2, stride=2, pad=1), (4, 5, 2)),
    (layers.GlobalAveragePool(), (4, 5, 2)),
    (layers.GlobalPool(), (4, 5, 2)),
    (layers.LayerNorm(), (2, 3, 4)),
    (layers.Columns(embedded=2, levels=(3, 2)), (5,)),
    (layers.Prototypes(7), (3,)),
    (layers.Exp(0.5), (5,)),
]
LOSSES = [
    (layers.Softmax(4), [0, 3, 1]),
    (layers.Softmax(4, label_smoothing=0.2), [0, 3, 1]),
    (layers.SVM(4), [0, 3, 1]),
    (layers.Multilabel(4), np.arange(12).reshape(3, 4) % 3 // 2),
    (layers.Huber(4, delta=0.8), np.arange(12).reshape(3, 4) / 4),
    (layers.Regression(4), np.arange(12).reshape(3, 4) / 4),
]


def assert_matches_manual(layer, x):
    rng, in_shape = np.random.default_rng(0), x.shape[1:]
    shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), in_shape))
    params = {name: rng.normal(size=array.shape) for name, array in shapes.items()}
    dy = rng.normal(size=(len(x), *layer.out_shape(in_shape)))
    by_hand = getattr(manual, layer.type)
    y, dx, grads = zip(
        *(by_hand(layer, params, *row) for row in zip(x, dy, strict=True)), strict=True
    )
    expected = np.stack(y), ({name: sum(g[name] for g in grads) for name in params}, np.stack(dx))

    @jax.jit
    def both_passes():
        y, backward = jax.vjp(layer.apply, params, x)
        return y, backward(dy)

    assert_close(both_passes(), expected)


@pytest.mark.parametrize(("layer", "in_shape"), LAYERS, ids=lambda v: getattr(v, "type", None))
def test_a_layer_matches_its_manual_backward_pass(layer, in_shape):
    assert_matches_manual(layer, np.random.default_rng(1).normal(size=(3, *in_shape)))


@pytest.mark.parametrize(("loss", "y"), LOSSES, ids=lambda v: getattr(v, "type", ""))
def test_a_loss_matches_its_manual_gradient(loss, y):
    logits, y = np.random.default_rng(0).normal(size=(3, 4)), np.array(y)
    by_hand = [getattr(manual, loss.type)(loss, *row) for row in zip(logits, y, strict=True)]

    values, backward = jax.vjp(jax.jit(lambda logits: loss.losses(logits, y)), logits)

    assert_close(values, np.array([value for value, _ in by_hand]))
    assert_close(backward(np.ones(3))[0], np.array([grad for _, grad in by_hand]))


@pytest.mark.parametrize("in_shape", [(4,), (2, 3, 4)])
def test_batchnorm_matches_its_manual_backward_pass_whatever_pads_the_batch(in_shape):
    rng, layer = np.random.default_rng(0), layers.BatchNorm()
    x, dy = rng.normal(size=(2, 7, *in_shape))
    x[5:], dy[5:] = 1e6, 0
    params = {"scale": rng.normal(size=4), "b": rng.normal(size=4)}
    ctx = layers.Context(jax.random.key(0), layer.init_state(in_shape), np.arange(7) < 5)

    y, backward = jax.vjp(jax.jit(lambda params, x: layer.train(params, x, ctx)[0]), params, x)
    grads, dx = backward(dy)

    assert_close((y[:5], dx[:5], grads), manual.batchnorm(layer, params, x[:5], dy[:5]))
    assert not dx[5:].any()


@pytest.mark.slow
@each_case("pytorch_nets")
def test_a_net_of_other_layers_matches_finite_differences(case):
    net, params, x, y = Net(case["defs"]), *(arrays(case[key]) for key in ("params", "x", "y"))
    if case["lengths"] and len(net.out_shape) == 2:
        y = [row[row >= 0] for row in y]
    assert check_gradients(net, params, batch_of(case, x), y, samples=8)


def test_every_built_in_layer_is_covered():
    built_in = {
        name for name, cls in layers.REGISTRY.items() if cls.__module__.startswith("jaxnet.layers")
    }
    in_nets = {layer.type for case in read("pytorch_nets") for layer in Net(case["defs"]).layers}
    assert {layer.type for layer, _ in LAYERS + LOSSES} | in_nets == built_in


def full_of_ties(seed, shape):
    return np.random.default_rng(seed).integers(-2, 0, size=(2, *shape)).astype(float)


@settings(max_examples=2 * settings().max_examples)
@given(
    st.integers(2, 4), st.integers(2, 4), st.integers(1, 4), st.integers(0, 1), st.integers(0, 9)
)
def test_a_pool_tie_goes_to_the_lowest_x_and_then_the_lowest_y(sx, sy, stride, pad, seed):
    assert_matches_manual(layers.Pool(sx, sy, stride, pad), full_of_ties(seed, (8, 9, 2)))


@given(st.integers(1, 5), st.integers(5, 11), st.integers(0, 9))
def test_a_maxout_tie_goes_to_the_first_channel(group_size, depth, seed):
    assert_matches_manual(layers.Maxout(group_size), full_of_ties(seed, (2, 3, depth)))


def test_a_global_pool_has_the_same_ties():
    assert_matches_manual(layers.GlobalPool(), full_of_ties(0, (4, 5, 6)))


def test_dropout_masks_are_unrelated_between_units_rows_and_keys():
    keys = jax.random.split(jax.random.key(0), 50)
    kept = (
        np.array(jax.jit(jax.vmap(lambda key: layers.drop(key, np.ones((64, 64)), 0.5)))(keys)) - 1
    )
    for axis in range(3):
        for distance in 1, 2, 16:
            assert abs((kept * np.roll(kept, distance, axis)).mean()) < 4 / np.sqrt(kept.size)


def test_dropout_passes_gradient_only_through_survivors_and_keeps_the_mean():
    layer, x = layers.Dropout(0.3), np.ones((200, 100))
    ctx = layers.Context(jax.random.key(0), {}, np.ones(200, bool))

    y, backward = jax.vjp(jax.jit(lambda x: layer.train({}, x, ctx)[0]), x)

    assert_close(np.unique(y), np.array([0, 1 / 0.7]))
    assert np.mean(y == 0) == pytest.approx(0.3, abs=0.01)
    assert_close(backward(x)[0], y)


@pytest.mark.parametrize("loss", [layers.Softmax(2), layers.SVM(2)])
def test_huge_logits_give_a_finite_loss_and_gradient(loss):
    logits = np.array([[1e30, -1e30]], np.float32)
    value, grad = jax.value_and_grad(lambda z: loss.losses(z, np.array([1]))[0])(logits)
    assert value == pytest.approx(2e30)
    assert grad.tolist() == [[1, -1]]
