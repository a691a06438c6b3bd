"""The predicting, scoring and saving methods that models and ensembles share."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from jaxnet import labels, metrics, sources, storage
from jaxnet.blocks import block_rows, in_threads, slices
from jaxnet.errors import DataError, DefError
from jaxnet.layers import Loss, Targets
from jaxnet.targets import as_sample_weights, as_targets

Saved = tuple[dict[str, Any], dict[str, Any]]
"""A description that JSON can hold, and arrays by name."""


class Predictor(abc.ABC):
    """Something that maps examples to outputs, a block of rows at a time.

    The methods take anything that NumPy can read as an array, or a source of batches as in
    `fit`, and return NumPy arrays.
    """

    kind: ClassVar[str]
    """What `load` is told that the file holds."""

    takes_sources: ClassVar[bool] = True

    favour: np.ndarray | float = 1.0
    """Multiplies each class's probability before the largest is chosen, as a threshold does."""

    @property
    @abc.abstractmethod
    def loss_layer(self) -> Loss: ...

    @property
    @abc.abstractmethod
    def classes(self) -> tuple[labels.Label, ...] | None:
        """The classes' names, if it has them. They then stand in for indices."""

    @property
    @abc.abstractmethod
    def members(self) -> Sequence[Any]:
        """The models that it is made of. A `Model` is its own only member."""

    @abc.abstractmethod
    def check_inputs(self, x: Any) -> np.ndarray:
        """`x` as an array of examples. Raises `DataError` if it will not do."""

    @abc.abstractmethod
    def block_outputs(self, x: np.ndarray) -> np.ndarray:
        """The loss layer's outputs for checked examples, in the targets' units."""

    @abc.abstractmethod
    def block_logits(self, x: np.ndarray) -> np.ndarray:
        """The loss layer's inputs for checked examples, in the targets' units."""

    @abc.abstractmethod
    def to_saved(self) -> Saved: ...

    def predict(self, x: Any) -> np.ndarray:
        """Each row's class, ``(rows,)``; or its values, ``(rows, n)``, or ``(rows,)`` if n is 1.

        A multilabel net gives ``(rows, n)``, with 1 for each class that is likelier than not.
        """
        return self._collect(x, self.decide)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """`predict`, from `outputs`."""
        if self.loss_layer.task == "multilabel":
            return (outputs > 0.5).astype(int)
        if self.loss_layer.task == "classification":
            chosen = np.asarray((outputs * self.favour).argmax(axis=1))
            return np.array(self.classes)[chosen] if self.classes else chosen
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, x: Any) -> np.ndarray:
        """``(rows, num_classes)``: each class's probability."""
        if not self.loss_layer.gives_probabilities:
            raise DefError(
                f"a net that ends in {self.loss_layer.type} gives no probabilities. Use predict, "
                "or outputs for its raw numbers."
            )
        return self.outputs(x)

    def outputs(self, x: Any) -> np.ndarray:
        """``(rows, n)``: the last layer's probabilities, svm scores or values."""
        return self._collect(x, lambda outputs: outputs)

    def evaluate(self, x: Any, y: Any = None, sample_weight: Any = None) -> metrics.Scores:
        """The usual scores for the task, with those of a constant guess under "baseline"."""
        loss = self.loss_layer
        sources.check_arguments(x, y, sample_weight)
        if y is None:
            parts = [self._scored(*sources.unpack(batch)) for batch in sources.batches(x)]
            logits, y, weights = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
            runs = self._runs(logits)
            ours = ((rows, logits[rows]) for rows in runs)
        else:
            x, y, weights = self._checked(x, y, sample_weight)
            runs = self._runs(x)
            ours = ((rows, _finite(self.block_logits(x[rows]), rows)) for rows in runs)
        if not weights.any():
            raise DataError("every sample_weight is 0, so there is nothing to score.")
        guess = metrics.constant_guess(loss, y, weights)
        constant = ((rows, guess.repeat(rows.stop - rows.start, axis=0)) for rows in runs)
        baseline = metrics.score(loss, constant, y, weights)
        return metrics.score(loss, ours, y, weights, self.favour) | {
            "baseline": {name: value for name, value in baseline.items() if type(value) is float}
        }

    def save(self, path: storage.FilePath) -> None:
        """Writes one file, from which `jaxnet.load` restores everything."""
        save(path, self.kind, self.to_saved())

    def _checked(self, x: Any, y: Any, weights: Any) -> tuple[np.ndarray, Targets, np.ndarray]:
        x = self.check_inputs(x)
        y = as_targets(self.loss_layer, y, len(x), self.classes)
        return x, y, as_sample_weights(weights, len(x))

    def _scored(self, *batch: Any) -> tuple[np.ndarray, Targets, np.ndarray]:
        """A batch's logits, and a copy of its targets, whose memory a loader may reuse."""
        x, y, weights = self._checked(*batch)
        return _finite(self.block_logits(x), slice(0, None)), jax.tree.map(np.array, y), weights

    def _runs(self, x: np.ndarray) -> list[slice]:
        return list(slices(len(x), block_rows(max(x[0].size // 4, self.loss_layer.size))))

    def _collect(self, x: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if not isinstance(x, np.ndarray) and self.takes_sources and sources.is_source(x):
            inputs = (b[0] if isinstance(b, tuple | list) else b for b in sources.batches(x))
            return np.concatenate([self._collect(batch, finish) for batch in inputs])
        x = self.check_inputs(x)

        def block(rows: slice) -> np.ndarray:
            return finish(_finite(self.block_outputs(x[rows]), rows))

        if len(x) == 1:
            return np.array(block(slice(0, 1)))
        first, *rest = self._runs(x)
        start = block(first)
        result = np.empty((len(x), *start.shape[1:]), start.dtype)
        result[first] = start
        in_threads(lambda rows: result.__setitem__(rows, block(rows)), rest)
        return result


def inside(estimator: Any) -> Any:
    """The predictor in a fitted MagicNet or scikit-learn estimator. Anything else, as it is."""
    return getattr(estimator, "model_", estimator)


def check_suffix(path: storage.FilePath) -> None:
    """Refuses a name that promises another format than jaxnet's own."""
    for suffix, module in (".json", "convnetjs"), (".onnx", "onnx"):
        if storage.has_suffix(path, suffix):
            raise DefError(f"for a file such as {path}, use jaxnet.{module}.save.")


def save(path: storage.FilePath, kind: str, saved: Saved) -> None:
    check_suffix(path)
    storage.write(path, {"kind": kind, **saved[0]}, saved[1])


def _finite(outputs: np.ndarray, rows: slice) -> np.ndarray:
    """Refuses overflow, as the likeliest class of a row of NaN would quietly be 0."""
    if not np.isfinite(outputs).all():
        row = rows.start + np.argwhere(~np.isfinite(outputs))[0, 0]
        raise DataError(
            f"the output for row {row} is not finite. Its values or the weights are too large."
        )
    return outputs
