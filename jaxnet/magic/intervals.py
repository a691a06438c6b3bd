"""Ranges that hold the true value as often as asked, and are wider where the data is noisier."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from jaxnet.data import Standard
from jaxnet.errors import DefError, check_positive
from jaxnet.magic import proposals
from jaxnet.magic.folds import Fold
from jaxnet.magic.selection import Recipe
from jaxnet.magic.space import Space
from jaxnet.magic.trials import CrossValidation
from jaxnet.model import Ensemble, Model, saving
from jaxnet.model.running import of_checked
from jaxnet.storage import Saved

SHARES = np.linspace(0, 1, 2001)
LEAST_SECONDS = 0.3
BAND_ROWS, MOST_BANDS = 1000, 8
ARRAYS = "lowest", "factors", "centres", "quantiles"


@dataclass(frozen=True, eq=False)
class Intervals:
    """An error is taken as its row's scale, times a number that is alike for like predictions.

    A scale is a sum of three terms: a constant, how far the prediction is above the `lowest`, and
    what some nets learned from the sizes of held-out errors. Arrays have the targets last.

    Attributes:
        spread: Those nets, unless the search was interrupted.
        factors: On each term.
        centres: The middle of each band of predictions. Errors lean one way near a bound.
        quantiles: For each band, of the held-out errors over their scales, at the `SHARES`.
        rows: How many errors a band has.
        worth: How many independent ones they are worth, as groups and periods err together.
    """

    spread: Ensemble | None
    lowest: np.ndarray
    factors: np.ndarray
    centres: np.ndarray
    quantiles: np.ndarray
    rows: int
    worth: float

    @classmethod
    def of(
        cls, validation: CrossValidation, recipe: Recipe, space: Space | None, deadline: float = 0
    ) -> Self | None:
        """For values; else None. Without a `space`, no nets are trained."""
        judge = validation.judge
        if judge.task.loss.task != "regression":
            return None
        predicted = recipe.outputs(judge, validation.subsets[-1]).T
        errors, spread, sizes = judge.y - predicted, None, 0 * predicted
        unit = np.maximum(np.abs(errors).mean(axis=0), 1e-30)
        if space:
            spread, sizes = _learned(validation, np.abs(errors) + unit / 100, space, deadline)
        lowest = predicted.min(axis=0)
        terms = _terms(predicted, lowest, sizes)
        by_target = map(_likeliest, terms.transpose(2, 0, 1), (errors / unit).T, strict=True)
        factors = np.transpose([*by_target]) * unit
        scaled, count = errors / (factors[:, None] * terms).sum(axis=0), len(validation.distinct)
        order = predicted.argsort(axis=0)
        bands = np.array_split(order, np.clip(count // BAND_ROWS, 1, MOST_BANDS))
        centres, quantiles, targets = [], [], np.arange(len(unit))
        for rows in bands:
            own, weights = scaled[rows, targets], judge.weights[rows]
            centres.append(np.median(predicted[rows, targets], axis=0))
            quantiles.append(np.quantile(own, SHARES, 0, weights=weights, method="inverted_cdf"))
        count //= len(bands)
        worth = min(count, _worth(scaled, validation.units))
        return cls(spread, lowest, factors, np.array(centres), np.array(quantiles), count, worth)

    def around(self, model: Model, table: Any, coverage: float) -> np.ndarray:
        """``(rows, targets, 2)``, round the predictions of the `model`."""
        check_positive("coverage", coverage)
        if coverage >= 1:
            raise DefError(f"coverage is a share, such as 0.9, got {coverage!r}.")
        if coverage > (most := (self.rows - 1) / (self.rows + 1)):
            raise DefError(
                f"the model has too few held-out rows for a coverage of {coverage}. Ask for at "
                f"most {np.floor(1e4 * most) / 1e4}, or train on more rows."
            )
        x = model.inputs.check(table)
        predicted = of_checked(model, x, model.block_outputs)
        sizes = of_checked(model, x, self.spread.block_outputs) if self.spread else 0 * predicted
        scales = (self.factors[:, None] * _terms(predicted, self.lowest, sizes)).sum(axis=0)
        # A new row is one more than those that were counted.
        tail = (1 - min(1, coverage * (self.worth + 1) / self.worth)) / 2
        ends = (predicted + scales * self._quantile(p, predicted) for p in (tail, 1 - tail))
        return np.stack([*map(replace(model.task, standard=None).restore, ends)], axis=-1)

    def _quantile(self, share: float, predicted: np.ndarray) -> np.ndarray:
        """For each prediction, between those of the nearest bands."""
        by_band = np.apply_along_axis(partial(np.interp, share, SHARES), 1, self.quantiles)
        return np.transpose([*map(np.interp, predicted.T, self.centres.T, by_band.T, strict=True)])

    def to_saved(self) -> Saved:
        arrays = {name: getattr(self, name) for name in ARRAYS}
        description: dict[str, Any] = {"rows": self.rows, "worth": self.worth}
        if self.spread:
            description["spread"], arrays["spread"] = self.spread.to_saved(with_inputs=False)
        return description, saving.flattened(arrays)

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], arrays: Mapping[str, Any], model: Model) -> Self:
        spread = None
        if "spread" in saved:
            own = saving.under(arrays, "spread")
            spread = Ensemble.from_saved(saved["spread"], own, model.inputs)
        own = {name: arrays[name] for name in ARRAYS}
        return cls(spread, **own, rows=saved["rows"], worth=saved["worth"])


def _terms(predicted: np.ndarray, lowest: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.stack([np.ones_like(predicted), (predicted - lowest).clip(0), sizes])


def _worth(errors: np.ndarray, units: np.ndarray) -> float:
    """So many independent rows would settle the errors' median as well as these `units` do."""
    sides = np.where(errors > np.median(errors, axis=0), 1, -1)
    return float(len(units) ** 2 / max(1, *((np.bincount(units, s) ** 2).sum() for s in sides.T)))


def _likeliest(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The factors on ``(3, rows)`` terms that best give the scale of a Laplace distribution."""
    means = terms.mean(axis=1)
    terms, sizes = terms / (means := np.where(means > 0, means, 1))[:, None], np.abs(errors)

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        scales = factors @ terms
        slopes = (1 - sizes / scales) / scales
        return (sizes / scales + np.log(scales)).mean(), terms @ slopes / len(sizes)

    bounds = [(0.01, None), (0, None), (0, None)]
    return np.asarray(minimize(loss, np.full(3, 1 / 3), jac=True, bounds=bounds).x / means)


def _learned(
    validation: CrossValidation, sizes: np.ndarray, space: Space, deadline: float
) -> tuple[Ensemble | None, np.ndarray]:
    """Nets that predict the `sizes` of the judged rows' errors, and what they say out of fold."""
    examples, held, seed = validation.examples, validation.held, validation.seed
    y = np.zeros_like(examples.data.y)
    y[held] = sizes
    task = replace(examples.task, standard=Standard.of(y, held), floor=None)
    examples = replace(examples, task=task, data=replace(examples.data, y=y))
    folds = [Fold(held[rows], held[~rows]) for rows in validation.subsets[:-1]]
    weights = examples.sample_weight
    judge = replace(validation.judge, task=task, y=y, weights=weights, emphasis=weights)
    own = CrossValidation(examples, folds, judge, validation.rigs, seed)
    own.stop = validation.stop
    judged = replace(examples, data=examples.data.only(held))
    one = proposals.for_errors(space, judged, np.random.default_rng(seed))
    trial = own.run(0, one, max(deadline, time.perf_counter() + LEAST_SECONDS))
    if not trial.scores:
        return None, 0 * sizes
    y = np.broadcast_to(sizes.mean(axis=0), y.shape).copy()
    y[own.held] = trial.logits.T
    return Ensemble(own.rigs[one.kind].host.models(one, examples, trial.params)), y[held]
