"""What a layer is, and the registry of layer types."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from jax import Array

from jaxnet.errors import DefError

Shape = tuple[int, ...]
"""One example: ``(sy, sx, depth)``, or ``(depth,)`` when `sy` and `sx` are 1; or a sequence,
``(length, depth)``."""

Arrays = dict[str, Array]

MAX_BYTES = 2**32
"""The most that one layer's weights, or its output for one example, may take in float32."""


class Context(NamedTuple):
    """What a layer may use while training.

    Attributes:
        key: A random key for this layer and this step.
        state: The layer's running state.
        mask: ``(batch,)``, false for the rows that only pad the batch.
        lengths: ``(batch,)``, if the input is sequences of unequal lengths.
    """

    key: Array
    state: Arrays
    mask: Array
    lengths: Array | None = None


class Decay(NamedTuple):
    """The multipliers of `l1_decay` and `l2_decay` for one array of params."""

    l1: float
    l2: float


@dataclass(frozen=True)
class Layer:
    """A frozen description with pure methods. Its fields are the keys of its def.

    A subclass overrides only what differs from these defaults.
    """

    type: ClassVar[str]
    aliases: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Other spellings of a field. Each beats those after it."""

    @property
    def sees(self) -> str:
        """What it needs of a sequence that is shorter than the net's longest.

        With "whole", it is filled up to the full length with `blank`. With "steps", the batch may
        have any number of steps. With "step", the padding may also hold any finite number.
        """
        return "whole"

    @property
    def blank(self) -> float:
        return 0

    def out_shape(self, in_shape: Shape) -> Shape:
        """The shape of one example's output. Raises `DefError` if `in_shape` will not do."""
        return in_shape

    def out_lengths(self, lengths: Any, in_shape: Shape) -> Any:
        """How long sequences of those `lengths` come out."""
        return lengths

    def init(self, key: Array, in_shape: Shape) -> Arrays:
        """The starting values of what gradients train."""
        return {}

    def init_state(self, in_shape: Shape) -> Arrays:
        """The starting values of what `train` keeps up to date."""
        return {}

    def apply(self, params: Arrays, x: Array) -> Array:
        """A batch's output when predicting. `params` includes the running state."""
        raise NotImplementedError(f"{type(self).__name__} needs an apply method.")

    def along(self, params: Arrays, x: Array, lengths: Array) -> Array:
        """`apply`, for sequences of which only so many steps are real."""
        return self.apply(params, x)

    def train(self, params: Arrays, x: Array, ctx: Context) -> tuple[Array, Arrays]:
        """A batch's output while training, and the new running state."""
        return applied(self, params | ctx.state, x, ctx.lengths), ctx.state

    def decay(self, name: str) -> Decay:
        """How strongly weight decay acts on ``params[name]``."""
        return Decay(1.0, 1.0) if name == "w" else Decay(0.0, 0.0)


def applied(layer: Layer, params: Arrays, x: Array, lengths: Array | None = None) -> Array:
    return layer.apply(params, x) if lengths is None else layer.along(params, x, lengths)


Run = Callable[[Layer, Arrays, Array], Array]


@dataclass(frozen=True)
class Composite(Layer):
    """A layer that is made of others. It is told how to `run` them, so that they may be kernels."""

    def compose(self, run: Run, params: Arrays, x: Array, lengths: Array | None) -> Array:
        raise NotImplementedError

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.compose(applied, params, x, None)

    def along(self, params: Arrays, x: Array, lengths: Array) -> Array:
        return self.compose(applied, params, x, lengths)


REGISTRY: dict[str, type[Layer]] = {}
RESERVED = {
    *("input", "fc", "conv", "pool", "avgpool", "global_avgpool", "global_maxpool", "maxout"),
    *("lrn", "dropout", "batchnorm", "layernorm", "columns", "linear", "relu", "leaky_relu"),
    *("sigmoid", "fast_sigmoid", "tanh", "gelu", "silu"),
    *("softmax", "svm", "multilabel", "regression", "huber"),
}
"""The types of the first release. A user's class may replace another: it may have come first."""


def register[L: Layer](name: str) -> Callable[[type[L]], type[L]]:
    """A class decorator that makes a layer available to defs as ``{"type": name}``."""

    def add(cls: type[L]) -> type[L]:
        if not issubclass(cls, Layer) or "__dataclass_fields__" not in vars(cls):
            raise DefError(
                f"{cls.__name__} must subclass Layer, with @dataclass(frozen=True) below @register."
            )
        old = REGISTRY.get(name, cls)
        # The same class may be defined again, as when a notebook cell is run twice.
        if repr(old) != repr(cls) and (name in RESERVED or not is_built_in(old)):
            raise DefError(f"the layer type {name!r} is taken by {REGISTRY[name].__name__}.")
        cls.type = name
        REGISTRY[name] = cls
        return cls

    return add


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("jaxnet.")


def types_of(*kinds: type[Layer]) -> list[str]:
    """The registered names of the layers that are one of `kinds`."""
    return [name for name, cls in REGISTRY.items() if issubclass(cls, kinds)]


def unknown_fields(layer: Layer, known: Collection[str]) -> list[str]:
    """The fields that `layer` sets, besides the `known`. Code that stands in for it needs none."""
    others = (field for field in dataclasses.fields(layer) if field.name not in known)
    return [field.name for field in others if getattr(layer, field.name) != field.default]


def volume(shape: Shape) -> tuple[int, int, int]:
    """Any shape as ``(sy, sx, depth)``."""
    sy, sx, depth = (1, 1, *shape)[-3:]
    return sy, sx, depth


def shape_of(sy: int, sx: int, depth: int) -> Shape:
    """The inverse of `volume`."""
    return (depth,) if sy == sx == 1 else (sy, sx, depth)


def flatten(x: Array) -> Array:
    """A batch as ``(batch, n)``, in ConvNetJS's order."""
    return x.reshape(len(x), math.prod(x.shape[1:]))


def check_sequence(shape: Shape) -> Shape:
    """`shape`, if it is a sequence's. Raises `DefError` otherwise."""
    if len(shape) != 2:
        raise DefError(
            f"it needs a sequence, but its input has shape {shape}. Give the input a 'length', or "
            "put a reshape to [length, depth] before it."
        )
    return shape


def check_size(what: str, shape: Shape) -> None:
    """Raises `DefError` for an array too large to be meant."""
    size = 4 * math.prod(shape)
    if size > MAX_BYTES:
        raise DefError(
            f"{what} of shape {shape} would take {size:,} bytes; the limit is {MAX_BYTES:,}."
        )
