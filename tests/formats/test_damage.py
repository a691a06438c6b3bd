"""Whatever is done to a file, it gives the right model or an error of ours."""

import json

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnet
from jaxnet import Net, storage
from jaxnet.errors import JaxnetError
from tests.support.nets import assert_same, conv, fc, inputs, pool, random_model, softmax

DEFS = [
    inputs(5, 4, 1),
    conv(2, 2, pad=1, activation="relu"),
    pool(2),
    fc(4, drop_prob=0.2),
    softmax(2),
]
MODEL = random_model(Net(DEFS))
ODD = st.sampled_from(
    [None, True, -1, 0, 0.5, 3, 2**40, 10**400, 1e300, "", "same", "fc", [], [[1]], {}, {"a": 1}]
)
many = settings(max_examples=25 * settings().max_examples)


def altered(data, tree):
    """`tree` with one part, at any depth, replaced or removed."""
    if not isinstance(tree, dict | list) or not tree or data.draw(st.integers(0, 9)) == 0:
        return data.draw(ODD)
    copy, key = (
        tree.copy(),
        data.draw(st.sampled_from(list(tree if isinstance(tree, dict) else range(len(tree))))),
    )
    copy[key] = altered(data, tree[key])
    if data.draw(st.integers(0, 9)) == 0:
        del copy[key]
    return copy


def unless_refused(make, *arguments):
    """A list of what `make` gives, which is empty if it raises an error of ours."""
    try:
        return [make(*arguments)]
    except JaxnetError:
        return []


def assert_whole(model):
    """It holds finite arrays of the right shapes, and its forward pass can be traced."""
    x = jax.ShapeDtypeStruct((1, *model.net.in_shape), np.float32)
    assert jax.eval_shape(model.net.apply, model.params, x).shape == (1, *model.net.out_shape)


@many
@given(st.data())
def test_altered_defs(data):
    for net in unless_refused(Net, altered(data, DEFS)):
        assert Net(net.defs) == net


@many
@given(st.data())
def test_altered_convnetjs_json(data):
    saved = {"net": altered(data, jaxnet.convnetjs.to_json(MODEL))}
    for model in unless_refused(jaxnet.convnetjs.load, saved):
        assert_whole(model)


@many
@given(st.data())
def test_an_altered_description_with_a_true_checksum(tmp_path_factory, data):
    (description, arrays), path = MODEL.to_saved(), tmp_path_factory.getbasetemp() / "forged"
    forged = altered(data, json.loads(json.dumps({"kind": "model", **description})))
    storage.write(path, forged if isinstance(forged, dict) else {}, arrays)
    for model in unless_refused(jaxnet.load, path):
        assert_whole(model)


@many
@given(st.floats(0, 0.999), st.integers(0, 255), st.sampled_from(["model", "model.json"]))
def test_truncated_or_altered_bytes(tmp_path_factory, place, flips, name):
    path = tmp_path_factory.getbasetemp() / name
    path.unlink(missing_ok=True)
    (MODEL.save if name == "model" else lambda path: jaxnet.convnetjs.save(MODEL, path))(path)
    content = bytearray(path.read_bytes())
    content[at := int(place * len(content))] ^= flips
    path.write_bytes(content if flips else content[:at])
    for loaded in unless_refused(jaxnet.load, path):
        assert_whole(loaded)
        if name == "model":  # JSON has no checksum.
            assert_same(loaded.params, MODEL.params)


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 10**6)
    with pytest.raises(JaxnetError, match="damaged"):
        jaxnet.load(tmp_path / "deep.json")
