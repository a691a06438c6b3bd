"""One module for each library. A function here takes a workload and returns the job to time.

A training job is one shuffled epoch, from NumPy arrays to finished weights.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.workloads import Workload
from jaxnet import Net
from jaxnet.net.graph import Node

Job = Callable[[], object]


def body(work: Workload) -> tuple[Node, ...]:
    """The layers between the input and the loss, for a peer to translate."""
    return Net(work.defs).nodes[1:-1]


def margins(node: Node) -> tuple[int, ...]:
    """One margin for both ends of each axis, as peers have it. The output has our size."""
    return tuple(slide.after for slide in node.layer.slides(node.in_shape))


def window(node: Node) -> tuple[int, ...]:
    """Its rows and columns. A sequence is an image of one row."""
    return tuple(slide.window for slide in node.layer.slides(node.in_shape))


def wired(nodes: Sequence[Node], layers: Sequence[Callable], x: Any, concat: Callable) -> Any:
    """Runs a peer's `layers` as `nodes` are wired."""
    outputs = {"input1": x}
    for node, layer in zip(nodes, layers, strict=True):
        sources = [outputs[name] for name in node.inputs]
        x = concat(sources) if node.merge == "concat" else functools.reduce(operator.add, sources)
        outputs[node.name] = x = layer(x)
    return x
