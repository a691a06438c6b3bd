"""New nets from parts of old ones, for fine-tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxnet.defs import unparse
from jaxnet.errors import DefError, check_choice
from jaxnet.layers import Dense
from jaxnet.net import Net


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
    if after is None:
        last = body[-1] if isinstance(body[-1].layer, Dense) else loss
        inputs, merge = last.inputs, {"merge": last.merge} if last.merge else {}
    else:
        check_choice("layer", after, [node.name for node in body])
        inputs, merge = (after,), {}
    kept = set(inputs)
    for node in reversed(body):
        kept |= set(node.inputs) if node.name in kept else set()
    first = head[0] if "inputs" in head[0] else {"inputs": inputs, **merge, **head[0]}
    return Net([*unparse([node for node in body if node.name in kept]), first, *head[1:]]), kept
