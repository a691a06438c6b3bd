import pytest

from jaxnet import Net
from jaxnet.errors import DefError
from jaxnet.layers import volume
from tests.support.reference import each_case


@each_case("convnetjs_desugar", status="ok")
def test_defs_expand_to_the_layers_that_convnetjs_makes(case):
    net = Net(case["defs"])

    assert net.num_params == case["num_params"]
    for node, theirs in zip(net.nodes, case["layers"], strict=True):
        ours = dict(zip(("out_sy", "out_sx", "out_depth"), volume(node.out_shape), strict=True))
        sy, sx, depth = volume(node.in_shape)
        ours |= {"layer_type": node.layer.type, "num_inputs": sy * sx * depth, **vars(node.layer)}
        changed = {"l1_decay_mul"} if theirs.get("l1_decay_mul") == 0 else set()
        if "loss_def_options" in case.get("quirks", []) and node is net.nodes[-2]:
            changed = {"bias_pref", "l1_decay_mul", "l2_decay_mul"}
        kept = theirs.keys() - changed
        assert {key: ours[key] for key in kept} == {key: theirs[key] for key in kept}
    assert Net(net.defs) == net


@each_case("convnetjs_desugar", status="error")
def test_what_convnetjs_refuses_is_refused(case):
    with pytest.raises(DefError):
        Net(case["defs"])


@each_case("convnetjs_desugar", status="invalid_but_accepted")
def test_the_nonsense_that_convnetjs_accepts_is_refused(case):
    # The case of an unknown activation names gelu, which is known here.
    defs = [
        d | {"activation": "gleu"} if d.get("activation") == "gelu" else d for d in case["defs"]
    ]
    with pytest.raises(DefError):
        _ = Net(defs).loss_layer
