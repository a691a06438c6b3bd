"""The layer that states the shape of an example."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from jax import Array

from jaxnet.errors import DefError, check_int
from jaxnet.layers._base import Arrays, Layer, Shape, register, shape_of


@register("input")
@dataclass(frozen=True, kw_only=True)
class Input(Layer):
    """Passes examples of `out_sy` rows, `out_sx` columns and `out_depth` channels on.

    With a `length`, they are sequences of at most so many steps. Each step has `out_depth`
    channels, or is an id below the `vocabulary`.
    """

    out_sx: int = 1
    out_sy: int = 1
    out_depth: int | None = None
    length: int | None = None
    vocabulary: int | None = None

    sees = "steps"
    aliases: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "out_sx": ("width", "sx", "out_sx"),
        "out_sy": ("height", "sy", "out_sy"),
        "out_depth": ("depth", "out_depth"),
    }

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name in ("out_sx", "out_sy"):
                check_int(name, value, high=2**62)
        if self.length and self.out_sx * self.out_sy > 1:
            raise DefError("a sequence has a length, and no out_sx or out_sy.")
        if self.vocabulary and (self.out_depth or not self.length):
            raise DefError("token ids need a length, and have no out_depth.")
        if not (self.out_depth or self.vocabulary):
            raise DefError("'out_depth' is missing.")

    def out_shape(self, in_shape: Shape) -> Shape:
        if self.length:
            return (self.length, self.out_depth) if self.out_depth else (self.length,)
        return shape_of(self.out_sy, self.out_sx, self.out_depth or 1)

    def apply(self, params: Arrays, x: Array) -> Array:
        return x
