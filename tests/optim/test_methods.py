import jax
import numpy as np
import optax
import pytest

from jaxnet import optim
from tests.support.nets import assert_close

pytestmark = pytest.mark.usefixtures("float64")

START = {"a": np.array([1.0, -2.0, 0.5]), "b": (np.array(3.0),)}


def descend(optimizer):
    """Five steps down sum(p**4) / 4."""

    def one(carry, _):
        params, opt_state = carry
        steps, opt_state = optimizer.update(jax.tree.map(lambda p: p**3, params), opt_state, params)
        return (optax.apply_updates(params, steps), opt_state), None

    return jax.lax.scan(one, (START, optimizer.init(START)), length=5)[0][0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (optim.SGD(0.01, 0), optax.sgd(0.01)),
        (optim.SGD(0.01, 0.9), optax.sgd(0.01, 0.9)),
        (optim.Nesterov(0.01, 0.8), optax.sgd(0.01, 0.8, nesterov=True)),
        (optim.Adagrad(0.1), optax.adagrad(0.1, initial_accumulator_value=0, eps=1e-8)),
        (optim.Windowgrad(0.1), optax.rmsprop(0.1, decay=0.95, eps=1e-8)),
        (optim.Adadelta(), optax.adadelta(1.0, rho=0.95, eps=1e-8)),
        (optim.Adam(), optax.adam(0.001)),
        (optim.Adam(lambda step: 0.1 / (1.0 + step)), optax.adam(lambda step: 0.1 / (1.0 + step))),
        (
            optax.chain(optax.clip(0.5), optim.Adam(0.1)),
            optax.chain(optax.clip(0.5), optax.adam(0.1)),
        ),
        (optax.MultiSteps(optim.SGD(0.01, 0), 2), optax.MultiSteps(optax.sgd(0.01), 2)),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
def test_a_method_matches_its_counterpart_in_optax(ours, theirs):
    assert_close(descend(ours), descend(theirs))


def test_decay_has_its_multipliers_and_no_l1_gradient_at_zero():
    params, multipliers = {"w": np.array([-2.0, 0, 3]), "b": np.ones(1)}, {"w": (2, 3), "b": (0, 0)}
    zeros = jax.tree.map(np.zeros_like, params)
    expected = {"w": np.array([-0.26, 0, 0.29]), "b": np.zeros(1)}

    def losses(params):
        return optim.decay_losses(params, multipliers, 0.1, 0.01)

    assert_close(optim.add_decay(zeros, params, multipliers, 0.1, 0.01), expected)
    assert_close(jax.grad(lambda params: sum(losses(params)))(params), expected)
    assert_close(losses(params), (1.0, 0.195))


def test_rprop_grows_shrinks_and_takes_back_a_step_that_made_things_worse():
    optimizer, steps = optim.Rprop(0.1), []
    state = optimizer.init(np.zeros(2))
    for grads, value in [([3, 1], 5), ([2, -1], 4), ([-9, -1], 6), ([-1, 0], 3)]:
        step, state = optimizer.update(np.array(grads, float), state, value=value)
        steps.append(step)
    assert_close(np.array(steps), np.array([[-0.1, -0.1], [-0.12, 0], [0.12, 0.05], [0.06, 0]]))
