"""Layers that follow each other with no branch, so that one may take over the work of the next.

A node of a net is a dataclass with a `name`, a `layer` and the names of its `inputs`.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jax import lax

from jaxnet.layers import Arrays, BatchNorm, Conv, Linear


def chained[N: Any](nodes: Sequence[N]) -> list[int]:
    """The places of the nodes that take only the output before theirs, which no other takes."""
    uses = Counter(source for node in nodes for source in node.inputs)
    before = enumerate(nodes[:-1], start=1)
    return [i for i, last in before if nodes[i].inputs == (last.name,) and uses[last.name] == 1]


def folded[N: Any](
    nodes: Sequence[N], params: dict[str, Arrays], state: dict[str, Arrays], rows: int
) -> tuple[list[N], dict[str, Arrays]]:
    """Nodes and params that predict the same, with batchnorms moved into the weights before them.

    That pays where the outputs of a convolution for so many `rows` outnumber its weights.
    """
    nodes, params = list(nodes), dict(params)
    for i in chained(nodes):
        conv, norm = nodes[i - 1], nodes[i]
        is_pair = type(conv.layer) is Conv and type(norm.layer) is BatchNorm
        if is_pair and conv.num_params < rows * math.prod(conv.out_shape):
            weights, own = (
                lax.stop_gradient(params[n.name]) if n.frozen else params[n.name]
                for n in (conv, norm)
            )
            factor = lax.rsqrt(state[norm.name]["var"] + norm.layer.eps) * own["scale"]
            bias = (weights.get("b", 0) - state[norm.name]["mean"]) * factor + own["b"]
            params[conv.name] = {"w": weights["w"] * factor, "b": bias}
            nodes[i - 1] = replace(conv, layer=replace(conv.layer, bias=True), frozen=False)
            nodes[i] = replace(norm, layer=Linear())
    return nodes, params
