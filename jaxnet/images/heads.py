"""A linear head on fixed features, with the strength of its penalty found by cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.optimize
import threadpoolctl

from jaxnet.backend import exact, float_type
from jaxnet.data import Dataset, Scores, Task
from jaxnet.data.splits import copies
from jaxnet.layers import Loss

FOLDS = 5
ENOUGH_ROWS = 2000
"""Once so many rows are held out, the other folds are not run."""
STRENGTHS = 4.0 ** np.arange(8, -3, -1)
MOST_STEPS = 200

_BLAS = threadpoolctl.ThreadpoolController()


class Choice(NamedTuple):
    """The penalty's best `strength`, and its `scores` on the rows that were `held` out."""

    strength: float
    scores: Scores
    held: int


@dataclass(frozen=True)
class Head:
    """Minimizes the sum of the losses, plus ``strength / 2`` times that of the squared weights.

    The weights are those for standardized features, which `data` holds.
    """

    task: Task
    data: Dataset
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, task: Task, data: Dataset) -> Head:
        """A feature that hardly varies is not blown up to the size of the others."""
        mean, variance = data.x.mean(axis=0), data.x.var(axis=0)
        std = np.sqrt(variance + (variance.mean() / 100 or 1))
        return cls(task, replace(data, x=(data.x - mean) / std), mean, std)

    def choose(self, seed: int) -> Choice:
        """Weakens the penalty until the held-out loss has clearly begun to rise."""
        folds, rows = self._folds(seed), self.data.rows
        used = np.arange(folds.max() + 1)[: 1 + FOLDS * ENOUGH_ROWS // len(rows)]
        held = np.concatenate([rows[folds == k] for k in used])
        solutions: list[Any] = [None] * len(used)
        tried: list[Choice] = []
        for strength in STRENGTHS:
            solutions = [self._solve(rows[folds != k], strength, solutions[k]) for k in used]
            logits = [self._logits(solutions[k], rows[folds == k]) for k in used]
            tried.append(Choice(strength, self._scores(np.concatenate(logits), held), len(held)))
            best = min(tried, key=lambda choice: choice.scores["loss"])
            if tried[-1].scores["loss"] > 1.02 * best.scores["loss"]:
                break
        return best

    def fit(self, rows: np.ndarray, strength: float) -> tuple[dict[str, np.ndarray], Scores]:
        """An fc layer's params for the features as they were given, and its scores on `rows`."""
        solution = self._solve(rows, strength, None)
        w = solution[1:] / self.std[:, None]
        scores = self._scores(self._logits(solution, rows), rows)
        return {"w": w, "b": solution[0] - self.mean @ w}, scores

    def _folds(self, seed: int) -> np.ndarray:
        """Each row's. Classes are shared out evenly, and copies of a picture stay together."""
        groups, strata = copies(self.data), self.task.strata(self.data.y)
        first = self.data.rows[np.unique(groups, return_index=True)[1]]
        keys = np.random.default_rng(seed).random(len(first))
        order = np.argsort(keys if strata is None else keys + strata[first])
        if len(first) < 2:
            return np.arange(len(groups)) % FOLDS
        return np.asarray(np.argsort(order)[groups] % FOLDS)

    def _solve(self, rows: np.ndarray, strength: float, start: np.ndarray | None) -> np.ndarray:
        """The biases in row 0, and then the weights."""
        data, dtype = self.data, float_type()
        shape = 1 + data.x.shape[1], self.task.loss.size
        weights = np.where(np.isin(np.arange(len(data.x)), rows), data.weights, 0).astype(dtype)
        arrays = jax.device_put(
            (data.x, self.task.cast(data.y), weights, np.array(strength, dtype))
        )

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, grads = _objective(flat.reshape(shape).astype(dtype), self.task.loss, *arrays)
            return float(value), np.asarray(grads, float).ravel()

        first = np.zeros(shape) if start is None else start
        limits = {"maxiter": MOST_STEPS, "ftol": 1e-6}
        with _BLAS.limit(limits=1):  # Its idle threads would spin on the cores that XLA needs.
            found = scipy.optimize.minimize(
                objective, first.ravel(), jac=True, method="L-BFGS-B", options=limits
            )
        return np.asarray(found.x.reshape(shape))

    def _logits(self, solution: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.data.x[rows] @ solution[1:].astype(self.data.x.dtype) + solution[0])

    def _scores(self, logits: np.ndarray, rows: np.ndarray) -> Scores:
        blocks = [(slice(None), self.task.restore(logits))]
        return self.task.scores(blocks, self.data.y[rows], self.data.weights[rows])


def _penalized(solution: Any, loss: Loss, x: Any, y: Any, weights: Any, strength: Any) -> Any:
    with exact():
        losses = loss.losses(x @ solution[1:] + solution[0], y)
        return (weights @ losses + strength / 2 * (solution[1:] ** 2).sum()) / weights.sum()


_objective = jax.jit(jax.value_and_grad(_penalized), static_argnums=1)
