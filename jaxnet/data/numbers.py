"""Inputs that are numbers already: flat rows, or pictures."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from jaxnet.backend import float_type
from jaxnet.data.checks import as_examples, as_numbers, check_finite, column_names, in_order
from jaxnet.data.inputs import Inputs, Scaling, Standard
from jaxnet.errors import DataError, check_number, check_positive
from jaxnet.layers import Shape, centre
from jaxnet.net import Net
from jaxnet.storage import Saved


class Pixels(NamedTuple):
    """Pixels from 0 to 255 enter as ``x * scale + offset``."""

    scale: float = 1 / 255
    offset: float = 0.0

    @property
    def limits(self) -> tuple[float, float]:
        """Of floats that are scaled already, with room for noise and other augmentation."""
        return self.offset - 4 * 255 * self.scale, self.offset + 5 * 255 * self.scale


FLAGS = Pixels(1.0)
UNSCALED = (
    "x is uint8, and this model does not know how its pixels were scaled. Say so with "
    "model.with_pixel_scaling(scale, offset), such as (1 / 255, 0), or pass floats."
)
DESCRIBED = ("shape", "names", "pixels", "size", "codes", "crops_files", "target")


@dataclass(frozen=True, eq=False)
class Numbers(Inputs):
    """Examples of one `shape`. Each other field is None if its step is not taken.

    Attributes:
        names: The columns, if the model was fitted on a DataFrame.
        pixels: The scaling of uint8 inputs, which are refused without one.
        standard: Follows the pixel scaling. Pictures have one mean for each channel.
        size: The height and width of pictures, if the net takes a crop of them.
        codes: How many of the last inputs are codes, which are never scaled.
        crops_files: Whether picture files of another shape lose their ends, as for format 1.
        target: The column that held the labels, if a table beside the pictures had to be told.
    """

    kind = "numbers"

    shape: Shape
    names: tuple[str, ...] | None = None
    pixels: Pixels | None = None
    standard: Standard | None = None
    size: Shape | None = None
    codes: int = 0
    crops_files: bool = False
    target: str | None = None

    @classmethod
    def of(cls, given: Any, net: Net, size: Shape | None = None, is_all: bool = True) -> Self:
        """What a new model does with inputs like `given`, which may be only the first of them."""
        inputs = cls(net.in_shape, column_names(given), size=size, codes=net.codes)
        x = as_examples(given, inputs.whole_shape)
        if x.dtype != np.uint8:
            return inputs
        are_flags = net.codes or (len(net.in_shape) == 1 and x.max() <= 1)
        if are_flags and not (is_all or net.codes):
            raise DataError(
                "the first x is uint8 with nothing above 1, so it may be flags or dark pixels. "
                "Pass flags as bool, and pixels divided by 255."
            )
        return replace(inputs, pixels=FLAGS if are_flags else Pixels())

    @property
    def whole_shape(self) -> Shape:
        return (*self.size, self.shape[-1]) if self.size else self.shape

    def check(self, given: Any) -> np.ndarray:
        x = as_numbers("x", in_order(given, self.names))
        is_cropped = math.prod(x.shape[1:]) == math.prod(self.shape)
        x = as_examples(x, self.shape if is_cropped else self.whole_shape)
        check_finite("x", x)
        if self.pixels is None and x.dtype == np.uint8:
            raise DataError(UNSCALED)
        if self.pixels and self.pixels != FLAGS and x.dtype != np.uint8:
            _check_range(x, self.pixels)
        return x

    def crop(self, x: Any) -> Any:
        return centre(x, self.shape)

    def cast(self, x: Any) -> Any:
        """Pixels stay uint8. Other numbers lose their offset before they lose precision."""
        if x.dtype == np.uint8 or (self.pixels not in (None, FLAGS) and x.dtype.kind in "iu"):
            return x.astype(np.uint8, copy=False)
        return super().cast(self.standard.apply(x) if self.standard else x)

    def traced(self, x: Any) -> Any:
        """Floats far above the scaled range are raw pixels, as a gradient needs them."""
        is_cropped = math.prod(x.shape[1:]) == math.prod(self.shape)
        shape = self.shape if is_cropped else self.whole_shape
        if x.shape[1:] not in (shape, (math.prod(shape),), shape[:-1] if shape[-1] == 1 else shape):
            raise DataError(
                f"x must have shape (rows, {', '.join(map(str, shape))}), got {x.shape}."
            )
        x = x.reshape(len(x), *shape)
        if self.pixels is None and x.dtype == np.uint8:
            raise DataError(UNSCALED)
        if (pixels := self.pixels) and pixels != FLAGS and x.dtype.kind == "f":
            x = jnp.where(x.max() > pixels.limits[1], x * pixels.scale + pixels.offset, x)
        return self.apply(x)

    @functools.cached_property
    def _factors(self) -> np.ndarray:
        (scale, offset), (mean, std) = self.pixels or Pixels(), self.standard or (0.0, 1.0)
        return np.array([np.resize(f / std, self.shape[-1]) for f in (scale, offset - mean)])

    @property
    def scaling(self) -> Scaling:
        return Scaling(*self._factors.astype(float_type())) if self.pixels else Scaling()

    def standardized(self, x: np.ndarray, rows: np.ndarray) -> Self:
        if self.standard:
            return self
        mean, std = Standard.of(x, rows)
        if self.codes:
            mean[-self.codes :], std[-self.codes :] = 0, 1
        scale, offset = self.pixels if self.pixels and x.dtype.kind in "iu" else (1, 0)
        return replace(self, standard=Standard(mean * scale + offset, std * scale))

    def with_pixel_scaling(self, scale: float, offset: float) -> Self:
        check_positive("scale", scale)
        check_number("offset", offset)
        return replace(self, pixels=Pixels(float(scale), float(offset)))

    def to_saved(self) -> Saved:
        description = {name: getattr(self, name) for name in DESCRIBED}
        return description, self.standard._asdict() if self.standard else {}

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        shape, names, size = (
            description[name] and tuple(description[name]) for name in ("shape", "names", "size")
        )
        rest = description["codes"], description["crops_files"], description.get("target")
        pixels = description["pixels"] and Pixels(*description["pixels"])
        return cls(shape, names, pixels, Standard(**arrays) if arrays else None, size, *rest)


def _check_range(x: np.ndarray, pixels: Pixels) -> None:
    """Whole numbers must be pixels, and floats must look as if they were scaled already."""
    ends = sorted([pixels.offset, pixels.offset + 255 * pixels.scale])
    low, high = (0.0, 255.0) if x.dtype.kind in "iu" else pixels.limits
    least, most = x.min(), x.max()
    lacks_offset = x.dtype.kind == "f" and least >= 0 and ends[1] + 0.25 < most <= 1
    if least < low or most > high or (lacks_offset and pixels.offset < 0):
        raise DataError(
            f"x is {x.dtype} from {least:g} to {most:g}, but this model takes whole "
            f"numbers from 0 to 255, or floats already scaled to [{ends[0]:g}, {ends[1]:g}]. "
            "For raw pixels, pass x.astype('uint8')."
        )
