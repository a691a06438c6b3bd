"""Each kernel equals the plain layers, in values and in gradients, and stays within its buffers."""

import os
import re

import jax
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jaxnet import layers
from jaxnet.backend.cpu import calling, operations, sequence_operations
from jaxnet.backend.cpu.codegen import machine
from jaxnet.backend.cpu.kernels import convolution, sparse
from jaxnet.backend.cpu.kernels.winograd import Winograd
from jaxnet.backend.cpu.primitive import Forward, Gradient
from jaxnet.errors import DefError
from tests.backend import guarded
from tests.support.reference import slow_except

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the plain layers run here")

WIDTHS = 4, 8, 16
LANES, FLAGS = st.sampled_from(WIDTHS), st.booleans()


def draws(whole=False, **shapes):
    """Small `whole` numbers make many ties, and their sums are exact."""
    rng = np.random.default_rng(0)
    arrays = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return {name: array.round() + 0 if whole else array for name, array in arrays.items()}


def forms(operation, inputs, varied=None):
    types = {name: jax.ShapeDtypeStruct(a.shape, a.dtype) for name, a in inputs.items()}
    forward = Forward.of(operation, types, operation.types(types))
    return forward, Gradient(operation, forward.inputs, forward.outputs, varied or tuple(inputs))


def assert_equals_plain(operation, inputs, lanes, varied=None, tolerance=2e-5):
    (forward, gradient), arrays = forms(operation, inputs, varied), list(inputs.values())
    dy = draws(dy=forward.results[0].shape)["dy"]
    plain = jax.jit(lambda *a: [*forward.plain(*a[:-1]), *gradient.plain(*a)])(*arrays, dy)
    outputs = guarded.run(forward, arrays, lanes)
    ours = outputs + guarded.run(gradient, [*arrays, *outputs, dy], lanes)
    for actual, expected in zip(ours, map(np.asarray, plain), strict=True):
        size = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        np.testing.assert_allclose(actual, expected, 0, tolerance * size, strict=True)


def conv_case(shape, pool=None, relu=True, whole=False, **fields):
    conv = layers.Conv(**fields)
    conv.out_shape(shape[1:]) if pool is None else pool.out_shape(conv.out_shape(shape[1:]))
    shapes = {"x": shape, "w": conv.weight_shape(shape[1:])} | (
        {"b": (conv.filters,)} if conv.bias else {}
    )
    return operations.Convolution(conv, pool, relu), draws(whole, **shapes)


def margins(most):
    return st.just(0) | st.tuples(*[st.integers(0, most)] * 4)


SIDES = st.integers(1, 4)
POOLS = st.builds(layers.Pool, sx=SIDES, sy=SIDES, stride=st.integers(1, 3), pad=margins(1))
CONVS = st.fixed_dictionaries(
    {
        "sx": st.integers(1, 5),
        "sy": st.integers(1, 5),
        "stride": st.integers(1, 3),
        "dilation": st.sampled_from([1, 1, 2, 3]),
        "groups": st.sampled_from([1, 1, 2, 11]),
        "pad": margins(4),
        "bias": FLAGS,
    }
)
SIZES = st.tuples(st.integers(1, 5), st.integers(5, 23), st.integers(5, 23))
DEPTHS = st.sampled_from([1, 1, 2, 3, 8, 13, 20])
VARIED = st.sampled_from([None, None, ("w",), ("x",)])


@given(CONVS, SIZES, DEPTHS, DEPTHS, st.none() | POOLS, FLAGS, LANES, VARIED)
def test_any_convolution(fields, sizes, depth, filters, pool, relu, lanes, varied):
    shape, filters = (*sizes, depth * fields["groups"]), filters * fields["groups"]
    try:
        case = conv_case(shape, pool, relu, filters=filters, **fields)
    except DefError:
        assume(False)
    assert_equals_plain(*case, lanes, varied)


@pytest.mark.parametrize(
    ("shape", "window", "filters", "pad", "pool", "lanes"),
    [
        ((3, 13, 18, 20), 3, 19, 1, None, 8),
        ((2, 37, 30, 24), 3, 33, (0, 2, 1, 0), layers.Pool(3, pad=1), 4),
        ((6, 12, 11, 17), 5, 24, 2, None, 16),
        ((5, 7, 7, 40), 3, 160, 1, None, 8),
    ],
)
def test_winograds_convolution(shape, window, filters, pad, pool, lanes):
    operation, inputs = conv_case(shape, pool, False, sx=window, filters=filters, pad=pad)
    slides, w = operation.conv.slides(shape[1:]), (window, window, shape[-1], 1, filters)
    assert isinstance(convolution.method_for(shape[0], slides, w), Winograd)
    assert_equals_plain(operation, inputs, lanes)


@pytest.mark.parametrize("lanes", slow_except(WIDTHS, [8]))
@pytest.mark.parametrize(("shape", "stride"), [((19, 14, 17, 3), 1), ((2, 25, 19, 5), 2)])
def test_the_sparse_gradient_with_ties(shape, stride, lanes):
    pool = layers.Pool(3, stride=4 - stride)
    operation, inputs = conv_case(shape, pool, whole=True, sx=5, sy=4, filters=9, stride=stride)
    slides = operation.conv.slides(shape[1:])
    pooled = pool.slides(operation.conv.out_shape(shape[1:]))
    assert sparse.pays(shape[0], slides, pooled, (4, 5, shape[-1], 1, 9))
    assert_equals_plain(operation, inputs, lanes)


@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        ((1, 1, 1, 1), {"sx": 1, "filters": 1}),
        ((3, 1, 1, 9), {"sx": 3, "filters": 5, "pad": 1}),
        ((2, 9, 8, 21), {"sx": 3, "filters": 21, "groups": 21, "pad": 1}),
        ((2, 9, 8, 21), {"sx": 3, "filters": 21, "groups": 21, "stride": 2}),
        ((2, 1, 300, 6), {"sx": 7, "sy": 1, "filters": 80, "dilation": 4}),
    ],
)
def test_convolutions_at_the_extremes(shape, fields):
    assert_equals_plain(*conv_case(shape, **fields), lanes=8)


@pytest.mark.slow
def test_an_image_of_four_million_pixels():
    case = conv_case((1, 2000, 2000, 3), layers.Pool(2), whole=True, sx=3, filters=4, pad=1)
    assert_equals_plain(*case, lanes=8, tolerance=1e-4)


@given(POOLS, SIZES, DEPTHS, LANES)
def test_pools_with_ties_nan_and_infinities(pool, sizes, depth, lanes):
    x = draws(whole=True, x=(*sizes, depth))["x"]
    x.flat[::29], x.flat[::7], x.flat[::31] = np.nan, -np.inf, np.inf
    try:
        pool.out_shape(x.shape[1:])
    except DefError:
        assume(False)
    assert_equals_plain(operations.Pooling(pool), {"x": x}, lanes, tolerance=1e-6)


def test_nan_passes_a_convolution_its_pool_and_its_relu():
    operation, inputs = conv_case((2, 9, 9, 2), layers.Pool(2), sx=3, filters=5)
    inputs["x"][1, 4, 4, 0] = np.nan
    forward = forms(operation, inputs)[0]
    ours, plain = guarded.run(forward, [*inputs.values()], 8), forward.plain(*inputs.values())
    np.testing.assert_allclose(ours[0], plain[0], atol=1e-5)
    assert np.isnan(ours[0]).sum() == 2 * 2 * 5


@given(st.integers(1, 9000), st.integers(1, 6), LANES)
def test_maxout_with_ties(count, size, lanes):
    assert_equals_plain(operations.Grouping(), draws(whole=True, x=(count, size)), lanes)


EXTENTS = st.integers(1, 40) | st.sampled_from([128, 333, 700])


@given(EXTENTS, EXTENTS, EXTENTS, FLAGS, FLAGS, LANES, VARIED)
def test_dense_layers(rows, depth, width, bias, relu, lanes, varied):
    inputs = draws(True, x=(rows, depth), w=(depth, width), **{"b": (width,)} if bias else {})
    operation = operations.Product(layers.Dense(width, bias=bias), relu)
    assert_equals_plain(operation, inputs, lanes, varied)


@given(st.integers(2, 70), st.sampled_from([1, 6, 200]), EXTENTS, st.integers(0, 3), FLAGS, LANES)
def test_batchnorm_with_padding_rows(rows, positions, depth, padding, relu, lanes):
    real, depth = max(1, rows - padding), min(depth, 70)
    inputs = draws(x=(rows, positions, depth), scale=(depth,), b=(depth,), old_mean=(depth,))
    counts = (real * positions > 3) * (np.arange(rows) < real)
    inputs |= {"shares": np.float32(counts / (real * positions)), "old_var": inputs["b"] ** 2 + 1}
    inputs["rest"] = np.array(not counts.any(), np.float32)
    operation = operations.Normalization(layers.BatchNorm(), relu)
    assert_equals_plain(operation, inputs, lanes, ("x", "scale", "b"))


STEPS = st.sampled_from([layers.GruSteps(), layers.LstmSteps()])
SOME = st.integers(1, 20) | st.sampled_from([32, 70])


@given(STEPS, SOME, st.integers(1, 9), SOME, LANES, VARIED)
def test_recurrences(steps, rows, length, size, lanes, varied):
    shapes = {"x": (rows, length, steps.gates * size), "u": (size, steps.gates * size)}
    inputs = draws(**shapes, **{"c": (size,)} if steps.gates == 3 else {})
    inputs["u"] /= np.float32(size**0.5)
    varied = ("u",) if varied == ("w",) else varied
    assert_equals_plain(sequence_operations.Recurring(steps), inputs, lanes, varied)


@given(st.integers(1, 3), SOME, st.integers(1, 3), SOME, FLAGS, LANES)
def test_attention(rows, length, heads, width, causal, lanes):
    inputs = draws(x=(rows, length, 3 * heads * width))
    inputs["lengths"] = np.float32([length, 1, 1 + length // 2][:rows])
    operation = sequence_operations.Attending(layers.Attend(heads, causal))
    assert_equals_plain(operation, inputs, lanes, ("x",))


@given(EXTENTS, EXTENTS.filter(lambda depth: depth > 3), LANES, VARIED)
def test_layernorm(rows, depth, lanes, varied):
    inputs = draws(x=(rows, depth), scale=(depth,), b=(depth,))
    varied = ("scale",) if varied == ("w",) else varied
    assert_equals_plain(
        sequence_operations.Standardizing(layers.LayerNorm()), inputs, lanes, varied
    )


@pytest.mark.parametrize("lanes", WIDTHS)
def test_gelu_and_the_gates_keep_their_digits_from_tiny_to_huge(lanes):
    x = np.float32([*np.linspace(-12, 12, 9001), 1e-30, -200, np.nan])[None]
    assert_equals_plain(sequence_operations.Gating(layers.Gelu()), {"x": x}, lanes, tolerance=5e-7)
    x = np.float32([1e-6, -1e-3, 0.09, 0.11, 3, -20, 1e4, -1e30, np.nan]).repeat(4).reshape(9, 1, 4)
    inputs = {"x": x, "u": np.ones((1, 4), np.float32)}
    forward = forms(sequence_operations.Recurring(layers.LstmSteps()), inputs)[0]
    ours, plain = guarded.run(forward, [*inputs.values()], lanes), forward.plain(*inputs.values())
    np.testing.assert_allclose(ours[1], plain[1], 3e-6, 1e-30)


@pytest.mark.parametrize(
    ("target", "product"),
    [
        (("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 4, 32), r"fmla\s+v\d+\.4s"),
        (("arm64-apple-darwin", "apple-m1", "+neon", 4, 32), r"fmla\.4s"),
        (("x86_64-unknown-linux-gnu", "skylake-avx512", "", 16, 32), r"vfmadd\w+\s.*zmm"),
    ],
)
def test_other_processors_get_their_own_vectors(monkeypatch, target, product):
    target, listings = machine.Machine(*target, cores=4), []
    llvm = machine.target(target)
    monkeypatch.setattr(llvm, "emit_object", lambda m: listings.append(llvm.emit_assembly(m)))
    operation, inputs = conv_case((4, 12, 12, 32), layers.Pool(2), sx=3, filters=32)
    forward, gradient = forms(operation, inputs)
    calling.build(forward, [*inputs.values()], target, "forward")
    calling.build(
        gradient, [*inputs.values(), *forward.results, forward.results[0]], target, "back"
    )
    assert [bool(re.search(product, listing)) for listing in listings] == [True, True]
