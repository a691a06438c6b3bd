"""New nets from parts of old ones, for fine-tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxnet.errors import DefError, check_choice
from jaxnet.layers import Activation, Dense, Dropout, Maxout
from jaxnet.net.defs import unparse
from jaxnet.net.graph import Node
from jaxnet.net.net import Net


def with_frozen(net: Net, names: Sequence[str], frozen: bool) -> Net:
    """`net` with the named layers frozen or not. No names means all."""
    for name in names:
        check_choice("layer with params", name, [*net.param_shapes, *net.state_shapes])
    chosen = set(names or [node.name for node in net.nodes])
    return Net(unparse([replace(n, frozen=frozen) if n.name in chosen else n for n in net.nodes]))


def with_head(
    net: Net, head: Sequence[Mapping[str, Any]], after: str | None
) -> tuple[Net, set[str]]:
    """`net` up to the layer `after`, and then `head`. Also the names of the layers kept."""
    if not isinstance(head, list | tuple) or not head or not isinstance(head[0], Mapping):
        raise DefError(f"a head must be a list of defs that ends in a loss, got {head!r:.60}.")
    *body, loss = net.nodes
    named = head[0].get("inputs", after)
    if named is None:
        last = _output_layer(net) or loss
        wiring: dict[str, Any] = {"inputs": last.inputs} | (
            {"merge": last.merge} if last.merge else {}
        )
    else:
        wiring = {
            "inputs": [_end_of(body, n) for n in ([named] if isinstance(named, str) else named)]
        }
    kept = set(wiring["inputs"])
    for node in reversed(body):
        kept |= set(node.inputs) if node.name in kept else set()
    first = {**wiring, **head[0], "inputs": wiring["inputs"]}
    return Net([*unparse([node for node in body if node.name in kept]), first, *head[1:]]), kept


def _output_layer(net: Net) -> Node | None:
    """The fc layer that sizes the outputs, if only activations and dropout follow it."""
    by_name = {node.name: node for node in net.nodes}
    node = by_name[net.nodes[-1].inputs[0]]
    while isinstance(node.layer, Activation | Dropout):
        node = by_name[node.inputs[0]]
    return node if isinstance(node.layer, Dense) else None


def _end_of(nodes: Sequence[Node], name: str) -> str:
    """As in a def's `inputs`, a name stands for the layer with its activation and dropout."""
    check_choice("layer", name, [node.name for node in nodes])
    for node in nodes:
        if node.inputs == (name,) and isinstance(node.layer, Activation | Maxout | Dropout):
            name = node.name
    return name
