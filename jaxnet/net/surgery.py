"""New nets from parts of old ones, for fine-tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxnet.errors import DefError, check_choice
from jaxnet.layers import Activation, Dense, Dropout, Maxout
from jaxnet.net.defs import Def, unparse
from jaxnet.net.graph import Node
from jaxnet.net.net import Net


def with_frozen(net: Net, names: Sequence[str], frozen: bool) -> Net:
    """`net` with the named layers frozen or not. No names means all."""
    chosen = set() if names else {node.name for node in net.nodes}
    with_arrays = [*net.param_shapes, *net.state_shapes]
    for name in names:  # A transformer block's layers are named after it.
        if not (parts := {part for part in with_arrays if f"{part}.".startswith(f"{name}.")}):
            check_choice("layer with params", name, with_arrays)
        chosen |= parts
    return Net(unparse([replace(n, frozen=frozen) if n.name in chosen else n for n in net.nodes]))


def with_head(
    net: Net, head: Sequence[Mapping[str, Any]], after: str | None
) -> tuple[Net, set[str]]:
    """`net` up to the layer `after`, and then `head`. Also the names of the layers kept."""
    if not isinstance(head, list | tuple) or not head or not isinstance(head[0], Mapping):
        raise DefError(f"a head must be a list of defs that ends in a loss, got {head!r:.60}.")
    body, named = net.nodes[:-1], head[0].get("inputs", after)
    if named is None:
        wiring = _into_head(net)
    else:
        names = [named] if isinstance(named, str) else named
        wiring = {"inputs": [_end_of(body, name) for name in names]}
    kept = _behind(body, wiring["inputs"])
    first = {**wiring, **head[0], "inputs": wiring["inputs"]}
    return Net([*unparse(kept), first, *head[1:]]), {node.name for node in kept}


def up_to(net: Net, name: str | None) -> Net:
    """The part of `net` that computes the layer `name`; by default, what enters the head."""
    if name is not None:
        check_choice("layer", name, [node.name for node in net.nodes])
    wiring = _into_head(net) if name is None else {"inputs": [name]}
    kept = _behind(net.nodes, wiring["inputs"])
    if kept[1:] and "merge" not in wiring:
        return Net.of_nodes(kept)
    return Net([*unparse(kept), {"type": "linear", **wiring}])


def _into_head(net: Net) -> Def:
    last = _output_layer(net) or net.nodes[-1]
    return {"inputs": last.inputs} | ({"merge": last.merge} if last.merge else {})


def _behind(nodes: Sequence[Node], names: Sequence[str]) -> list[Node]:
    """The named layers, and all that they depend on."""
    kept = set(names)
    for node in reversed(nodes):
        kept |= set(node.inputs) if node.name in kept else set()
    return [node for node in nodes if node.name in kept]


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
