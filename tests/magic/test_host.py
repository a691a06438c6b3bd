from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxnet
from jaxnet.magic import proposals
from jaxnet.magic.host import Host
from jaxnet.magic.space import METHODS, Space
from jaxnet.tables.examples import Examples
from tests.support.nets import assert_close
from tests.support.tables import QUICK, shop

STEP = jax.jit(jaxnet.train.step)


def hosted(target, kind="layers", metric="loss", **changes):
    examples = Examples.of(shop().dropna(), target)
    wide = {"method": METHODS, "activation": ("relu", "tanh"), "kind": kind}
    space = Space.of(QUICK["space"] | wide, examples)
    one = replace(proposals.proven(space, 0, np.random.default_rng(0)), **changes)
    host = Host(examples, space, kind, metric)
    return host, one, host.start(one, examples, 0), examples.data.x[:32], examples.data.y[:32]


@pytest.mark.parametrize(
    ("kind", "method", "curves"),
    [
        ("layers", "adam", "steps"),
        pytest.param("layers", "nesterov", "waves", marks=pytest.mark.slow),
        pytest.param("layers", "windowgrad", "waves", marks=pytest.mark.slow),
        pytest.param("prototypes", "adam", "waves", marks=pytest.mark.slow),
    ],
)
def test_the_host_trains_exactly_as_the_candidates_own_net_would(kind, method, curves):
    smaller = {"depth": 1, "neurons": 8, "activation": "tanh"} if kind == "layers" else {}
    changes = {"method": method, "curves": curves, "weight_decay": 0.3 * (method == "adam")}
    host, one, current, x, y = hosted(
        "verdict", kind, drop_prob=0, input_drop=0, **changes, **smaller
    )
    rate = one.learning_rate / 2  # Halfway, it has been annealed that far.
    optimizer = {
        "adam": jaxnet.optim.AdamW(rate, 0.9, 0.95, weight_decay=0.3),
        "nesterov": jaxnet.optim.Nesterov(rate, 0.9),
        "windowgrad": jaxnet.optim.Windowgrad(rate, 0.95),
    }[method]
    net, settings = host.net_of(one), jaxnet.train.Settings(optimizer, one.l1_decay)
    alone = jaxnet.train.init(net, settings, current.key, host.extract(net, current.params))
    for _ in range(3):
        current, _ = STEP(host.net, host.settings(one, progress=0.5), current, x, y)
        alone, _ = STEP(net, settings, alone, x, y)
    assert_close(host.extract(net, current.params), alone.params, 1e-4)


def test_a_candidate_without_curves_never_grows_any():
    host, one, current, x, y = hosted("verdict", frequency=0)
    current, _ = STEP(host.net, host.settings(one, progress=0.5), current, x, y)
    assert not np.any(current.params["columns1"]["mix"])


@pytest.mark.slow
def test_a_log_link_has_the_gradient_of_poissons_deviance_and_predicts_as_its_model():
    host, one, current, x, y = hosted("price", link="log", drop_prob=0)
    task, net, head = host.examples.task, host.net, current.params["head"]
    (model,) = host.models(one, host.examples, [current.params])
    mean = model.block_outputs(x)
    assert_close(task.restore(net.apply(current.params, x, state=current.state)), mean, 1e-4)

    def loss(b):
        logits = net.logits(current.params | {"head": head | {"b": b}}, x, state=current.state)
        return net.loss_layer.losses(logits, task.cast(y)).sum()

    assert_close(jax.grad(loss)(head["b"]), (mean - y).sum(axis=0) / task.standard.std, 1e-4)
