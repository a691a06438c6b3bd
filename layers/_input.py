"""The layer that states the shape of an example."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from jax import Array

from jaxnet.errors import check_int
from jaxnet.layers._base import Arrays, Layer, Shape, register, shape_of


@register("input")
@dataclass(frozen=True, kw_only=True)
class Input(Layer):
    """Passes examples of `out_sy` rows, `out_sx` columns and `out_depth` channels on."""

    out_sx: int = 1
    out_sy: int = 1
    out_depth: int

    aliases: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "out_sx": ("width", "sx", "out_sx"),
        "out_sy": ("height", "sy", "out_sy"),
        "out_depth": ("depth", "out_depth"),
    }

    def __post_init__(self) -> None:
        for name in self.aliases:
            check_int(name, getattr(self, name), high=2**62)

    def out_shape(self, in_shape: Shape) -> Shape:
        return shape_of(self.out_sy, self.out_sx, self.out_depth)

    def apply(self, params: Arrays, x: Array) -> Array:
        return x
