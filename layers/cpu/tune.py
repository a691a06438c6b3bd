"""The one pass that swaps layers for their faster forms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard

from jaxnet.layers._activations import Activation, Linear
from jaxnet.layers._base import Layer
from jaxnet.layers._conv import Conv
from jaxnet.layers._dense import Dense
from jaxnet.layers._normalization import BatchNorm, LocalResponseNorm
from jaxnet.layers._pool import Maxout, Pool
from jaxnet.layers.cpu.conv import TunedConv
from jaxnet.layers.cpu.dense import TunedDense
from jaxnet.layers.cpu.normalization import TunedBatchNorm, TunedLocalResponseNorm
from jaxnet.layers.cpu.pool import TunedMaxout, TunedPool
from jaxnet.layers.cpu.primitives import MAX_CANDIDATES
from jaxnet.layers.cpu.sharded import OnEachDevice


def _is_small_pool(layer: Layer) -> TypeGuard[Pool]:
    return type(layer) is Pool and max(layer.sx, layer.sy or 0) <= MAX_CANDIDATES


def _swap(layer: Layer) -> Layer:
    # Exact types only: a user's subclass may compute something else.
    if type(layer) is Conv:
        return TunedConv(layer)
    if type(layer) is BatchNorm:
        return TunedBatchNorm(layer)
    if type(layer) is Dense:
        return TunedDense(layer)
    if type(layer) is LocalResponseNorm:
        return TunedLocalResponseNorm(layer)
    if type(layer) is Maxout and layer.group_size <= MAX_CANDIDATES:
        return TunedMaxout(layer)
    return TunedPool(layer) if _is_small_pool(layer) else layer


def _absorb(block: TunedConv | TunedBatchNorm, layer: Layer) -> Layer | None:
    """`block` followed by `layer`, if one block can do both."""
    if isinstance(layer, Activation) and layer.monotone and block.activation == Linear():
        return replace(block, activation=layer)
    if isinstance(block, TunedConv) and _is_small_pool(layer) and block.pool is None:
        return replace(block, pool=layer)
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
