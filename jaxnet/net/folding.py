"""When predicting, a batchnorm only scales and shifts, which the weights before it can do."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from jax import lax

from jaxnet.layers import Arrays, BatchNorm, Conv, Linear
from jaxnet.net.graph import Node


def folded(
    nodes: Sequence[Node], params: dict[str, Arrays], state: dict[str, Arrays], rows: int
) -> tuple[list[Node], dict[str, Arrays]]:
    """Nodes and params that give the same last output, wherever the outputs of a convolution for
    so many `rows` outnumber its weights."""
    nodes, params = list(nodes), dict(params)
    uses = Counter(source for node in nodes for source in node.inputs)
    for i, (conv, norm) in enumerate(list(itertools.pairwise(nodes))):
        if type(conv.layer) is not Conv or type(norm.layer) is not BatchNorm:
            continue
        is_chain = norm.inputs == (conv.name,) and uses[conv.name] == 1
        if is_chain and conv.num_params < rows * math.prod(conv.out_shape):
            weights, own = (
                lax.stop_gradient(params[n.name]) if n.frozen else params[n.name]
                for n in (conv, norm)
            )
            factor = lax.rsqrt(state[norm.name]["var"] + norm.layer.eps) * own["scale"]
            bias = (weights.get("b", 0) - state[norm.name]["mean"]) * factor + own["b"]
            params[conv.name] = {"w": weights["w"] * factor, "b": bias}
            nodes[i] = replace(conv, layer=replace(conv.layer, bias=True), frozen=False)
            nodes[i + 1] = replace(norm, layer=Linear())
    return nodes, params
