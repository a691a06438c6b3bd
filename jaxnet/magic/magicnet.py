"""The estimator that users call: a table in, an ensemble out."""

import dataclasses
import math
import sys
import time as clock
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, RegressorTags
from tqdm import tqdm

from jaxnet import storage
from jaxnet.data import Scores
from jaxnet.errors import DefError, check_choice, check_int, check_positive, check_seed, warn
from jaxnet.magic import folds as folding
from jaxnet.magic import selection
from jaxnet.magic.host import Host
from jaxnet.magic.judge import CLASS_METRICS, VALUE_METRICS
from jaxnet.magic.screen import screened
from jaxnet.magic.search import Search
from jaxnet.magic.space import Space
from jaxnet.magic.trials import CrossValidation, Trial
from jaxnet.model import Ensemble, saving
from jaxnet.net.summary import Table
from jaxnet.tables import Encoding
from jaxnet.tables.examples import Examples
from jaxnet.train.progress import is_wanted

DEFAULT_SECONDS = 60
UNDERTRAINED = 0.25
SAVED_OPTIONS = ("task", "time_limit", "seed", "metric", "candidates", "epochs", "ensemble_size")
SAVED_RESULTS = ("split_", "estimate_", "best_defs_")


@dataclasses.dataclass(eq=False, repr=False)
class MagicNet(BaseEstimator):  # type: ignore[misc]
    """Tries many nets on a table, cross-validates them, and averages the best.

    Args:
        task: "classification", "regression", or "auto" to tell from the target.
        time_limit: Seconds for all of `fit`: 60, unless `candidates` is given. With an `encoder`,
            they start once the table is encoded.
        seed: Fixes the folds and the candidates. Without a time limit, it fixes the model.
        progress: Whether to show the search. By default, in a terminal or a notebook.
        metric: "loss", "accuracy", "balanced_accuracy", "f1" or "roc_auc" for classes; "rmse",
            "mae" or "r2" for values. The default is the first.
        candidates: The most nets to try.
        folds: How many, or any scikit-learn splitter. By default 5, or on large tables 1.
        epochs: How long each net trains. By default it varies.
        ensemble_size: The most candidates in the ensemble. Each brings a net from every fold.
        space: Ranges to search, by the names in `jaxnet.magic.space.Space`.
        kinds: What some columns are, by name: "number", "category", "text", "ignored" and so on.
        encoder: A published net whose embeddings join each text's n-grams: a name or a folder
            for `jaxnet.pretrained.load`, or what that gave.
        class_weight: A weight for each label, or "balanced".
        callback: Gets each finished candidate's leaderboard row. Returning True ends the search.

    Attributes:
        model_: The `Ensemble` that predicts.
        leaderboard_: A DataFrame of the candidates, best first.
        estimate_: The "metric", the "score" to expect on new rows, and a constant's "baseline".
        split_: How the rows were split.
        best_defs_: The best candidate's defs, for the inputs that ``model_.check_inputs`` gives.
    """

    task: str = "auto"
    time_limit: float | None = None
    seed: int = 0
    progress: bool | None = None
    _: dataclasses.KW_ONLY
    metric: str | None = None
    candidates: int | None = None
    folds: Any = None
    epochs: int | None = None
    ensemble_size: int = 16
    space: Mapping[str, Any] | None = None
    kinds: Mapping[Any, str] | None = None
    encoder: Any = None
    class_weight: Any = None
    callback: Callable[[dict[str, Any]], bool | None] | None = None

    kind = "magicnet"

    def fit(
        self, table: Any, y: Any, *, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """Searches. Each argument after `table` is a column's name, or a value for each row.

        Args:
            table: Anything that `jaxnet.tables.read` takes.
            y: What to predict.
            groups: Rows that share a value are held out together.
            time: Each fold is judged on later rows than it trained on.
            sample_weight: How much each row counts.
        """
        budget = _budget(self.time_limit, self.candidates)
        check_seed(self.seed)
        check_int("ensemble_size", self.ensemble_size, high=1000)
        if self.folds is not None and not hasattr(self.folds, "get_n_splits"):
            check_int("folds", self.folds, 2, 1000)
        task = self.task
        if self.metric is not None:
            check_choice("metric", self.metric, CLASS_METRICS + VALUE_METRICS)
            by_metric = "classification" if self.metric in CLASS_METRICS else "regression"
            task = by_metric if task == "auto" and self.metric != "loss" else task
        task = "classification" if task == "auto" and self.class_weight is not None else task
        options = {"task": task, "kinds": self.kinds, "class_weight": self.class_weight}
        extras = {"groups": groups, "time": time, "sample_weight": sample_weight}
        examples = Examples.of(table, y, encoder=self.encoder, **options, **extras)
        if self.encoder is not None:  # Fetching and embedding could use up all of the time.
            budget = _budget(self.time_limit, self.candidates)
        classes, rows = examples.task.classes, examples.data.count
        what, metrics = ("classes", CLASS_METRICS) if classes else ("values", VALUE_METRICS)
        check_choice(f"metric for {what}", self.metric or metrics[0], metrics)
        folds, self.split_ = folding.split(examples, self.folds, self.seed)
        examples = screened(examples, folds)
        epochs = {} if self.epochs is None else {"epochs": self.epochs}
        space = Space.of({**(self.space or {}), **epochs}, rows, examples.encoding)
        if is_wanted(self.progress):
            job = f"{len(classes)} classes" if classes else "Regression"
            plan = f"{job} on {rows:,} rows: {self.split_}."
            print(examples.encoding.summary(), plan, sep="\n", file=sys.stderr)
        self.__dict__.pop("model_", None)
        validation = CrossValidation(
            Host(examples, space), folds, self.metric or metrics[0], self.seed
        )
        self._search = Search(validation, space)
        return self._run(*budget)

    def search_more(self, time_limit: float | None = None, candidates: int | None = None) -> Self:
        """Goes on from where `fit` stopped, and chooses the ensemble afresh."""
        if not hasattr(self, "_search"):
            raise DefError("only a MagicNet fitted in this process can go on: files hold no rows.")
        return self._run(*_budget(time_limit, candidates))

    def _run(self, count: float, deadline: float) -> Self:
        search, start = self._search, clock.perf_counter()
        judge, before = search.validation.judge, len(search.trials)
        # Choosing the ensemble takes time too.
        deadline -= 0.25 + 2e-6 * len(judge.y) * (2 + search.validation.host.net.out_shape[0])
        layout, hidden = "{desc} {bar} {elapsed}<{remaining}", not is_wanted(self.progress)
        try:
            with (
                tqdm(desc="compiling", total=1, bar_format=layout, disable=hidden) as bar,
                closing(search.run(count, deadline)) as trials,
            ):
                for trial in trials:
                    used = (clock.perf_counter() - start) / max(1e-9, deadline - start)
                    for best in selection.shortlist(search.trials, judge, -1)[:1]:
                        bar.desc = (
                            f"{len(search.trials)} nets, best {judge.metric} {best.scores[-1]:.4g}"
                        )
                    bar.update(min(1, max(used, (len(search.trials) - before) / count)) - bar.n)
                    if trial and self.callback and self.callback(_row(trial)) is True:
                        break
        except KeyboardInterrupt as interrupt:
            if any(trial.scores for trial in search.trials):
                vars(interrupt).update(model=self._finish())
                interrupt.add_note("The MagicNet holds the best ensemble so far, and can predict.")
            raise
        return self._finish()

    def _finish(self) -> Self:
        search, validation = self._search, self._search.validation
        if not any(trial.scores for trial in search.trials):
            raise DefError("every candidate diverged. Search lower learning rates.")
        judge, recipe = validation.judge, search.recipe(self.ensemble_size)
        shares = {trial.index: count / self.ensemble_size for trial, count in recipe.members}
        ranked = selection.ranked(search.trials, judge, -1)
        self.model_ = search.model(recipe)
        self.leaderboard_ = pd.DataFrame(
            [_row(t) | {"share": shares.get(t.index, 0.0)} for t in ranked]
        )
        self.best_defs_ = validation.host.net_of(ranked[0].candidate).defs
        unseen = selection.unseen(search.trials, judge, validation.subsets, self.ensemble_size)
        score, baseline = judge.score(*unseen), judge.baseline()
        self.estimate_: Scores = {"metric": judge.metric, "score": score, "baseline": baseline}
        done = max(trial.epochs / trial.candidate.epochs for trial, _ in recipe.members)
        if done < UNDERTRAINED:
            warn(
                f"The time limit let no net in the model finish over {done:.0%} of its training. "
                "For a better one, raise time_limit or --time-limit, or call search_more."
            )
        # Class weights ask for a model that is good by those weights.
        weighted = dataclasses.replace(judge, weights=judge.emphasis)
        if (
            min(j.badness(j.score(*unseen)) - j.badness(j.baseline()) for j in (judge, weighted))
            >= 0
        ):
            warn(
                f"The model is no better than a constant guess: its {judge.metric} is {score:.4g}, "
                f"against {baseline:.4g}."
            )
        return self

    @property
    def _model(self) -> Ensemble:
        if "model_" not in vars(self):
            raise NotFittedError("this MagicNet has no model yet. Call fit first.")
        return self.model_

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`."""
        if not self._model.classes:
            raise AttributeError("a regression has no classes_.")
        return np.array(self._model.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training table's columns, less the target's."""
        inputs = cast(Encoding, self._model.inputs)
        return np.array([name for name in inputs.names if name != inputs.target], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    @property
    def threshold_(self) -> float:
        """The probability above which the second of two classes is chosen."""
        if len(self.classes_) != 2:
            raise AttributeError("only two classes have a threshold_.")
        first, second = self._model.task.priorities or (1, 1)
        return first / (first + second)

    def predict(self, table: Any) -> np.ndarray:
        """Each row's label or value."""
        return np.asarray(self._model.predict(table))

    def predict_proba(self, table: Any) -> np.ndarray:
        """``(rows, classes)``: each class's probability."""
        return np.asarray(self._model.predict_proba(table))

    def evaluate(self, table: Any, y: Any = None, sample_weight: Any = None) -> Scores:
        """The usual scores. `y` defaults to the column that was the target in `fit`."""
        return self._model.evaluate(table, y, sample_weight)

    def score(self, table: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy or R², as scikit-learn expects."""
        scores = self.evaluate(table, y, sample_weight)
        return float(scores["accuracy" if self._model.classes else "r2"])

    def importance(self, table: Any, y: Any = None) -> pd.Series:
        """How much the loss on these rows grows when each column is shuffled."""
        return self._model.importance(table, y, seed=self.seed)

    def verdict(self) -> str:
        """The search and its estimate, in words."""
        (metric, score, baseline), board = self.estimate_.values(), self.leaderboard_
        return (
            f"{(board['share'] > 0).sum()} of {len(board)} candidates chosen, on {self.split_}.\n"
            f"Expected {metric} on new rows: {score:.4g}. A constant guess gets {baseline:.4g}."
        )

    def summary(self) -> Table:
        """What was understood of each column, and the `verdict`."""
        return self._model.summary().followed_by(*self.verdict().splitlines())

    def save(self, path: storage.FilePath) -> None:
        """Writes the model and the search's results to one file, for `jaxnet.load`."""
        saving.write(path, self.kind, self.to_saved())

    def to_saved(self) -> storage.Saved:
        description, arrays = self._model.to_saved()
        plain = {k: np.asarray(getattr(self, k)).item() for k in SAVED_OPTIONS}
        board = self.leaderboard_.astype(object).replace({np.nan: None}).to_dict("list")
        results = {name: getattr(self, name) for name in SAVED_RESULTS}
        search = {"options": plain, "results": results, "leaderboard": board}
        return description | search, arrays

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        magic = cls(**description["options"])
        magic.__dict__.update({name: description["results"][name] for name in SAVED_RESULTS})
        magic.model_ = Ensemble.from_saved(description, arrays)
        magic.leaderboard_ = pd.DataFrame(description["leaderboard"])
        return magic

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        task = self.model_.task.loss.task if "model_" in vars(self) else self.task
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags


def _budget(seconds: float | None, candidates: int | None) -> tuple[float, float]:
    """How many candidates to try, and by when."""
    if candidates is not None:
        check_int("candidates", candidates)
    if seconds is not None:
        check_positive("time_limit", seconds)
    seconds = seconds or (math.inf if candidates else DEFAULT_SECONDS)
    return candidates or math.inf, clock.perf_counter() + seconds


def _row(trial: Trial) -> dict[str, Any]:
    return {
        "candidate": trial.index,
        "score": trial.scores[-1] if trial.scores else math.nan,
        **vars(trial.candidate),
        "epochs": round(trial.epochs, 1),
        "seconds": round(trial.seconds, 2),
        "diverged": not trial.scores,
    }
