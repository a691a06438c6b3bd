"""Inputs that are numbers already: flat rows, or pictures."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxnet.backend import float_type
from jaxnet.data.augment import centre
from jaxnet.data.checks import as_examples, as_numbers, check_finite
from jaxnet.data.inputs import Inputs, Scaling, Standard
from jaxnet.errors import DataError, check_number, check_positive
from jaxnet.layers import Shape
from jaxnet.net import Net
from jaxnet.storage import Saved


class Pixels(NamedTuple):
    """Pixels from 0 to 255 enter as ``x * scale + offset``."""

    scale: float = 1 / 255
    offset: float = 0.0


FLAGS = Pixels(1.0)
DESCRIBED = ("shape", "names", "pixels", "size", "codes", "crops_files")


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
    """

    kind = "numbers"

    shape: Shape
    names: tuple[str, ...] | None = None
    pixels: Pixels | None = None
    standard: Standard | None = None
    size: Shape | None = None
    codes: int = 0
    crops_files: bool = False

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
        x = as_numbers("x", self._in_order(given))
        is_cropped = math.prod(x.shape[1:]) == math.prod(self.shape)
        x = as_examples(x, self.shape if is_cropped else self.whole_shape)
        check_finite("x", x)
        if self.pixels is None and x.dtype == np.uint8:
            raise DataError(
                "x is uint8, and this model does not know how its pixels were scaled. Say so with "
                "model.with_pixel_scaling(scale, offset), such as (1 / 255, 0), or pass floats."
            )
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
        rest = description["codes"], description["crops_files"]
        pixels = description["pixels"] and Pixels(*description["pixels"])
        return cls(shape, names, pixels, Standard(**arrays) if arrays else None, size, *rest)

    def _in_order(self, given: Any) -> Any:
        """A DataFrame's columns in the order that the model was fitted on."""
        names = column_names(given)
        if names is None or self.names is None or names == self.names:
            return given
        position = {name: i for i, name in enumerate(names)}
        if missing := [name for name in self.names if name not in position]:
            raise DataError(f"x lacks the columns {missing}, which the model was fitted on.")
        if len(position) < len(names) or len(set(self.names)) < len(self.names):
            raise DataError("x repeats a column name, so its columns cannot be matched by name.")
        return given[[given.columns[position[name]] for name in self.names]]


def column_names(given: Any) -> tuple[str, ...] | None:
    return tuple(map(str, given.columns)) if hasattr(given, "columns") else None


def _check_range(x: np.ndarray, pixels: Pixels) -> None:
    """Whole numbers must be pixels, and floats must look as if they were scaled already."""
    ends = sorted([pixels.offset, pixels.offset + 255 * pixels.scale])
    slack = 4 * (ends[1] - ends[0])  # Leaves room for noise and other augmentation.
    low, high = (0.0, 255.0) if x.dtype.kind in "iu" else (ends[0] - slack, ends[1] + slack)
    least, most = x.min(), x.max()
    lacks_offset = x.dtype.kind == "f" and least >= 0 and ends[1] + 0.25 < most <= 1
    if least < low or most > high or (lacks_offset and pixels.offset < 0):
        raise DataError(
            f"x is {x.dtype} from {least:g} to {most:g}, but this model takes whole "
            f"numbers from 0 to 255, or floats already scaled to [{ends[0]:g}, {ends[1]:g}]. "
            "For raw pixels, pass x.astype('uint8')."
        )
