import tracemalloc

import numpy as np
import pytest

from jaxnet import Net, fit, load
from jaxnet.errors import DataError, DefError
from tests.support.nets import CLASSIFIER, assert_close, assert_same, blobs, inputs, softmax

X, Y = blobs()
OPTIONS = {"learning_rate": 0.02, "epochs": 3}


def reusing_its_memory(size=32):
    x, y = np.empty((size, 4)), np.empty(size, int)
    for start in range(0, len(X), size):
        rows = len(X[start : start + size])
        x[:rows], y[:rows] = X[start : start + size], Y[start : start + size]
        yield x[:rows], y[:rows]


@pytest.mark.parametrize("size", [32, 7])
def test_a_source_trains_and_scores_as_its_rows_would(size):
    def source():
        return reusing_its_memory(size)

    model, history = fit(CLASSIFIER, source, validation=source, batch_size=32, **OPTIONS)
    expected, figures = fit(CLASSIFIER, X, Y, validation=(X, Y), shuffle=False, **OPTIONS)

    assert_same((model.params, history), (expected.params, figures))
    assert_same(model.predict(source), model.predict(X))
    assert_close(model.evaluate(source), model.evaluate(X, Y), 1e-6)


def test_a_source_that_takes_the_epoch_resumes_exactly(tmp_path):
    def source(epoch):
        for rows in np.random.default_rng(epoch).permutation(192).reshape(-1, 32):
            yield X[rows], Y[rows]

    fit(CLASSIFIER, source, checkpoint=tmp_path / "run", **OPTIONS | {"epochs": 2})
    resumed, _ = fit(CLASSIFIER, source, checkpoint=tmp_path / "run", **OPTIONS)
    assert_same(resumed.params, fit(CLASSIFIER, source, **OPTIONS)[0].params)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (reusing_its_memory(), {}, "only once"),
        (lambda: [], {}, "no batches"),
        (lambda: [X], {}, r"must be \(x, y\)"),
        (lambda: [(X, Y), (X, Y + 1)], {}, "batch 1: y has label 3"),
        (reusing_its_memory, {"validation": 0.1}, "cannot be split"),
        (X, {}, "pass x and y"),
        ([(np.zeros((200, 4), np.uint8), Y)], {}, "flags or dark pixels"),
        ([(X, Y)], {"loss": lambda logits, y: np.abs(logits).sum(1)}, "use jax.numpy"),
    ],
)
def test_a_bad_source_is_refused(source, options, message):
    with pytest.raises((DataError, DefError), match=message):
        fit(CLASSIFIER, source, **options)


@pytest.mark.slow
def test_a_memory_mapped_file_is_never_copied_whole(tmp_path):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (50_000, 2000))
    y = np.arange(len(x)) % 2
    x[:, 0] = 255 * y
    tracemalloc.start()
    model, _ = fit(Net([inputs(2000), softmax(2)]), x, y, epochs=1, validation=0.1)
    accuracy, peak = model.evaluate(x, y)["accuracy"], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy == 1
    assert peak < x.nbytes / 2


def test_a_failing_source_costs_no_work(tmp_path):
    def source(epoch):
        if epoch == 3:
            raise OSError("a bad file")
        return [(X, Y)]

    with pytest.raises(OSError, match="a bad file") as caught:
        fit(CLASSIFIER, source, checkpoint=tmp_path / "run")
    assert len(caught.value.history["loss"]) == 2
    assert_same(load(tmp_path / "run").params, caught.value.model.params)
