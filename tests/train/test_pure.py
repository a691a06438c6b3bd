import jax
import numpy as np
import pytest

from jaxnet import Net, optim, train
from jaxnet.train import parts
from tests.support.nets import (
    CLASSIFIER,
    assert_close,
    blobs,
    conv,
    fc,
    inputs,
    pool,
    random_batch,
    random_params,
    softmax,
)


def test_a_vmapped_sweep_of_rates_equals_separate_runs(float64):
    net = Net([inputs(6, 5, 1), conv(3, 2, activation="relu", drop_prob=0.2), pool(2), softmax(3)])
    params, (x, y), rates = random_params(net), random_batch(net, 8), np.array([0.003, 0.03, 0.3])

    def run(rate):
        settings = train.Settings(optim.Adam(rate), l2_decay=0.01)
        start = train.init(net, settings, jax.random.key(0), params)
        return jax.lax.scan(lambda now, _: train.step(net, settings, now, x, y), start, length=5)[
            0
        ].params

    swept, separate = jax.jit(jax.vmap(run))(rates), list(map(jax.jit(run), rates))

    assert_close(swept, jax.tree.map(lambda *runs: np.stack(runs), *separate))
    assert not np.allclose(separate[0]["fc1"]["w"], separate[1]["fc1"]["w"])


def test_padding_rows_change_nothing(float64):
    settings, (x, y) = train.Settings(optim.SGD(0.1), l1_decay=0.1, l2_decay=0.1), blobs(8)
    start = train.init(CLASSIFIER, settings, jax.random.key(0), random_params(CLASSIFIER))
    step = jax.jit(train.step)

    padded, _ = step(CLASSIFIER, settings, start, x, y, np.arange(8) < 5)

    assert_close(padded.params, step(CLASSIFIER, settings, start, x[:5], y[:5])[0].params)


def test_a_batch_taken_in_parts_gives_the_same_step(float64, monkeypatch):
    settings, (x, y) = train.Settings(optim.SGD(0.1), l2_decay=0.1), blobs(11)
    start = train.init(CLASSIFIER, settings, jax.random.key(0), random_params(CLASSIFIER))

    def step_in_parts_of(size):
        monkeypatch.setattr(parts, "size", lambda net, rows: size)
        after, info = jax.jit(
            lambda: train.step(CLASSIFIER, settings, start, x, y, np.arange(11))
        )()
        return after.params, info

    assert_close(step_in_parts_of(4), step_in_parts_of(11))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators(platform):
    lrn = {"type": "lrn", "k": 1, "n": 3, "alpha": 0.1, "beta": 0.75}
    body = [conv(3, 8, activation="relu"), pool(2), lrn, conv(3, 4, pad=1, activation="maxout")]
    net, settings = (
        Net([inputs(9, 8, 3), *body, fc(5, drop_prob=0.5), softmax(3)]),
        train.Settings(),
    )
    start = jax.eval_shape(lambda: train.init(net, settings, jax.random.key(0)))
    step = jax.jit(lambda *args: train.step(net, settings, *args))

    exported = jax.export.export(step, platforms=[platform])(start, *random_batch(net))

    assert exported.platforms == (platform,)
    assert "stablehlo.convolution" in exported.mlir_module()
