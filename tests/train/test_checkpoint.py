import errno
import os

import jax
import numpy as np
import optax
import pytest

import jaxnet
from jaxnet import Net, Trainer, fit
from jaxnet.errors import DefError, FileError
from jaxnet.train.chunks import Runner
from tests.support.nets import CLASSIFIER, assert_same, blobs, fc, inputs, random_model, softmax

NET = Net([inputs(4), fc(8), {"type": "batchnorm", "drop_prob": 0.2}, softmax(3)])
X, Y = blobs()
OPTIONS = {"epochs": 9, "validation": 0.2, "patience": 2, "learning_rate": 0.2}


def everything(result):
    return result[0].params, result[0].state, result[1]


@pytest.mark.parametrize("chunks", [1, 7, 16])
def test_a_run_stopped_in_mid_epoch_resumes_to_the_same_bits(chunks, tmp_path, monkeypatch, capsys):
    whole, take, calls = fit(NET, X, Y, **OPTIONS), Runner._take, iter(range(chunks))

    def take_or_interrupt(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return take(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr("jaxnet.train.chunks.CHUNK_SECONDS", 0)
        patch.setattr(Runner, "_take", take_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit(NET, X, Y, checkpoint=tmp_path / "run", **OPTIONS)

    assert_same(
        everything(fit(NET, X, Y, checkpoint=tmp_path / "run", **OPTIONS)), everything(whole)
    )
    assert f"at step {chunks}." in capsys.readouterr().err
    assert_same(jaxnet.load(tmp_path / "run").params, whole[0].params)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_more_epochs_continue_a_finished_run(tmp_path):
    options = {"checkpoint": tmp_path / "run", "learning_rate": 0.02}
    fit(NET, X, Y, epochs=2, **options)
    longer = fit(NET, X, Y, epochs=4, **options)
    assert_same(everything(longer), everything(fit(NET, X, Y, epochs=4, learning_rate=0.02)))
    with pytest.raises(DefError, match="past epoch 3 already"):
        fit(NET, X, Y, epochs=3, **options)


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"net_or_model": CLASSIFIER}, "its net was"),
        ({"net_or_model": random_model(NET)}, "its starting model was random"),
        ({"x": np.where(np.arange(200)[:, None] == 150, 0, X)}, "its training data was"),
        ({"learning_rate": 0.03}, "its learning_rate was 0.02, and now it is 0.03"),
        ({"learning_rate": optax.linear_schedule(0.02, 0, 9)}, "now it is a schedule"),
        ({"method": "sgd"}, "its method was Adam"),
        ({"batch_size": 16}, "its batch_size was 32"),
        ({"seed": 1}, "its seed was 0"),
    ],
)
def test_another_run_is_refused_by_its_difference(change, difference, tmp_path):
    call = {
        "net_or_model": NET,
        "x": X,
        "y": Y,
        "learning_rate": 0.02,
        "checkpoint": tmp_path / "run",
    }
    fit(**call, epochs=2)
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(DefError, match=difference):
        fit(**call | change)
    assert (tmp_path / "run").read_bytes() == before


@pytest.mark.filterwarnings("ignore:The model is no better")
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("method", lambda n: optax.MultiSteps(optax.noisy_sgd(0.1, eta=0.01 * n, key=0), 2)),
        ("method", lambda n: optax.adam(optax.piecewise_constant_schedule(0.1, {5000: 0.1 * n}))),
        ("loss", lambda n: lambda z, y: (z[:, 0] + y if n == 1 else z[:, 0] - y) ** 2),
        ("augment", lambda n: lambda key, x: x + 0.1 * n * jax.random.normal(key, x.shape)),
    ],
)
@pytest.mark.slow
def test_a_function_is_known_by_its_values(name, make, tmp_path):
    for epochs in 1, 2:
        resumed = fit(
            CLASSIFIER, X, Y, epochs=epochs, checkpoint=tmp_path / "run", **{name: make(1)}
        )
    assert resumed[1] == fit(CLASSIFIER, X, Y, epochs=2, **{name: make(1)})[1]
    with pytest.raises(DefError, match=f"its {name} was a function"):
        fit(CLASSIFIER, X, Y, checkpoint=tmp_path / "run", **{name: make(2)})


def test_a_source_is_known_by_its_rows(tmp_path):
    options = {"checkpoint": tmp_path / "run", "learning_rate": 0.1}
    fit(CLASSIFIER, [(X, Y)], **options)
    with pytest.raises(DefError, match="its training data was"):
        fit(CLASSIFIER, [(X, Y[::-1])], **options)


def test_a_model_or_a_full_disk_never_costs_the_old_file(tmp_path, monkeypatch):
    random_model(NET).save(tmp_path / "model")
    with pytest.raises(FileError, match="is no checkpoint"):
        fit(NET, X, Y, checkpoint=tmp_path / "model")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fit(NET, X, Y, epochs=2, learning_rate=0.02, checkpoint=tmp_path / "run")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left") as caught:
        fit(NET, X, Y, epochs=3, learning_rate=0.02, checkpoint=tmp_path / "run")
    assert len(jaxnet.load(tmp_path / "run").history["loss"]) == 2
    assert len(caught.value.model.history["loss"]) == 3


@pytest.mark.parametrize("code", [{}, {"learning_rate": optax.linear_schedule(0.1, 0, 9)}])
def test_a_trainer_resumes_with_its_pending_gradients(code, tmp_path):
    trainer = Trainer(CLASSIFIER, method="adam", batch_size=3, **code)
    for row in range(4):
        trainer.train(X[row], Y[row])
    trainer.save(tmp_path / "trainer")
    if code:
        with pytest.raises(FileError, match="its learning_rate is code"):
            jaxnet.load(tmp_path / "trainer")
    copy = Trainer.load(tmp_path / "trainer", **code) if code else jaxnet.load(tmp_path / "trainer")
    for row in range(4, 9):
        assert copy.train(X[row], Y[row])["loss"] == trainer.train(X[row], Y[row])["loss"]
    assert_same(copy.model.params, trainer.model.params)


def test_bfloat16_computes_in_it_and_keeps_float32_weights():
    settings = jaxnet.train.Settings(precision="bfloat16")
    current = jax.eval_shape(lambda: jaxnet.train.init(NET, settings, jax.random.key(0)))
    text = jax.jit(jaxnet.train.step).lower(NET, settings, current, X, Y).as_text()
    model, _ = fit(NET, X, Y, precision="bfloat16", learning_rate=0.02)
    assert all("xbf16>" in line for line in text.splitlines() if "dot_general" in line)
    assert {a.dtype.name for a in jax.tree.leaves((model.params, model.state))} == {"float32"}
    assert model.evaluate(X, Y)["accuracy"] > 0.95
