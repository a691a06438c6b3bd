"""The fully connected layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from jax import Array

from jaxnet.errors import check_flag, check_int
from jaxnet.layers._base import Arrays, Shape, flatten, register
from jaxnet.layers._weighted import Weighted


@register("fc")
@dataclass(frozen=True)
class Dense(Weighted):
    """``x @ w + b`` on the flattened input. ``w`` is ``(inputs, num_neurons)``.

    With `each`, it acts on the channels of each step or pixel.
    """

    num_neurons: int
    each: bool = False

    aliases: ClassVar[Mapping[str, tuple[str, ...]]] = {"num_neurons": ("num_neurons", "filters")}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("num_neurons", self.num_neurons, high=2**62)
        check_flag("each", self.each)

    @property
    def sees(self) -> str:
        return "step" if self.each else "whole"

    def out_shape(self, in_shape: Shape) -> Shape:
        return (*in_shape[:-1], self.num_neurons) if self.each else (self.num_neurons,)

    def weight_shape(self, in_shape: Shape) -> Shape:
        return (in_shape[-1] if self.each else math.prod(in_shape), self.num_neurons)

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.add_bias(params, (x if self.each else flatten(x)) @ params["w"])
