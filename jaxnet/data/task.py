"""What a net is to predict, and so how its targets are checked, decoded and scored."""

import abc
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np

from jaxnet.backend import Compiled, block_rows, float_type, on_padded, slices, take
from jaxnet.data.held_out import HeldOut
from jaxnet.data.inputs import Standard
from jaxnet.data.labels import Label
from jaxnet.data.ranking import Curve
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Loss, Padded, Targets
from jaxnet.storage import Saved

Scores = dict[str, Any]
Sums = dict[str, Any]
"""What a task adds up over rows, to work its scores out from."""

ClassWeight = str | Mapping[Any, float] | Sequence[float] | np.ndarray

SAVED = ("classes", "priorities", "floor", "targets", "interest")


@Compiled
def _assess(static: Any, logits: jax.Array, y: Targets) -> tuple[jax.Array, jax.Array]:
    return static.loss.losses(logits, y), static.loss.apply({}, logits)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Static:
    loss: Loss


@dataclass(frozen=True, eq=False)
class Task(abc.ABC):
    """The targets of a net that ends in `loss`. A field that a task has no use for is None.

    Attributes:
        classes: The names that stand for the class indices, in targets and in predictions.
        priorities: Multiply the probabilities before the largest is chosen. For two classes,
            ``(t, 1 - t)`` is a threshold `t` on the second. For labels, each one's threshold.
        standard: Standardizes values, and is undone on predictions.
        floor: No value is predicted below this. It may be one for each output.
        targets: The names of the columns that it predicts, if it came from a table that had them.
        interest: The `positive` class, if it was chosen.
        held_out: What each threshold did on held-out rows, by the output that it decides.
    """

    loss: Loss
    classes: tuple[Label, ...] | None = None
    priorities: tuple[float, ...] | None = None
    standard: Standard | None = None
    floor: float | tuple[float, ...] | None = None
    targets: tuple[str, ...] = ()
    interest: int | None = None
    held_out: Mapping[int, HeldOut] | None = field(default=None, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each output."""
        return tuple(map(str, self.classes or range(self.loss.size)))

    @property
    def positive(self) -> int | None:
        """Of two classes, the index of the one of interest: by default a yes, or the second."""
        return None

    @property
    def threshold(self) -> Any:
        """The probability above which the second of two classes is chosen; else None.

        For labels it is a tuple, with one for each output, and None where the largest is chosen.
        """
        return None

    def with_threshold(
        self, threshold: Any = None, *, recall: Any = None, precision: Any = None, cost: Any = None
    ) -> Self:
        """The task with that `threshold`, or with one that is chosen from its held-out rows.

        A `recall` or `precision` is of the `positive` class, or of each label, and is met with a
        standard error to spare. `cost` is that of a false alarm, and that of a miss.
        """
        raise DefError(
            "a threshold needs the probabilities of two classes, or of labels that are yes or no. "
            f"This model ends in {self.loss.type}, with the outputs {self.names!r:.100}."
        )

    def with_held_out(self, outputs: np.ndarray, y: Targets, weights: Any = None) -> Self:
        """The task with what its thresholds do to these ``(rows, n)`` outputs, if it has any.

        The net must not have trained on the rows. `y` is checked targets. Only totals are kept.
        """
        return self

    @abc.abstractmethod
    def check(self, given: Any, rows: int, any_width: bool = False) -> Targets:
        """`given` in this task's one form. Raises `DataError` if it will not do.

        With `any_width`, a table of values passes as it is, for a user's own loss to interpret.
        """

    def check_beside(self, x: Any, given: Any, any_width: bool = False) -> Targets:
        """`check`, for the checked examples `x`."""
        try:
            return self.check(given, len(x), any_width)
        except DataError as error:
            is_ragged = isinstance(x, Padded) and isinstance(given, list)
            if not (is_ragged or getattr(given, "shape", ())[:2] == x.shape[:2]):
                raise
            hint = "If y has a target at each step or pixel, give the loss 'each': True."
            raise DataError(f"{error} {hint}") from None

    def check_single(self, x: Any, given: Any) -> Targets:
        """One example's target, as a batch of one."""
        return self.check([given], 1)

    def alike(self, y: Targets) -> Targets:
        """Checked targets, in a form that does not depend on their batch."""
        return y

    def compact(self, y: Targets) -> Targets:
        """All the checked targets, in the simplest form that holds them."""
        return y

    def flat(self, y: Targets, weights: np.ndarray, *outputs: np.ndarray) -> tuple[Any, ...]:
        """The same, with a row for each thing that is predicted."""
        return y, weights, *outputs

    def cast(self, y: Targets) -> Targets:
        """Checked targets as the loss takes them."""
        return y if y.ndim == 1 else y.astype(float_type())

    def restore(self, outputs: Any) -> Any:
        """The net's outputs or logits, in the targets' units."""
        outputs = outputs * self.standard.std + self.standard.mean if self.standard else outputs
        return outputs if self.floor is None else outputs.clip(np.array(self.floor, outputs.dtype))

    @abc.abstractmethod
    def choose(self, outputs: np.ndarray) -> np.ndarray:
        """The predictions that restored outputs stand for, in the form of checked targets."""

    def decode(self, chosen: np.ndarray) -> np.ndarray:
        """What `choose` gave, in the form that users give targets in."""
        return chosen

    def named(self, classes: Any) -> Self:
        """The task with those names for its classes."""
        raise DefError(f"classes needs a softmax or an svm, not {self.loss.type}.")

    def named_after(self, y: Any) -> Self:
        """The task with any names for its classes that a user's targets show."""
        return self

    def fitted(self, y: Targets, rows: np.ndarray, standardize: bool) -> Self:
        """The task for training on those `rows` of `y`. New weights outdate `held_out`."""
        return replace(self, held_out=None) if self.held_out else self

    def by_target(self, y: Targets) -> list[np.ndarray]:
        """Each target's values or class indices, ``(rows,)``, from a table's checked targets."""
        return list(y.reshape(len(y), -1).T)

    def strata(self, y: Targets) -> np.ndarray | None:
        """Each row's class, if it has just one. Splits share them out evenly."""
        return None

    def class_weights(self, given: ClassWeight, y: Targets, weights: np.ndarray) -> np.ndarray:
        """A weight for each class, from what a user gave."""
        raise DefError("class_weight needs class labels. Use sample_weight for other targets.")

    def mean(self, y: Targets, weights: np.ndarray) -> np.ndarray:
        """``(n,)``: the outputs of a model that ignores its input."""
        return np.asarray(np.einsum("r,rn->n", weights, y) / weights.sum())

    def constant_guess(self, y: Targets, weights: np.ndarray) -> np.ndarray:
        """``(1, n)``: the logits that give the `mean`."""
        return self.loss.logits_of(self.mean(y, weights)[None])

    def assess(self, logits: np.ndarray, y: Targets) -> Any:
        """Each row's loss and its outputs."""
        size, batch = block_rows(self.loss.size), (logits.astype(float_type()), self.cast(y))
        of_block = functools.partial(_assess, _Static(self.loss))
        parts = [on_padded(of_block, size, *take(batch, s)) for s in slices(len(logits), size)]
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    @abc.abstractmethod
    def sums(self, chosen: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        """For a block of rows."""

    @abc.abstractmethod
    def figures(self, sums: Sums, constant: Sums) -> Scores:
        """The scores, from the `sums` over all rows and those of a `constant` guess."""

    def scores(self, blocks: Iterable[tuple[slice, Any]], y: Targets, weights: Any) -> Scores:
        """The usual scores, from runs of rows with their restored logits."""
        weights = weights / weights.max()  # Equal weights then count exactly.
        guess, plain = self.constant_guess(y, weights), replace(self, priorities=None)
        totals: list[Sums] = []
        for rows, logits in blocks:
            *block, logits = self.flat(*take((y, weights), rows), logits)
            constant = guess.repeat(len(logits), axis=0)
            sums = [self._with_loss(logits, *block), plain._with_loss(constant, *block)]
            totals = jax.tree.map(np.add, totals, sums) if totals else sums
        ours, baseline = (
            {"loss": float(sums["loss"] / sums["mass"])} | self.figures(sums, totals[1])
            for sums in totals
        )
        return ours | {"baseline": {k: v for k, v in baseline.items() if type(v) is float}}

    def _with_loss(self, logits: np.ndarray, y: Targets, weights: np.ndarray) -> Sums:
        losses, outputs = self.assess(logits, y)
        return {"loss": weights @ losses, "mass": weights.sum()} | self.sums(
            self.choose(outputs), y, weights
        )

    def to_saved(self) -> Saved:
        description = {name: getattr(self, name) for name in SAVED}
        if isinstance(self.floor, tuple):  # JSON has no infinity.
            description["floor"] = [low if low > -np.inf else None for low in self.floor]
        arrays: dict[str, Any] = self.standard._asdict() if self.standard else {}
        if self.held_out:
            arrays["held_out"] = {str(i): np.array(own) for i, own in self.held_out.items()}
        return description, arrays

    def restored(self, saved: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """This task, with what `to_saved` gave."""
        fields = {name: saved[name] for name in SAVED if name in saved}
        fields |= {name: tuple(own) for name, own in fields.items() if isinstance(own, list)}
        if isinstance(floor := fields["floor"], tuple):
            fields["floor"] = tuple(-np.inf if low is None else low for low in floor)
        standard = Standard(arrays["mean"], arrays["std"]) if "mean" in arrays else None
        held_out = {
            int(output): HeldOut(*(Curve(*curve) for curve in own))
            for output, own in arrays.get("held_out", {}).items()
        }
        return replace(self, **fields, standard=standard, held_out=held_out or None)


def ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a / b``, or 0 where there was nothing to count."""
    return np.asarray(a / np.where(b > 0, b, 1))


def as_lists(arrays: Sums) -> dict[str, list[float]]:
    return {name: values.tolist() for name, values in arrays.items()}
