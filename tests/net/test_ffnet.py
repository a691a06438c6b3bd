import jax
import numpy as np
import pytest

from jaxnet import FFNet, fit, shark
from jaxnet.errors import DataError, DefError
from tests.support.nets import CONVNET, random_params

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def test_the_dropout_neuron_is_masked_in_training_and_scaled_in_prediction():
    net = FFNet([1, 2000], output="tanh", bias=False, output_drop_prob=0.3)
    params, x = {"fc1": {"w": np.ones((1, 2000))}}, np.ones((1, 1))

    training, _ = net.train_logits(params, {}, x, jax.random.key(0))

    assert np.unique(training) == pytest.approx([0, np.tanh(1)])
    assert np.mean(training == 0) == pytest.approx(0.3, abs=0.03)
    assert np.unique(net.apply(params, x)) == pytest.approx([0.7 * np.tanh(1)])


@pytest.mark.parametrize("method", ["rprop", pytest.param("lbfgs", marks=pytest.mark.slow)])
def test_a_full_batch_method_solves_xor_and_stays_there(method):
    model, history = fit(FFNet([2, 4, 1]), *XOR, method=method)
    assert len(history["loss"]) == 200
    assert model.predict(XOR[0]) == pytest.approx(XOR[1], abs=1e-3)


def test_lbfgs_finds_the_ridge_solution():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    model, _ = fit(FFNet([3, 1], bias=False), x, y + x[:, 0], method="lbfgs", l2_decay=5, epochs=20)
    exact = np.linalg.solve(x.T @ x + 5 * np.eye(3), x.T @ (y + x[:, 0]))
    assert np.ravel(model.params["fc1"]["w"]) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FFNet([3]), "input's size and the output's"),
        (lambda: FFNet([3, 0, 1]), r"layers\[1\]"),
        (lambda: FFNet([3, 1], hidden="logisitc"), "Did you mean 'logistic'"),
        (lambda: FFNet([3, 1], connections="all"), "unknown connections"),
        (lambda: FFNet([3, 1], drop_prob=1), "drop_prob"),
        (lambda: shark.to_vector(CONVNET, random_params(CONVNET)), "nothing like 'conv1'"),
        (lambda: shark.from_vector(FFNet([3, 1]), np.ones(5)), "has 4 params"),
        (lambda: fit(FFNet([2, 1]), *XOR, method="rprop", batch_size=2), "all rows"),
    ],
)
def test_nonsense_is_refused(call, message):
    with pytest.raises((DefError, DataError), match=message):
        call()
