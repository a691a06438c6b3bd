"""What happens to users' data on its way into a net, and to predictions on their way out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxnet.augment import centre
from jaxnet.blocks import BLOCK_VALUES, float_type, slices
from jaxnet.data import as_examples, as_numbers, check_finite
from jaxnet.errors import DataError
from jaxnet.labels import Label
from jaxnet.layers import Shape, Targets

LISTS = ("columns", "classes", "size")


class Pixels(NamedTuple):
    """Pixels from 0 to 255 enter as ``x * scale + offset``."""

    scale: float = 1 / 255
    offset: float = 0.0


class Standard(NamedTuple):
    """The mean and standard deviation of each position on the last axis, in float64."""

    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray) -> Self:
        """Measures the given `rows`, a block at a time. A constant gets deviation 1."""
        depth, count = values.shape[-1], len(rows) * values[0].size // values.shape[-1]
        origin = values[rows[0]].reshape(-1, depth)[0].astype(np.float64)

        def moment(centre: np.ndarray, power: int) -> np.ndarray:
            parts = slices(len(rows), max(1, BLOCK_VALUES // values[0].size))
            blocks = (values[rows[part]].reshape(-1, depth) - centre for part in parts)
            return np.asarray(sum((block**power).sum(axis=0) for block in blocks) / count)

        mean = origin + moment(origin, 1)
        std = np.sqrt(moment(mean, 2))
        return cls(mean, np.where(std > 1e-15 * np.abs(mean), std, 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        standardized: np.ndarray = values - self.mean
        standardized *= 1 / self.std
        return standardized


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The steps that a model keeps beside its net. Each is None if it is not taken.

    Attributes:
        columns: The names of the inputs, if the model was fitted on a DataFrame.
        pixels: The scaling of uint8 inputs, which are refused without one.
        x: Standardizes the inputs, after the pixel scaling. Images have one mean per channel.
        y: Standardizes regression targets, and is undone on predictions.
        classes: The names that stand for the class indices, in targets and in predictions.
        size: The height and width of images, if the net takes a crop of them.
    """

    columns: tuple[str, ...] | None = None
    pixels: Pixels | None = None
    x: Standard | None = None
    y: Standard | None = None
    classes: tuple[Label, ...] | None = None
    size: Shape | None = None

    @classmethod
    def default_for(cls, given: Any, shape: Shape, *, is_all: bool = True) -> Self:
        """What a new model does with inputs like `given`, which may be only the first of them."""
        x = as_examples(given, shape)
        if x.dtype != np.uint8:
            return cls(column_names(given))
        are_flags = len(shape) == 1 and x.max() <= 1
        if are_flags and not is_all:
            raise DataError(
                "the first x is uint8 with nothing above 1, so it may be flags or dark pixels. "
                "Pass flags as bool, and pixels divided by 255."
            )
        return cls(column_names(given), Pixels(1.0) if are_flags else Pixels())

    def standardizing(self, x: np.ndarray, rows: np.ndarray) -> Self:
        """Adds a standardization of the inputs, measured on those `rows` of checked examples."""
        mean, std = Standard.of(x, rows)
        scale, offset = self.pixels if self.pixels and x.dtype.kind in "iu" else (1, 0)
        return replace(self, x=Standard(mean * scale + offset, std * scale))

    def check(self, given: Any, shape: Shape) -> np.ndarray:
        """`given` as checked ``(rows, *shape)`` examples, still in their own type and scale."""
        return centre(self.check_whole(given, shape), shape)

    def whole_shape(self, shape: Shape) -> Shape:
        """One example before it is cropped to a net's input `shape`."""
        return (*self.size, shape[-1]) if self.size else shape

    def check_whole(self, given: Any, shape: Shape) -> np.ndarray:
        """`check`, without taking the centre of images that have `size`."""
        x = as_numbers("x", self._in_order(given))
        is_cropped = math.prod(x.shape[1:]) == math.prod(shape)
        x = as_examples(x, shape if is_cropped else self.whole_shape(shape))
        check_finite("x", x)
        if self.pixels is None and x.dtype == np.uint8:
            raise DataError(
                "x is uint8, and this model does not know how its pixels were scaled. Say so with "
                "model.with_pixel_scaling(scale, offset), such as (1 / 255, 0), or pass floats."
            )
        if self.pixels not in (None, Pixels(1.0)) and x.dtype != np.uint8:
            self._check_pixel_range(x)
        return x

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Checked examples as the net takes them. Offsets are removed before precision is cut."""
        dtype = float_type()
        if self.pixels and x.dtype.kind in "iu":
            x = x.astype(dtype) * self.pixels.scale + self.pixels.offset
        return (self.x.apply(x) if self.x else x).astype(dtype, copy=False)

    def pixel_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """`inputs` of uint8 values is ``x * gain + shift``, which compiled code can do."""
        (scale, offset), (mean, std) = self.pixels or Pixels(), self.x or (0.0, 1.0)
        return np.asarray(scale / std, float_type()), np.asarray(
            (offset - mean) / std, float_type()
        )

    def targets(self, y: Targets) -> Targets:
        """Checked targets as the loss takes them."""
        if isinstance(y, Mapping):
            own = self.y and Standard(*(part[y["dim"], None] for part in self.y))
            return {"dim": y["dim"], "val": replace(self, y=own).targets(y["val"])}
        return y if y.ndim == 1 else (self.y.apply(y) if self.y else y).astype(float_type())

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """The net's outputs in the targets' units."""
        return values * self.y.std + self.y.mean if self.y else values

    def to_saved(self) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """What JSON can hold, and the arrays of each standardization."""
        plain = {name: getattr(self, name) for name in ("pixels", *LISTS)}
        return plain, {side: own._asdict() for side in "xy" if (own := getattr(self, side))}

    @classmethod
    def from_saved(cls, plain: Mapping[str, Any], standards: Mapping[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        steps: dict[str, Any] = {name: plain[name] and tuple(plain[name]) for name in LISTS}
        steps |= {side: Standard(**parts) for side, parts in standards.items()}
        return cls(pixels=plain["pixels"] and Pixels(*plain["pixels"]), **steps)

    def _check_pixel_range(self, x: np.ndarray) -> None:
        """Whole numbers must be pixels, and floats must look as if they were scaled already."""
        scale, offset = self.pixels or Pixels()
        ends = sorted([offset, offset + 255 * scale])
        slack = 4 * (ends[1] - ends[0])  # Leaves room for noise and other augmentation.
        low, high = (0.0, 255.0) if x.dtype.kind in "iu" else (ends[0] - slack, ends[1] + slack)
        least, most = x.min(), x.max()
        lacks_offset = x.dtype.kind == "f" and least >= 0 and ends[1] + 0.25 < most <= 1
        if least < low or most > high or (lacks_offset and offset < 0):
            raise DataError(
                f"x is {x.dtype} from {least:g} to {most:g}, but this model takes whole "
                f"numbers from 0 to 255, or floats already scaled to [{ends[0]:g}, {ends[1]:g}]. "
                "For raw pixels, pass x.astype('uint8')."
            )

    def _in_order(self, given: Any) -> Any:
        """A DataFrame's columns in the order that the model was fitted on."""
        names = column_names(given)
        if names is None or self.columns is None or names == self.columns:
            return given
        position = {name: i for i, name in enumerate(names)}
        if missing := [name for name in self.columns if name not in position]:
            raise DataError(f"x lacks the columns {missing}, which the model was fitted on.")
        if len(position) < len(names) or len(set(self.columns)) < len(self.columns):
            raise DataError("x repeats a column name, so its columns cannot be matched by name.")
        return given[[given.columns[position[name]] for name in self.columns]]


def column_names(given: Any) -> tuple[str, ...] | None:
    return tuple(map(str, given.columns)) if hasattr(given, "columns") else None
