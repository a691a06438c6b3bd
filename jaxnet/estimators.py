"""scikit-learn estimators over `fit`, in place of its multi-layer perceptrons."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxnet.data.checks import as_sample_weights, check_order
from jaxnet.errors import DataError
from jaxnet.net import Net
from jaxnet.net.defs import Def, completed
from jaxnet.train import fit
from jaxnet.train.options import is_full_batch

FLOATS = [np.float64, np.float32]
PASSED_ON = ("method", "l1_decay", "l2_decay", "epochs", "validation", "patience", "standardize")


@dataclasses.dataclass(eq=False, repr=False)
class NetEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share. The options not listed are those of `fit`.

    Args:
        hidden_layer_sizes: The neurons in each hidden layer.
        activation: Their activation.
        drop_prob: The dropout after each of them.
        defs: Any defs, in place of those three. The input and the loss may be left out.
        random_state: The seed, in any of scikit-learn's forms.

    Attributes:
        model_: The trained `Model`.
        history_: Its figures for each epoch.
    """

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: dataclasses.KW_ONLY
    drop_prob: float = 0.0
    defs: Sequence[Mapping[str, Any]] | None = None
    method: Any = "adam"
    learning_rate: Any = 0.001
    momentum: float = 0.9
    l1_decay: float = 0.0
    l2_decay: float = 0.0001
    batch_size: int = 200
    epochs: int = 200
    validation: float | None = None
    patience: int | None = None
    standardize: bool = True
    random_state: Any = 0

    def _fit(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, loss: Def, **options: Any
    ) -> Self:
        # As scikit-learn has it, the order of rows is immaterial and a weight of 2 means twice.
        rng, ranks = np.random.default_rng(0), y
        if "classes" in options:
            ranks = np.searchsorted(options["classes"], y)
        columns = x, ranks.reshape(len(y), -1)
        rows = np.lexsort([_projected(a, rng.normal(size=a.shape[1])) for a in columns])
        if (weights == weights.round()).all() and 0 < weights.sum() <= 4 * len(y):
            rows, weights = rows.repeat(weights[rows].astype(int)), np.ones(len(y))
        names = PASSED_ON + (("learning_rate", "momentum") if isinstance(self.method, str) else ())
        options |= {name: getattr(self, name) for name in names}
        if not is_full_batch(self.method):
            options["batch_size"] = self.batch_size
        if self.patience is not None and self.validation is None:
            options["validation"] = 0.1
        seed = int(check_random_state(self.random_state).randint(2**31))
        net = Net(self._defs(x.shape[1], loss))
        self.model_, self.history_ = fit(
            net, x[rows], y[rows], sample_weight=weights[rows], seed=seed, progress=False, **options
        )
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _defs(self, columns: int, loss: Def) -> list[Mapping[str, Any]]:
        dropout = {"drop_prob": self.drop_prob} if self.drop_prob else {}
        hidden = [
            {"type": "fc", "num_neurons": size, "activation": self.activation, **dropout}
            for size in np.atleast_1d(self.hidden_layer_sizes)
        ]
        first = [{"type": "input", "out_depth": columns}]
        return completed(hidden if self.defs is None else self.defs, first, loss)

    def _outputs(self, x: Any, method: str) -> np.ndarray:
        """In the precision of `x`, so that in float64 a row's result ignores its batch."""
        check_is_fitted(self)
        x = validate_data(self, x, accept_sparse="csr", dtype=FLOATS, reset=False)
        with jax.enable_x64(x.dtype == np.float64):
            return np.asarray(getattr(self.model_, method)(x))


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NetClassifier(ClassifierMixin, NetEstimator):  # type: ignore[misc]
    """A net that predicts classes. See `NetEstimator` for the options.

    Args:
        class_weight: A weight for each label, or "balanced".
    """

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_order(X, y, sample_weight)
        x, y = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) == 1:
            raise DataError(f"y holds only one class, {y[0]}, so there is nothing to learn.")
        weights = as_sample_weights(sample_weight, len(y))
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, y)
        loss = {"type": "softmax", "num_classes": len(self.classes_)}
        return self._fit(x, y, weights, loss, classes=self.classes_)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X, "outputs")
        return np.asarray(self.classes_[self.model_.task.choose(outputs)])

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, "predict_proba")


class NetRegressor(RegressorMixin, NetEstimator):  # type: ignore[misc]
    """A net that predicts one value or several. See `NetEstimator` for the options."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_order(X, y, sample_weight)
        x, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=FLOATS, multi_output=True, y_numeric=True
        )
        loss = {"type": "regression", "num_neurons": y[0].size}
        return self._fit(x, y, as_sample_weights(sample_weight, len(y)), loss)

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X, "predict")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _projected(rows: Any, direction: Any) -> Any:
    """Equal rows get equal results, which BLAS does not promise."""
    return (
        np.einsum("rn,n->r", rows, direction) if isinstance(rows, np.ndarray) else rows @ direction
    )
