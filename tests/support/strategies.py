"""Random nets, for Hypothesis."""

from hypothesis import strategies as st

from jaxnet import Net
from jaxnet.errors import DefError
from tests.support.nets import inputs, regression, softmax

ACTIVATIONS = st.sampled_from(["relu", "sigmoid", "tanh", "maxout"])
WINDOW = {"sx": st.integers(1, 5), "sy": st.integers(1, 5), "stride": st.integers(1, 3)}


def kind(name, optional=None, **required):
    return st.fixed_dictionaries({"type": st.just(name), **required}, optional=optional)


CONV = kind(
    "conv",
    {"activation": ACTIVATIONS, "pad": st.integers(0, 3), "stride": WINDOW["stride"]},
    sx=WINDOW["sx"],
    sy=WINDOW["sy"],
    filters=st.integers(1, 9),
)
CONVNETJS_LAYERS = st.one_of(
    CONV,
    CONV,
    kind("pool", {"pad": st.integers(0, 1)}, **WINDOW),
    kind("fc", {"activation": ACTIVATIONS}, num_neurons=st.integers(1, 7)),
    kind("lrn", k=st.just(2), n=st.integers(1, 4), alpha=st.just(0.3), beta=st.just(0.75)),
    kind("maxout", group_size=st.integers(1, 3)),
    kind("dropout", drop_prob=st.sampled_from([0, 0.2, 0.5])),
    ACTIVATIONS.map(lambda name: {"type": name}),
)
MODERN_LAYERS = st.one_of(
    kind("conv", sx=st.integers(1, 3), filters=st.sampled_from([3, 6]), pad=st.just("same")),
    kind("avgpool", {"pad": st.just("same")}, **WINDOW),
    st.sampled_from(
        [
            "batchnorm",
            "layernorm",
            "global_avgpool",
            "global_maxpool",
            "gelu",
            "silu",
            "leaky_relu",
            "fast_sigmoid",
        ]
    ).map(lambda name: {"type": name}),
    CONVNETJS_LAYERS,
)
LOSSES = st.sampled_from([softmax(3), regression(2), {"type": "svm", "num_classes": 4}])


def fits(defs):
    try:
        return bool(Net([*defs, softmax(2)]))
    except DefError:
        return False


@st.composite
def chains(draw, layers=CONVNETJS_LAYERS):
    """A net whose layers follow one another."""
    defs = [inputs(draw(st.integers(5, 11)), draw(st.integers(4, 11)), draw(st.integers(1, 8)))]
    for d in draw(st.lists(layers, min_size=3, max_size=6)):
        defs += [d] if fits([*defs, d]) else []
    return Net([*defs, draw(LOSSES)])


@st.composite
def graphs(draw):
    """A net in which a layer may also take the output of any earlier one."""
    defs = [inputs(draw(st.integers(4, 7)), draw(st.integers(4, 7)), 3) | {"name": "0"}]
    for d in draw(st.lists(MODERN_LAYERS, min_size=3, max_size=6)):
        d = d | {"name": str(len(defs))}
        sources = [defs[-1]["name"], draw(st.sampled_from(defs))["name"]]
        wired = d | {"inputs": sources, "merge": draw(st.sampled_from(["sum", "concat"]))}
        defs += [option for option in (wired, d) if fits([*defs, option])][:1]
    others = [{"type": "huber", "num_neurons": 2}, {"type": "multilabel", "num_classes": 3}]
    return Net([*defs, draw(LOSSES | st.sampled_from(others))])
