"""Padding never changes a result."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jaxnet import Net, Padded, layers
from jaxnet.errors import DataError, DefError
from tests.support.nets import assert_close, conv, fc, inputs, pool, random_params, regression
from tests.support.sequences import SIGNALS, TAGGER, layer, signal, signals, tokens

WINDOW = {
    "sx": st.integers(1, 4),
    "stride": st.integers(1, 3),
    "pad": st.sampled_from([0, 1, "same", "causal", [0, 1]]),
}
FLAG = st.booleans()


def defs(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), **fields})


MIDDLE = st.one_of(
    defs("conv", filters=st.just(4), dilation=st.integers(1, 2), **WINDOW),
    defs("deconv", filters=st.just(4), **WINDOW),
    *(defs(kind, **WINDOW) for kind in ("pool", "avgpool")),
    *(defs(kind, num_neurons=st.just(4), bidirectional=FLAG) for kind in ("gru", "lstm")),
    *(defs(kind, heads=st.just(2), causal=FLAG) for kind in ("attention", "transformer")),
    defs("upsample", mode=st.sampled_from(["nearest", "linear"])),
    defs("groupnorm", groups=st.just(2)),
    *map(defs, ["layernorm", "batchnorm", "class_token", "sigmoid"]),
)
ENDS = st.sampled_from(["last", "first", "global_avgpool", "global_maxpool", None])


def with_junk(sequences, steps):
    x = layers.widened(Padded.of(sequences), steps)
    return Padded(layers.filled(x.values, x.lengths, np.nan), x.lengths)


@given(st.lists(MIDDLE, min_size=2, max_size=3), ENDS, st.integers(4, 10))
def test_a_batch_gives_what_each_gives_in_a_net_of_its_own_length(middle, end, short):
    rest = [*middle, *[layer(end)] * bool(end), regression(2, each=not end)]
    try:
        net, exact = (Net([signal(length, 4), *rest]) for length in (13, short))
    except DefError:
        assume(False)
    params, state, x = random_params(net), net.init_state(), signals([short, 13, 1], 4)

    def first_row(params, net, x, steps):
        outputs = net.apply(params, x, state=state)
        return jnp.sin(outputs[0, :steps]).sum(), outputs

    gradient = jax.jit(jax.grad(first_row, has_aux=True), static_argnums=(1, 3))
    steps = exact.out_shape[0]
    grads, together = gradient(params, net, with_junk(x, 13), steps)
    expected, alone = gradient(params, exact, x[0][None], steps)
    assert_close((together[0, :steps], grads), (alone[0], expected), 3e-4)
    assert np.isfinite(together).all()
    assert not together[0, steps:].any()


def test_training_does_not_depend_on_the_room_that_is_left():
    norm = layer("batchnorm", activation="relu", drop_prob=0.3)
    net = Net([signal(20, 3), conv(3, 4, pad=1), norm, pool(2), regression(2, each=True)])
    params, x = random_params(net), signals([9, 4, 1], 3)
    y, step = signals([4, 2, 1], 2), jax.jit(jax.value_and_grad(net.train_loss, has_aux=True))
    tight, loose = (
        step(params, net.init_state(), with_junk(x, n), Padded.of(y), jax.random.key(0))
        for n in (9, 20)
    )
    assert_close(tight, loose, 1e-5)
    steps = [net.activations(params, one[None], state=net.init_state())["conv1"][0] for one in x]
    assert_close(tight[0][1]["batchnorm1"]["mean"], 0.1 * np.concatenate(steps).mean(0), 1e-5)


def test_a_flat_layer_sees_zeros_past_the_end():
    net, (x,) = Net([signal(5, 2), layer("sigmoid"), fc(3)]), signals([3], 2)
    params = random_params(net)
    expected = (1 / (1 + np.exp(-x))).ravel() @ params["fc1"]["w"][:6] + params["fc1"]["b"]
    assert_close(net.apply(params, x[None])[0], expected, 1e-5)


def test_branches_of_a_sequence_end_where_the_shorter_does():
    up = [pool(2, pad="same"), layer("upsample", name="up")]
    net = Net([signal(8, 1), *up, layer("linear", inputs=["input1", "up"], merge="sum")])
    x = Padded.of([np.arange(1.0, n + 1)[:, None] for n in (3, 7)])
    assert net.apply({}, x)[0, :, 0].tolist() == [3, 4, 6, 0, 0, 0, 0]


@layers.register("running_total")
@dataclass(frozen=True)
class RunningTotal(layers.Layer):
    def apply(self, params, x):
        return x[:, ::-1].cumsum(axis=1)[:, ::-1]


@layers.register("every_other")
@dataclass(frozen=True)
class EveryOther(layers.Layer):
    def out_shape(self, in_shape):
        return in_shape[0] // 2, in_shape[1]

    def apply(self, params, x):
        return x[:, ::2]


def test_a_users_layer_sees_zeros_past_the_end():
    net = Net([signal(4, 1), layer("sigmoid"), layer("running_total")])
    assert net.apply({}, np.zeros((1, 2, 1)))[0, :, 0].tolist() == [1, 0.5, 0, 0]


def test_what_compiled_code_cannot_refuse_gives_nan():
    params = random_params(TAGGER)
    ids = Padded(np.array([[1, 5], [1, -1], [1, 2], [1, 2], [1, 99]]), np.array([2, 2, 0, 3, 1]))
    assert np.isnan(TAGGER.apply(params, ids)).any(axis=(1, 2)).tolist() == [1, 1, 1, 1, 0]
    with pytest.raises(DataError, match=r"Padded\.of"):
        SIGNALS.apply(random_params(SIGNALS), signals([2, 3], 2))
    with pytest.raises(DataError, match=r"Padded\.of"):
        SIGNALS.train_loss(
            random_params(SIGNALS), {}, signals([2, 3], 2), [0, 1], jax.random.key(0)
        )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([tokens(5, 9), fc(2)], "Put an embedding before it"),
        ([tokens(5, 9), layer("transformer")], "Put an embedding before it"),
        ([signal(5, 1), layer("embedding", num_neurons=2)], "must follow an input with"),
        ([inputs(5), layer("gru", num_neurons=2)], "needs a sequence"),
        ([signal(5, 6), layer("transformer", heads=4)], "heads is 4, which must divide"),
        ([signal(5, 6), layer("transformer", head=4)], "Did you mean 'heads'"),
        ([signal(10**5, 6), layer("attention")], "scores .* the limit"),
        ([signal(5, 1), conv(3, 2, sy=2)], "takes no sy"),
        ([signal(5, 1), conv(3, 2, dilation=3)], "spans 7 steps"),
        ([inputs(5, 5, 1), conv(3, 2, pad="causal")], "is for sequences"),
        ([signal(5, 3), layer("reshape", shape=[-1, 4])], "cannot become"),
        ([signal(5, 3) | {"out_sx": 2}, fc(2)], "no out_sx"),
        ([signal(6, 1), layer("every_other")], "6 steps into 3.*out_lengths"),
        ([signal(6, 1), fc(3), regression(1, each=True)], "its input is flat"),
    ],
)
def test_defs_that_make_no_sense_are_named(given, message):
    with pytest.raises(DefError, match=message):
        Net(given)
