"""The layers that end a net: what it outputs, and how wrong that is."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnet.errors import DataError, DefError, check_flag, check_int, check_number, check_positive
from jaxnet.layers._base import Arrays, Layer, Shape, flatten, register

Targets = Any
"""A batch of targets: an array; for regression ``{"dim": array, "val": array}``; or `Each`."""


@dataclass(frozen=True)
class Loss(Layer):
    """The last layer. `apply` turns logits into outputs, and `losses` scores them.

    With `each`, it acts on the channels of each step or pixel, in place of the flattened input.
    """

    each: bool = field(default=False, kw_only=True)

    task: ClassVar[Literal["classification", "multilabel", "regression"]]
    size_key: ClassVar[str]
    """The field that counts the outputs."""
    gives_probabilities: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_int(self.size_key, self.size, high=2**62)
        check_flag("each", self.each)

    @property
    def sees(self) -> str:
        return "step" if self.each else "whole"

    @property
    def size(self) -> int:
        size: int = getattr(self, self.size_key)
        return size

    def out_shape(self, in_shape: Shape) -> Shape:
        if self.each and len(in_shape) == 1:
            raise DefError(
                "'each' needs steps or pixels, but its input is flat. An fc before it needs "
                "'each' too, and last or a global pool leaves no positions."
            )
        if (in_shape[-1] if self.each else math.prod(in_shape)) != self.size:
            raise DefError(f"{self.size_key} is {self.size}, but the input has shape {in_shape}.")
        return in_shape if self.each else (self.size,)

    def logits(self, x: Array) -> Array:
        """Its input, with the `size` outputs on the last axis."""
        return x if self.each else flatten(x)

    def apply(self, params: Arrays, x: Array) -> Array:
        return self.logits(x)

    def logits_of(self, outputs: np.ndarray) -> np.ndarray:
        """Logits that `apply` would turn into `outputs`."""
        return outputs

    def losses(self, logits: Array, y: Targets) -> Array:
        """The loss of each example, or of each position: one for each `size` of the logits."""
        raise NotImplementedError

    def figures(self, logits: Array, y: Targets) -> Arrays:
        """What a history follows besides the loss: values like the `losses`, by name."""
        return {}


def one_hot(index: Array, logits: Array) -> Array:
    """Marks one column of each row of `logits`.

    Compiled code cannot raise, so a bad index gives a row of NaN rather than a plausible loss.
    """
    rows, size, index = logits.shape[:-1], logits.shape[-1], jnp.asarray(index)
    if index.shape not in (rows, (*rows, 1)):
        hint = " Use argmax on one-hot labels." if index.shape == logits.shape else ""
        raise DataError(f"expected indices of shape {rows}, got {index.shape}.{hint}")
    index = index.reshape(*rows, 1).astype(jnp.promote_types(index.dtype, "int32"))
    valid = (index >= 0) & (index < size) & (index == jnp.floor(index))
    return jnp.where(valid, index == jnp.arange(size), jnp.nan).astype(logits.dtype)


def _beside(logits: Array, y: Targets, *widths: int) -> Array:
    """The values `y`, in rows like those of `logits`, of one of those `widths`."""
    rows, y = logits.shape[:-1], jnp.asarray(y, logits.dtype)
    if y.shape[: len(rows)] != rows or math.prod(y.shape[len(rows) :]) not in widths:
        raise DataError(f"expected targets of shape {logits.shape}, got {y.shape}.")
    return jnp.reshape(y, (*rows, -1))


@dataclass(frozen=True)
class Classifier(Loss):
    """A loss whose targets are class indices, from 0 to ``num_classes - 1``."""

    num_classes: int

    task = "classification"
    size_key = "num_classes"

    def figures(self, logits: Array, y: Targets) -> Arrays:
        y = y.argmax(axis=-1) if y.shape == logits.shape else y
        return {"accuracy": logits.argmax(axis=-1) == y} if y.ndim < logits.ndim else {}


@register("softmax")
@dataclass(frozen=True)
class Softmax(Classifier):
    """Outputs class probabilities ``p``. The loss is ``-log(p[y])``.

    A target may also be a share for each class, which gives ``-sum(y * log(p))``.
    `label_smoothing` is the share of the target that is spread evenly over all classes.
    """

    label_smoothing: float = 0.0

    gives_probabilities = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("label_smoothing", self.label_smoothing, 0, below=1)

    def apply(self, params: Arrays, x: Array) -> Array:
        return jax.nn.softmax(self.logits(x))

    def logits_of(self, outputs: np.ndarray) -> np.ndarray:
        logits: np.ndarray = np.log(np.maximum(outputs, np.finfo(outputs.dtype).tiny))
        return logits

    def losses(self, logits: Array, y: Targets) -> Array:
        is_soft = np.shape(y) == logits.shape and self.size > 1
        target = _beside(logits, y, self.size) if is_soft else one_hot(y, logits)
        target = target * (1 - self.label_smoothing) + self.label_smoothing / self.size
        return -(target * jax.nn.log_softmax(logits)).sum(axis=-1)


@register("svm")
@dataclass(frozen=True)
class SVM(Classifier):
    """Outputs class scores ``s``. The loss sums ``max(0, s[i] - s[y] + 1)`` over ``i != y``."""

    def losses(self, logits: Array, y: Targets) -> Array:
        true = one_hot(y, logits)
        margins = logits - (true * logits).sum(axis=-1, keepdims=True) + 1
        return ((1 - true) * jax.nn.relu(margins)).sum(axis=-1)


@register("multilabel")
@dataclass(frozen=True)
class Multilabel(Loss):
    """Outputs a probability ``p`` for each class apart. Targets are rows of 0 and 1.

    The loss sums ``-y * log(p) - (1 - y) * log(1 - p)``. `groups` are the sizes of runs of classes.
    In a run of several, just one is true, so it gets softmax's outputs and loss.
    """

    num_classes: int
    groups: tuple[int, ...] = ()

    task = "multilabel"
    size_key = "num_classes"
    gives_probabilities = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.groups, tuple):
            raise DefError(f"groups must be a list of sizes, got {self.groups!r}.")
        for size in self.groups:
            check_int("groups", size)
        if self.groups and sum(self.groups) != self.size:
            raise DefError(f"groups must add up to num_classes, {self.size}, got {self.groups}.")

    @property
    def runs(self) -> list[slice]:
        """The classes of each of the `groups`."""
        ends = itertools.accumulate(self.groups, initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(ends)]

    @property
    def exclusive(self) -> list[slice]:
        """The `runs` of several classes."""
        return [run for run in self.runs if run.stop - run.start > 1]

    def apply(self, params: Arrays, x: Array) -> Array:
        outputs = jax.nn.sigmoid(logits := self.logits(x))
        for run in self.exclusive:
            outputs = outputs.at[..., run].set(jax.nn.softmax(logits[..., run]))
        return outputs

    def logits_of(self, outputs: np.ndarray) -> np.ndarray:
        tiny, others = np.finfo(outputs.dtype).tiny, 1 - outputs
        for run in self.exclusive:
            others[..., run] = 1
        logits: np.ndarray = np.log(outputs + tiny) - np.log(np.maximum(others, tiny))
        return logits

    def losses(self, logits: Array, y: Targets) -> Array:
        import optax  # It takes long, and predicting does not need it.

        y = _beside(logits, y, self.size)
        each: Array = optax.sigmoid_binary_cross_entropy(logits, y)
        for run in self.exclusive:
            each = each.at[..., run].set(-y[..., run] * jax.nn.log_softmax(logits[..., run]))
        return each.sum(axis=-1)


@register("regression")
@dataclass(frozen=True)
class Regression(Loss):
    """Outputs values. The loss is half the summed squared error.

    An example's target is a vector, or ``{"dim": i, "val": v}`` for output `i` alone, or a
    number for output 0 alone.
    """

    num_neurons: int

    task = "regression"
    size_key = "num_neurons"

    def errors(self, logits: Array, y: Targets) -> Array:
        """``(batch, n)``: the outputs that have a target, less that target."""
        if isinstance(y, Mapping):
            logits, y = (one_hot(y["dim"], logits) * logits).sum(axis=-1, keepdims=True), y["val"]
        targets = _beside(logits, y, 1, logits.shape[-1])
        return logits[..., : targets.shape[-1]] - targets

    def losses(self, logits: Array, y: Targets) -> Array:
        return 0.5 * jnp.square(self.errors(logits, y)).sum(axis=-1)


@register("huber")
@dataclass(frozen=True)
class Huber(Regression):
    """Regression that outliers sway less: beyond an error of `delta`, the loss grows linearly."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("delta", self.delta)

    def losses(self, logits: Array, y: Targets) -> Array:
        import optax

        each: Array = optax.huber_loss(self.errors(logits, y), delta=self.delta)
        return each.sum(axis=-1)
