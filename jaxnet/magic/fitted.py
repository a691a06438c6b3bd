"""What a MagicNet does once it has a model."""

from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from jaxnet.data import Choices, Scores, Task
from jaxnet.errors import DataError, DefError, warn
from jaxnet.magic.intervals import Intervals
from jaxnet.model import Ensemble
from jaxnet.model.scores import beside_guess, number, rules
from jaxnet.net.summary import Table
from jaxnet.tables import Encoding


class Fitted:
    """The methods of `MagicNet` that use its results."""

    seed: int
    model_: Ensemble
    leaderboard_: pd.DataFrame
    estimate_: Scores
    split_: str
    _intervals: Intervals | None = None
    _aim: dict[str, Any]
    """How the user asked for the threshold to be set. A longer search does so again."""

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _model(self) -> Ensemble:
        if "model_" not in vars(self):
            raise NotFittedError("this MagicNet has no model yet. Call fit first.")
        return self.model_

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`."""
        if not self._model.classes:
            raise AttributeError("only a single target of classes has classes_.")
        return np.array(self._model.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training table's columns, less the target's."""
        inputs = cast(Encoding, self._model.inputs)
        return np.array([name for name in inputs.names if name not in inputs.targets], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    @property
    def threshold_(self) -> Any:
        """The probability above which the second of two classes is chosen. It can be set.

        Several labels have one each, as a tuple.
        """
        if (threshold := self._model.task.threshold) is None:
            raise AttributeError("only two classes, or labels, have a threshold_.")
        return threshold

    @threshold_.setter
    def threshold_(self, threshold: Any) -> None:
        self._decide(threshold=threshold)

    def choose_threshold(
        self, threshold: Any = None, *, recall: Any = None, precision: Any = None, cost: Any = None
    ) -> Self:
        """Sets `threshold_` as told, or from the out-of-fold predictions for one of these aims.

        Args:
            threshold: The probability of the positive class above which to choose it.
            recall: The share of the positive class to find.
            precision: The share of the rows that are called positive that should be.
            cost: A pair: what a false alarm costs, and what a miss does.
        """
        if threshold is not None:  # `threshold_` may be about the other class.
            threshold = self._model.with_threshold(threshold).task.threshold
        self._decide(threshold=threshold, recall=recall, precision=precision, cost=cost)
        return self

    def _decide(self, **aim: Any) -> None:
        self.model_ = self._model.with_task(self._model.task.with_threshold(**aim))
        self._aim = aim

    def _aimed(self, task: Task) -> Task:
        """A new model's `task`, with the threshold that the user asked for."""
        try:
            return task.with_threshold(**self._aim) if self._aim else task
        except DataError as error:
            warn(f"The threshold stays as it was: {error}")
            return task.with_threshold(self.threshold_)

    def predict(self, table: Any) -> np.ndarray:
        """Each row's label or value."""
        return np.asarray(self._model.predict(table))

    def predict_proba(self, table: Any) -> np.ndarray:
        """``(rows, classes)``: each class's probability."""
        return np.asarray(self._model.predict_proba(table))

    def predict_interval(self, table: Any, coverage: float = 0.9) -> np.ndarray:
        """``(rows, 2)``: the ends of ranges that hold the true value in that share of rows.

        For several targets it is ``(rows, targets, 2)``.
        """
        if self._model.task.loss.task != "regression":
            raise DefError("intervals are for values. For classes, use predict_proba.")
        if not self._intervals:
            raise DefError("this model was saved by a version without intervals. Train it again.")
        ends = self._intervals.around(self._model, table, coverage)
        return ends[:, 0] if ends.shape[1] == 1 else ends

    def explain(self, table: Any, *, output: Any = None) -> pd.DataFrame:
        """What each column adds to each row's prediction. See `Model.explain`."""
        return self._model.explain(table, output=output)

    def evaluate(self, table: Any, y: Any = None, sample_weight: Any = None) -> Scores:
        """The usual scores. `y` defaults to the column that was the target in `fit`."""
        return self._model.evaluate(table, y, sample_weight)

    def score(self, table: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy or R², as scikit-learn expects."""
        scores = self.evaluate(table, y, sample_weight)
        return float(scores["r2" if "r2" in scores else "accuracy"])

    def importance(self, table: Any, y: Any = None) -> pd.Series:
        """How much the loss on these rows grows when each column is shuffled."""
        return self._model.importance(table, y, seed=self.seed)

    def verdict(self) -> str:
        """The search and its estimate, in words."""
        estimate, shares, task = self.estimate_, self.leaderboard_["share"], self._model.task
        score, guess = beside_guess(estimate["score"], estimate["baseline"])
        lines = [
            f"{(shares > 0).sum()} of {len(shares)} candidates chosen, on {self.split_}.",
            f"Expected {estimate['metric']} on new rows: {score}. A constant guess gets {guess}.",
        ]
        if "error" in estimate:  # Files of format 1 have none.
            error = number(estimate["error"], digits=2)
            lines.append(f"A test on {estimate['rows']:,} rows may differ by {error}.")
        if isinstance(task, Choices) and task.held_out:
            expected = task.expected()
            for output, rule in rules(task).items():
                recall, precision = expected[output]
                lines.append(
                    f"{rule} So it should find {recall:.0%} of them, and be right {precision:.0%} "
                    "of the time."
                )
        return "\n".join(lines)

    def summary(self) -> Table:
        """What was understood of each column, and the `verdict`."""
        return self._model.summary().followed_by(*self.verdict().splitlines())
