import copy
import pickle

import numpy as np
import pytest

from jaxnet import Net
from jaxnet.errors import DefError
from tests.support.nets import conv, fc, inputs, pool, softmax


@pytest.mark.parametrize(
    ("d", "message"),
    [
        ({"type": "cnov"}, r"defs\[1\].*unknown layer type 'cnov'. Did you mean 'conv'"),
        ({"type": "Dense"}, "Did you mean 'fc'"),
        ({"type": "max_pool"}, "Did you mean 'pool'"),
        (fc(3, "rleu"), r"defs\[1\].*unknown activation 'rleu'. Did you mean 'relu'"),
        (fc(3, activaton="relu"), r"defs\[1\].*unknown key 'activaton'. Did you mean 'activation'"),
        (fc(3, group_size=2), "unknown key 'group_size'"),
        ({"type": "fc"}, "'num_neurons' is missing"),
        (fc(0), "num_neurons must be a whole number, 1 or more, got 0"),
        (fc(2.5), "got 2.5"),
        (fc("3"), "got '3'"),
        (fc(True), "got True"),
        (fc(3, drop_prob=1), r"drop_prob must be in \[0, 1\), got 1"),
        (fc(3, drop_prob=-0.1), r"drop_prob must be in \[0, 1\)"),
        (fc(3, bias_pref=float("nan")), "bias_pref must be a finite number"),
        (fc(3, bias="false"), "bias must be True or False"),
        (conv(5, 2), r"window \(sx=5, sy=5\) is larger than its input, which is 6 wide and 4 high"),
        (conv(3, 2, stride=0), "stride must be"),
        (conv(3, 2, pad=-1), "pad must be"),
        (pool(2, pad=2), "nothing but padding"),
        ({"type": "maxout", "group_size": 3}, "group_size is 3, but the depth is 2"),
        (softmax(2), r"defs\[2\].*nothing may follow the softmax loss"),
        (inputs(3), "the first def, and no other, must be the input"),
        ("relu", r"defs\[1\] must be a dict"),
        (fc(10**8), r"defs\[1\] \(fc\): weights .* would take 19,200,000,000 bytes"),
        (fc(10**12), "4,000,000,000,000 bytes"),
        (conv(3, 2, pad=10**6), "bytes"),
    ],
)
def test_a_bad_def_is_refused_with_its_index_and_the_cause(d, message):
    with pytest.raises(DefError, match=message):
        Net([inputs(4, 6, 2), d, softmax(2)])


@pytest.mark.parametrize("defs", [[], None, "net", inputs(3), [inputs(3)] * 5001])
def test_defs_must_be_a_list_of_reasonable_length(defs):
    with pytest.raises(DefError, match="must be a list|the limit is 5,000"):
        Net(defs)


def test_a_net_is_a_value_that_leaves_its_defs_alone():
    defs = [inputs(4, 6, 2), conv(3, 4, pad=[0, 1, 2, 0], activation="maxout"), softmax(2)]
    before = copy.deepcopy(defs)
    net = Net(defs)

    assert defs == before
    assert {net, Net(before), Net(net.defs), pickle.loads(pickle.dumps(net))} == {net}
    assert net != Net([*defs[:-1], softmax(3)])
    with pytest.raises(AttributeError):
        net.nodes = ()


def test_numpy_and_float_sizes_mean_the_same():
    assert Net([inputs(np.int64(3)), softmax(2.0)]) == Net([inputs(3), softmax(2)])


def test_adding_dropout_renames_nothing():
    plain, dropped = (Net([inputs(3), fc(4, **d), softmax(2)]) for d in ({}, {"drop_prob": 0.5}))
    assert list(plain.param_shapes) == list(dropped.param_shapes) == ["fc1", "fc2"]


def test_options_on_a_loss_reach_its_fc_layer_and_l1_decay_is_on_by_default():
    net = Net([inputs(3), fc(4), softmax(2, bias_pref=0.5, l2_decay_mul=3)])
    assert net.layers[-2].bias_pref == 0.5
    assert net.decay_multipliers == {
        "fc1": {"w": (1, 1), "b": (0, 0)},
        "fc2": {"w": (1, 3), "b": (0, 0)},
    }


def test_a_loss_without_fc_takes_its_size_from_its_input():
    assert Net([inputs(2, 3, 1), {"type": "softmax", "fc": False}]).out_shape == (6,)
    with pytest.raises(DefError, match="num_classes is 5, but the input has shape"):
        Net([inputs(3), softmax(5, fc=False)])
