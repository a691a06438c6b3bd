"""What one example is, and how a user's data becomes it."""

import abc
import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxnet.backend import BLOCK_VALUES, float_type, slices
from jaxnet.data import sources
from jaxnet.data.checks import check_order
from jaxnet.data.images import targets_of
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Shape
from jaxnet.net import Table
from jaxnet.storage import Saved

KINDS = {
    "numbers": "jaxnet.data:Numbers",
    "sequences": "jaxnet.data:Sequences",
    "table": "jaxnet.tables:Encoding",
    "text": "jaxnet.pretrained:Text",
}
"""The class for each kind of inputs in a file. It is imported only if it is needed."""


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

    def apply(self, values: Any) -> Any:
        standardized = values - self.mean
        standardized *= 1 / self.std
        return standardized


class Scaling(NamedTuple):
    """The device's half of `Inputs`: uint8 becomes ``x * gain + shift``.

    It is a pytree, so that compiled code takes new factors without compiling again.
    """

    gain: Any = None
    shift: Any = None

    def __call__(self, x: Any) -> Any:
        return x.astype(float_type()) * self.gain + self.shift if x.dtype == np.uint8 else x


class Labelled(NamedTuple):
    """Checked examples, and their targets and weights as given. The rest is as in `Dataset`."""

    x: np.ndarray
    y: Any
    weights: Any
    numbers: np.ndarray | None = None


class Inputs(abc.ABC):
    """Fitted once on the training data, saved with the model, and applied to each row alone.

    The host's half is `check`, and then `cast` on a block of rows. The device's is `scaling`.
    `crop` is only a view, so either may take it.

    Attributes:
        shape: One example, as the net takes it.
        names: The columns that a table for it has, if they are known.
    """

    kind: ClassVar[str]

    if TYPE_CHECKING:  # A kind may have them as fields or as properties.

        @property
        def shape(self) -> Shape: ...
        @property
        def names(self) -> tuple[str, ...] | None: ...

    @property
    def whole_shape(self) -> Shape:
        """One example before `crop`."""
        return self.shape

    @abc.abstractmethod
    def check(self, given: Any) -> np.ndarray:
        """`given` as an array of examples, without a needless copy. Raises `DataError`."""

    def crop(self, x: Any) -> Any:
        """The part of each checked example that the net takes."""
        return x

    def cast(self, x: Any) -> Any:
        """Checked rows, in the type in which they travel to the device."""
        return x.astype(float_type(), copy=False)

    @property
    def scaling(self) -> Scaling:
        return Scaling()

    def apply(self, x: Any) -> Any:
        """Both halves, from checked rows to the net's input. `x` may also be traced."""
        return self.scaling(self.cast(self.crop(x)))

    def traced(self, x: Any) -> Any:
        """`apply`, for a user's array whose values cannot be checked."""
        return self.apply(x)

    def alike(self, x: Any) -> Any:
        """Checked rows, in a form that does not depend on their batch."""
        return x

    def examples_in(self, batch: Any) -> Any:
        """The `x` of a source's batch, which may have targets too."""
        return batch[0] if isinstance(batch, tuple | list) else batch

    def is_source(self, given: Any) -> bool:
        """Whether `given` yields batches, as opposed to being rows itself."""
        return sources.is_source(given)

    def labelled(self, x: Any, y: Any, weights: Any, task: Any) -> Labelled:
        """The rows of `x` that have a target for the `task`."""
        if (y := targets_of(x, y)) is None:
            raise DataError("pass x and y as arrays, or only a source of (x, y) batches.")
        check_order(x, y, weights)
        return Labelled(self.check(x), y, weights)

    def standardized(self, x: np.ndarray, rows: np.ndarray) -> Self:
        """Inputs that give those `rows` of checked examples mean 0 and variance 1."""
        return self

    def with_pixel_scaling(self, scale: float, offset: float) -> Self:
        raise DefError(f"pixel scaling is for images, and this model takes a {self.kind}.")

    def origins(self) -> tuple[list[str], np.ndarray]:
        """The user's columns, or channels; and which of them each checked input comes from."""
        places = np.arange(self.shape[-1])
        return list(self.names or map(str, places)), places

    def summary(self) -> Table | None:
        """What was understood of the data, if there is more to say than its shape."""
        return None

    @abc.abstractmethod
    def to_saved(self) -> Saved: ...

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Inputs:
        """What the `to_saved` of any kind gave."""
        kind: type[Inputs] = pkgutil.resolve_name(KINDS[description["kind"]])
        return kind.from_saved(description, arrays)
