import numpy as np
import pytest

from jaxnet import Trainer, convnetjs, fit
from tests.support.nets import assert_close
from tests.support.reference import each_case, in_convnetjs_order, read, slow_except

pytestmark = pytest.mark.usefixtures("float64")

CASES = {case["name"]: case for case in read("convnetjs_trainers")}
# A method acts alike on every net, and each pair of them compiles.
QUICK = [name for name in CASES if not name.startswith("conv_net") or "_sgd_b3" in name]


def variants(case):
    """Our options for a run, each with the suffix of the figures that they must give."""
    options = case["options"]
    if options.get("method") == "adam":
        return [(options | {"method": "adam_convnetjs"}, ""), (options, "_kingma_ba")]
    return [(options, "_l1_sign_zero" if "stats_l1_sign_zero" in case else "")]


def assert_final(model, case, suffix):
    expected = np.concatenate(case[f"final_params{suffix}"])
    assert_close(in_convnetjs_order(model.net, model.params), expected)


@each_case("convnetjs_trainers", QUICK, kind="run")
def test_trainer_gives_the_same_statistics_and_weights(case):
    fixture = CASES[case["fixture"]]
    for options, suffix in variants(case):
        trainer = Trainer(convnetjs.load(fixture["net"]), **options)
        expected = case[f"stats{suffix}"]

        stats = [trainer.train(**sample) for sample in fixture["samples"]]

        assert_close({name: [s[name] for s in stats] for name in expected}, expected)
        assert_final(trainer.model, case, suffix)


@pytest.mark.filterwarnings("ignore:The model is no better")
@pytest.mark.parametrize("name", slow_except([n for n in CASES if n.endswith("b3_l1l2")], QUICK))
def test_fit_without_shuffling_gives_the_same_weights(name):
    case = CASES[name]
    fixture = CASES[case["fixture"]]
    x, y = ([sample[key] for sample in fixture["samples"]] for key in "xy")
    for options, suffix in variants(case):
        model, _ = fit(convnetjs.load(fixture["net"]), x, y, epochs=1, shuffle=False, **options)

        assert_final(model, case, suffix)
