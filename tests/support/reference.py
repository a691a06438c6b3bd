"""The figures recorded from ConvNetJS, Shark and PyTorch."""

import json
from pathlib import Path

import numpy as np
import pytest

from jaxnet import Padded


def read(name):
    return json.loads((Path(__file__).parents[1] / "reference" / f"{name}.json").read_text())


def slow_except(values, quick):
    """Parameters for a test, of which all but the `quick` are marked slow."""
    return [v if v in quick else pytest.param(v, marks=pytest.mark.slow) for v in values]


def each_case(name, quick=None, **wanted):
    """Runs a test on each case of a file that has the `wanted` fields.

    If `quick` names some of them, the others are marked slow.
    """
    cases = [case for case in read(name) if wanted.items() <= case.items()]
    assert cases
    cases = slow_except(cases, [case for case in cases if not quick or case["name"] in quick])
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def arrays(tree):
    """Nested dicts of lists, as nested dicts of arrays."""
    return {k: arrays(v) for k, v in tree.items()} if isinstance(tree, dict) else np.array(tree)


def batch_of(case, x):
    return Padded(x, np.array(case["lengths"])) if case["lengths"] else x


def in_convnetjs_order(net, tree):
    """Layer by layer, each filter and then the biases, as one vector."""
    layers = [tree[name] for name in net.param_shapes]
    return np.concatenate([[], *(a for p in layers for a in (filters(p["w"]), p["b"]))])


def filters(w):
    return np.moveaxis(np.asarray(w), -1, 0).ravel()
