"""The one pass that swaps layers for their faster forms."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from jaxnet.backend.cpu.conv import TunedConv
from jaxnet.backend.cpu.dense import TunedDense
from jaxnet.backend.cpu.normalization import TunedBatchNorm, TunedLocalResponseNorm
from jaxnet.backend.cpu.pool import TunedMaxout, TunedPool
from jaxnet.backend.cpu.primitives import MAX_CANDIDATES
from jaxnet.backend.cpu.sharded import OnEachDevice
from jaxnet.layers import (
    TRAINING_FIELDS,
    Activation,
    BatchNorm,
    Conv,
    Dense,
    Layer,
    Linear,
    LocalResponseNorm,
    Maxout,
    Pool,
    unknown_fields,
)

N = TypeVar("N", bound=Any)
"""A node of a net: a dataclass with a `name`, a `layer` and the names of its `inputs`."""

WINDOW = ("sx", "sy", "stride", "pad")
FORMS: dict[type[Layer], tuple[Callable[[Any], Layer], tuple[str, ...]]] = {
    Conv: (TunedConv, (*WINDOW, "filters", "bias", *TRAINING_FIELDS)),
    Pool: (TunedPool, WINDOW),
    Dense: (TunedDense, ("num_neurons", "bias", *TRAINING_FIELDS)),
    Maxout: (TunedMaxout, ("group_size",)),
    BatchNorm: (TunedBatchNorm, ("eps", "momentum")),
    LocalResponseNorm: (TunedLocalResponseNorm, ("k", "n", "alpha", "beta")),
}
"""Each layer's faster form, and the fields that it knows. A subclass may compute something else."""


def _swap(layer: Layer) -> Layer:
    form, known = FORMS.get(type(layer), (None, ()))
    sizes = [getattr(layer, name) for name in ("sx", "sy", "group_size") if name in known]
    compares_many = form in (TunedPool, TunedMaxout) and max(sizes) > MAX_CANDIDATES
    return form(layer) if form and not unknown_fields(layer, known) and not compares_many else layer


def _absorb(block: TunedConv | TunedBatchNorm, layer: Layer) -> Layer | None:
    """`block` followed by `layer`, if one block can do both."""
    if isinstance(layer, Activation) and layer.monotone and block.activation == Linear():
        return replace(block, activation=layer)
    if isinstance(block, TunedConv) and not block.pool and type(form := _swap(layer)) is TunedPool:
        return replace(block, pool=form.pool)
    return None


def tune(chain: Sequence[Layer]) -> list[Layer]:
    """Layers that compute the same last output as `chain`, from the same params.

    A layer whose work moves into an earlier one leaves `Linear` in its place.
    """
    tuned: list[Layer] = []
    start = 0
    for layer in chain:
        block = tuned[start] if tuned else None
        if isinstance(block, TunedConv | TunedBatchNorm) and (longer := _absorb(block, layer)):
            tuned[start] = longer
            tuned.append(Linear())
        else:
            start = len(tuned)
            tuned.append(_swap(layer))
    return [OnEachDevice(t) if isinstance(t, TunedConv | TunedPool) else t for t in tuned]


def tuned(nodes: Sequence[N]) -> list[N]:
    """`nodes` with the CPU's faster forms. Only layers in an unbranched chain may be fused."""
    uses = Counter(source for node in nodes for source in node.inputs)
    chains: list[list[N]] = []
    for node in nodes:
        previous = chains[-1][-1].name if chains else ""
        if node.inputs == (previous,) and uses[previous] == 1:
            chains[-1].append(node)
        else:
            chains.append([node])
    layers = [layer for chain in chains for layer in tune([node.layer for node in chain])]
    return [replace(node, layer=layer) for node, layer in zip(nodes, layers, strict=True)]
