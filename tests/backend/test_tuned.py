"""A net with kernels behaves as the plain one does, under all of JAX's transformations."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxnet import Net, forward, layers, optim
from jaxnet.backend import cpu
from jaxnet.backend.cpu import xla
from jaxnet.backend.cpu.codegen import machine
from jaxnet.backend.cpu.tune import tuned
from tests.support import strategies
from tests.support.nets import (
    assert_close,
    conv,
    inputs,
    pool,
    random_batch,
    random_model,
    random_params,
    softmax,
)
from tests.support.reference import slow_except

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the plain layers run here")

NORM = {"type": "batchnorm", "activation": "relu"}
NET = Net([inputs(6, 5, 2), conv(3, 4, pad=1, activation="tanh"), pool(2), NORM, softmax(3)])


def arrays(net, batch):
    return jax.tree.map(np.float32, (random_params(net), random_batch(net, batch)[0]))


def logits_by(net, nodes):
    def logits(params, x):
        training = forward.Training(jax.random.key(0), jnp.arange(len(x)) != 1)
        return forward.plain_logits(nodes, params, net.init_state(), x, training)[0]

    return logits


def gradient(f):
    return jax.grad(lambda *given: jnp.sin(f(*given)).sum(), (0, 1))


def assert_alike(net, batch, transform):
    given = arrays(net, batch)
    ours, plain = (jax.jit(transform(logits_by(net, n))) for n in (tuned(net.nodes), net.nodes))
    assert_close(ours(*given), plain(*given), 1e-4)


@given(strategies.chains(), st.sampled_from([1, 3, 17]))
def test_random_nets(net, batch):
    assert_alike(net, batch, lambda f: lambda *given: (f(*given), gradient(f)(*given)))


def tangent(f):
    return lambda *given: jax.jvp(f, given, jax.tree.map(jnp.cos, given))


def transposed_twice(f):
    def both(*given):
        y, back = jax.vjp(f, *given)
        return jax.linear_transpose(back, y)(given)

    return both


TRANSFORMS = {
    "jvp": tangent,
    "jacfwd": lambda f: jax.jacfwd(f, 1),
    "jacrev": jax.jacrev,
    "each example": lambda f: lambda p, x: jax.vmap(gradient(f), (None, 0))(p, x[:, None]),
    "grad of vmap": lambda f: gradient(
        lambda p, x: jax.vmap(f, (None, 1))(p, jnp.stack([x, -x], 1))
    ),
    "jvp of grad": lambda f: tangent(gradient(f)),
    "grad of grad": lambda f: gradient(lambda *given: gradient(f)(*given)[1]),
    "grad of jvp": lambda f: gradient(lambda *given: tangent(f)(*given)[1]),
    "checkpoint": lambda f: gradient(jax.checkpoint(f)),
    "transpose": transposed_twice,
}
QUICK = ["jvp", "each example", "grad of vmap", "grad of grad", "checkpoint", "transpose"]


@pytest.mark.parametrize("name", slow_except(TRANSFORMS, QUICK))
def test_transformations(name):
    assert_alike(NET, 4, TRANSFORMS[name])


def has_kernels(function, *given, platform="cpu"):
    lowered = jax.jit(function).trace(*given).lower(lowering_platforms=(platform,))
    return "custom_call @ConvolutionForward" in lowered.as_text()


def test_only_a_cpu_with_float32_gets_kernels():
    def apply(params, x):
        return NET.apply(params, x, state=NET.init_state())

    given = arrays(NET, 2)
    found = [has_kernels(apply, *given, platform=name) for name in ("cpu", "cuda", "tpu")]
    assert found == [True, False, False]
    assert not has_kernels(apply, *jax.tree.map(lambda a: a.astype(jnp.bfloat16), given))
    exported = jax.export.export(jax.jit(apply))(*given)
    assert "custom_call" not in exported.mlir_module()
    assert_close(exported.call(*given), apply(*given), 1e-5)
    with jax.disable_jit():
        assert_close(apply(*given), exported.call(*given), 1e-5)


def test_they_are_off_when_asked_or_when_the_interface_is_unknown(monkeypatch):
    given = arrays(NET, 2)
    assert cpu.fastest(NET.nodes, *given) != NET.nodes
    with monkeypatch.context() as patch:
        patch.setenv("JAXNET_KERNELS", "0")
        assert cpu.fastest(NET.nodes, *given) == NET.nodes
    monkeypatch.setattr(xla, "version", lambda: (1, 0))
    assert cpu.fastest(NET.nodes, *given) == NET.nodes


def test_every_bit_is_the_same_for_any_number_of_cores_and_callers(monkeypatch):
    first = [conv(5, 16, activation="relu"), pool(2), conv(3, 24, pad=1), NORM]
    net = Net([inputs(24, 24, 3), *first, {"type": "fc", "num_neurons": 90}, softmax(3)])
    given, host, results = arrays(net, 22), machine.host(), []
    for cores in 1, 7:
        monkeypatch.setattr(machine, "host", lambda cores=cores: host._replace(cores=cores))
        function = jax.jit(gradient(logits_by(net, tuned(net.nodes))))
        results.append(function(*given))
    with ThreadPoolExecutor(16) as threads:
        results += threads.map(lambda _: jax.block_until_ready(function(*given)), range(64))
    for result in results[1:]:
        jax.tree.map(np.testing.assert_array_equal, result, results[0])


@dataclass(frozen=True)
class Normed(optim.Method):
    """Its rule looks at a whole array."""

    def rule(self, g, moments, t):
        return -g / jnp.linalg.norm(g), moments[0]


@pytest.mark.parametrize("method", [*optim.METHODS.values(), Normed])
def test_an_update_in_one_pass(method):
    rng, optimizer = np.random.default_rng(0), method()
    shapes = {"a": (3, 7), "b": (9000,), "c": (1,), "d": (3, 7)}
    params = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    def descend(old, grads):
        grads = optim.add_decay(grads, old[0], dict.fromkeys(shapes, (1, 2)), 0.1, 0.01)
        steps, state = optimizer.update(grads, old[1], old[0])
        return jax.tree.map(jnp.add, old[0], steps), state

    def steps(apply):
        def step(_, old):
            return apply(descend, old, jax.tree.map(jnp.cos, old[0]))

        return jax.jit(lambda p: jax.lax.fori_loop(0, 3, step, (p, optimizer.init(p))))

    ours, plain = steps(cpu.in_one_pass), steps(lambda f, *given: f(*given))
    assert_close(ours(params), plain(params), 1e-5)
    assert ("custom_call" in ours.lower(params).as_text()) == (method not in (Normed, optim.Rprop))
    if method is optim.Adam:
        assert_close(
            tangent(lambda p: ours(p)[0])(params), tangent(lambda p: plain(p)[0])(params), 1e-4
        )


def test_batchnorm_has_its_second_derivative(float64):
    layer, x = layers.BatchNorm(), np.random.default_rng(0).normal(size=(5, 2))
    params = layer.init(jax.random.key(0), (2,))
    ctx = layers.Context(jax.random.key(0), layer.init_state((2,)), np.ones(5, bool))
    ours = jax.jit(jax.hessian(lambda x: layer.train(params, x, ctx)[0]))
    plain = jax.jit(jax.hessian(lambda x: (x - x.mean(0)) / (x.var(0) + layer.eps) ** 0.5))
    assert_close(ours(x), plain(x))


@given(strategies.chains())
def test_one_row_gets_what_it_gets_in_a_batch(net):
    model, x = random_model(net), random_batch(net, 3)[0]
    assert_close(np.concatenate([model.outputs(row[None]) for row in x]), model.outputs(x), 1e-4)


def test_one_row_needs_no_compilation_and_follows_the_params(compilations):
    net = Net([inputs(6, 5, 2), conv(3, 4, activation="tanh"), pool(2), softmax(3)])
    model, x = random_model(net), random_batch(net, 2)[0]
    bias, expected = np.zeros(3, np.float32), model.outputs(x)
    compilations.clear()
    assert_close(model.outputs(x[:1]), expected[:1], 1e-5)
    model.params["fc1"]["b"] = bias
    for winner in range(3):
        bias[winner] = 1000 * (winner + 1)
        assert model.predict(x[:1]) == [winner]
    assert not compilations
