"""Bad data gets an error that names the cause, and equivalent data the same result."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from jaxnet import Net, fit
from jaxnet.errors import DataError
from tests.support.nets import (
    CLASSIFIER,
    CONVNET,
    REGRESSOR,
    assert_close,
    assert_same,
    blobs,
    inputs,
    line,
    random_model,
    regression,
    softmax,
)

X, Y = blobs(6)


def with_value(value, row=4, column=2):
    x = X.astype(object if value is None else float)
    x[row, column] = value
    return x


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, 2, 0, -1, 2], "label -1 in row 4, but it must be a whole number from 0 to 2"),
        ([0, 1, 2, 0, 1.5, 2], "label 1.5 in row 4"),
        ([0, 1, 2, 0, 2**32 + 1, 2], "in row 4"),
        ([1, 2, 3, 1, 2, 3], "label 3 in row 2.*count from 1"),
        ([0, 1, 2, 0, np.nan, 2], "nan in row 4"),
        (list("ababab"), "2 different names.* num_classes is 3"),
        (["a", "b", "c", None, "b", "c"], "None among names"),
        ([0, 1, 2], r"x has 6 rows, but y.* has shape \(3,\)"),
        (np.full((6, 3), 1 / 2), "in row 0, which is neither one-hot nor shares"),
        ([1] * 6, "only one class"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(DataError, match=message):
        fit(CLASSIFIER, X, y)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (with_value(np.nan), "nan in row 4, column 2"),
        (with_value(None), "nan in row 4, column 2"),
        (with_value(-np.inf), "-inf in row 4, column 2"),
        (with_value(1e39), r"1e\+39 in row 4, column 2, too large for float32"),
        (np.ma.masked_equal(with_value(-999), -999), "nan in row 4, column 2"),
        (X[:, :3], r"must have shape \(rows, 4\), got \(6, 3\)"),
        (X[0], r"pass x\[None\]"),
        (X[:0], "x has no rows"),
        (X + 1j, "real numbers"),
        ([[1, 2, 3, 4], [1, 2]], "rows of equal length"),
    ],
)
def test_bad_inputs_at_fit_and_at_predict(x, message):
    with pytest.raises(DataError, match=message):
        fit(CLASSIFIER, x, Y)
    with pytest.raises(DataError, match=message):
        random_model(CLASSIFIER).predict(x)


def test_channels_first_is_named():
    with pytest.raises(DataError, match=r"\(rows, 4, 5, 3\), got \(2, 3, 4, 5\). Channels go last"):
        random_model(Net([inputs(4, 5, 3), softmax(2)])).predict(np.ones((2, 3, 4, 5)))


def test_one_number_is_not_a_target_for_several_outputs():
    with pytest.raises(DataError, match=r"y must have shape \(6, 2\), got \(6,\)"):
        fit(Net([inputs(4), regression(2)]), X, Y)


def test_images_may_be_flat_or_lack_the_depth_axis():
    model, x = random_model(CONVNET), np.random.default_rng(0).normal(size=(3, 6, 5, 1))
    for same in (x[..., 0], x.reshape(3, 30), x.tolist()):
        assert_same(model.predict_proba(same), model.predict_proba(x))


def test_labels_may_be_one_hot_a_column_or_floats():
    x, y = blobs()
    expected = fit(CLASSIFIER, x, y)[0].params
    for same in (np.eye(3)[y], y[:, None], y.astype(float), pd.Series(y, index=y), list(y)):
        assert_same(fit(CLASSIFIER, x, same)[0].params, expected)


def test_values_may_be_a_column():
    x, y = line()
    flat, column = (fit(REGRESSOR, x, t, learning_rate=0.01)[0] for t in (y, y[:, None]))
    assert_same(flat.params, column.params)


def test_int64_goes_straight_to_float32():
    model, x = random_model(Net([inputs(1), regression(1)])), np.array([[2**32 + 1]])
    assert model.predict(x) == model.predict(x.astype(float)) != model.predict([[1]])


def test_timestamps_are_refused_and_standardizing_keeps_their_differences():
    x, y = line()
    x[:, 0] += 1.7e9
    with pytest.raises(DataError, match="column 0 of x .* float32 would merge"):
        fit(REGRESSOR, x, y)

    model, _ = fit(REGRESSOR, x, y, standardize=True, learning_rate=0.02)
    assert model.evaluate(x, y)["r2"] > 0.95


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_uint8_is_divided_by_255_and_raw_floats_are_then_refused():
    x = np.random.default_rng(0).integers(256, size=(6, 6, 5), dtype=np.uint8)
    model, _ = fit(CONVNET, x, Y, epochs=1)

    assert_close(model.params, fit(CONVNET, x / 255, Y, epochs=1)[0].params, 1e-5)
    assert_close(model.predict_proba(x), model.predict_proba(x / 255), 1e-6)
    assert_same(model.predict_proba(x.tolist()), model.predict_proba(x))
    with pytest.raises(DataError, match="floats already scaled"):
        model.predict(x.astype(float))


def test_columns_are_matched_by_name():
    x, y = blobs()
    table = pd.DataFrame(x, columns=list("abcd"))
    model, _ = fit(CLASSIFIER, table, y)

    assert_same(model.predict_proba(table[list("dcab")].assign(e=1)), model.predict_proba(x))
    with pytest.raises(DataError, match=r"lacks the columns \['c'\]"):
        model.predict(table.rename(columns={"c": "z"}))


def test_rows_in_different_orders_are_refused():
    x, y = pd.DataFrame(X), pd.Series(Y)
    with pytest.raises(DataError, match="same index in different orders"):
        fit(CLASSIFIER, x[::-1], y)


def test_a_sparse_matrix_trains_as_its_dense_form_does():
    x, y = blobs()
    x, options = x * (x > 0.5), {"standardize": True, "validation": 0.2, "learning_rate": 0.02}
    model, _ = fit(CLASSIFIER, sparse.csr_array(x), y, **options)
    assert_same(model.params, fit(CLASSIFIER, x, y, **options)[0].params)
    assert_same(model.outputs(sparse.csc_matrix(x)), model.outputs(x))
