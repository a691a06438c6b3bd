"""The estimator that users call: a table in, an ensemble out."""

import dataclasses
import math
import re
import sys
import time as clock
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from tqdm import tqdm

from jaxnet import storage
from jaxnet.errors import DefError, check_choice, check_int, check_positive, check_seed, warn
from jaxnet.magic import folds as folding
from jaxnet.magic import selection
from jaxnet.magic.fitted import Fitted
from jaxnet.magic.host import Host
from jaxnet.magic.intervals import Intervals
from jaxnet.magic.judge import OfClasses, OfValues, judge_of
from jaxnet.magic.rig import Rig
from jaxnet.magic.screen import screened
from jaxnet.magic.search import Search
from jaxnet.magic.space import Space
from jaxnet.magic.trials import CrossValidation, Trial
from jaxnet.model import Ensemble, saving
from jaxnet.model.scores import beside_guess, number
from jaxnet.tables.examples import Examples
from jaxnet.tables.target import MOST_WHOLE_CLASSES
from jaxnet.train.progress import is_wanted

DEFAULT_SECONDS = 60
UNDERTRAINED = 0.25
CLOSING = 0.5
"""The seconds that it takes to put the ensemble together."""

SAVED_OPTIONS = ("task", "time_limit", "seed", "metric", "candidates", "epochs", "ensemble_size")
SAVED_RESULTS = ("split_", "estimate_", "best_defs_")


@dataclasses.dataclass(eq=False, repr=False)
class MagicNet(Fitted, BaseEstimator):  # type: ignore[misc]
    """Tries many nets on a table, cross-validates them, and averages the best.

    Args:
        task: "classification", "regression", or "auto" to tell from the target.
        time_limit: Seconds for all of `fit`: 60, unless `candidates` is given. With an `encoder`,
            they start once the table is encoded.
        seed: Fixes the folds and the candidates. Without a time limit, it fixes the model.
        progress: Whether to show the search. By default, in a terminal or a notebook.
        metric: "loss", "accuracy", "balanced_accuracy", "f1", "roc_auc" or "average_precision" for
            classes; "rmse", "mae" or "r2" for values. The default is the first, and for several
            values "r2".
        positive: The one of two classes that is of interest. By default a yes, or else the rarer.
        candidates: The most nets to try.
        folds: How many, or any scikit-learn splitter. By default 5, or fewer on large tables.
        epochs: How long each net trains. By default it varies.
        ensemble_size: How many picks make the ensemble. A candidate may be picked again.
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
            About 19 of 20 tests on so many "rows" lie within the "error" of that score.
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
    ensemble_size: int = 24
    space: Mapping[str, Any] | None = None
    kinds: Mapping[Any, str] | None = None
    encoder: Any = None
    class_weight: Any = None
    positive: Any = None
    callback: Callable[[dict[str, Any]], bool | None] | None = None

    kind = "magicnet"

    def fit(
        self, table: Any, y: Any, *, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """Searches. Each argument after `table` is a column's name, or a value for each row.

        Args:
            table: Anything that `jaxnet.tables.read` takes.
            y: What to predict. For several targets, a list of names or a table of them.
            groups: Rows that share a value are held out together.
            time: Each fold is judged on later rows than it trained on.
            sample_weight: How much each row counts.
        """
        budget = _budget(self.time_limit, self.candidates)
        check_seed(self.seed)
        check_int("ensemble_size", self.ensemble_size, high=1000)
        if self.folds is not None and not hasattr(self.folds, "get_n_splits"):
            check_int("folds", self.folds, 2, 1000)
        options = {name: getattr(self, name) for name in ("kinds", "class_weight", "positive")}
        extras = {"groups": groups, "time": time, "sample_weight": sample_weight}
        examples = Examples.of(
            table, y, task=self._task(), encoder=self.encoder, **options, **extras
        )
        if self.encoder is not None:  # Fetching and embedding could use up all of the time.
            budget = _budget(self.time_limit, self.candidates)
        task, data = examples.task, examples.data
        if self.task == "auto" and _are_quantities(task.classes or ()):
            raise DefError(
                f"the options are for classes, but the target has {task.loss.size:,} different "
                "numbers with fractions. If they are classes, pass task='classification'."
            )
        judge = judge_of(task, self.metric, data.y, examples.sample_weight, data.weights)
        folds, self.split_ = folding.split(examples, self.folds, self.seed)
        examples = screened(examples, folds)
        epochs = {} if self.epochs is None else {"epochs": self.epochs}
        space = Space.of({**(self.space or {}), **epochs}, examples)
        if is_wanted(self.progress):
            job = f"{len(task.classes)} classes" if task.classes else judge.what.capitalize()
            plan = f"{job} on {data.count:,} rows: {self.split_}."
            print(examples.encoding.summary(), plan, sep="\n", file=sys.stderr)
        self.__dict__.pop("model_", None)
        self._aim = {}
        rigs = {kind: Rig(Host(examples, space, kind, judge.metric)) for kind in space.kind}
        validation = CrossValidation(examples, folds, judge, rigs, self.seed)
        self._search = Search(validation, space, self.ensemble_size)
        return self._run(*budget)

    def _task(self) -> str:
        """The `task`, or else any that the other options imply."""
        if self.metric is not None:
            check_choice("metric", self.metric, OfClasses.metrics + OfValues.metrics)
        if self.task != "auto":
            return self.task
        if self.metric in OfValues.metrics:
            return "regression"
        says_classes = self.class_weight is not None or self.positive is not None
        return "classification" if says_classes or self.metric not in (None, "loss") else "auto"

    def search_more(self, time_limit: float | None = None, candidates: int | None = None) -> Self:
        """Goes on from where `fit` stopped, and chooses the ensemble afresh."""
        if not hasattr(self, "_search"):
            raise DefError("only a MagicNet fitted in this process can go on: files hold no rows.")
        return self._run(*_budget(time_limit, candidates))

    def _run(self, count: float, deadline: float) -> Self:
        search, deadline = self._search, deadline - CLOSING
        layout, hidden = "{desc} {bar} {elapsed}<{remaining}", not is_wanted(self.progress)
        try:
            with tqdm(desc="compiling", total=1, bar_format=layout, disable=hidden) as bar:
                self._follow(bar, count, deadline)
                bar.set_description_str("training on all rows")
                self._finish(deadline)
                bar.update(1 - bar.n)
            return self
        except KeyboardInterrupt as interrupt:
            if search.usable:
                vars(interrupt).update(model=self._finish(None))
                interrupt.add_note("The MagicNet holds the best ensemble so far, and can predict.")
            raise

    def _follow(self, bar: Any, count: float, deadline: float) -> None:
        """Runs the search, and tells the `bar` and the callback how it goes."""
        search, start = self._search, clock.perf_counter()
        judge, before = search.validation.judge, len(search.trials)
        with closing(search.run(count, deadline)) as trials:
            for trial in trials:
                used = (clock.perf_counter() - start) / max(1e-9, deadline - start)
                tried = len(search.trials)
                for best in selection.ranked(search.usable, judge, -1)[:1]:
                    score = number(best.scores[-1], digits=4)
                    bar.desc = f"{tried} nets, best {judge.metric} {score}"
                bar.update(min(1, max(used, (tried - before) / count)) - bar.n)
                if trial and self.callback and self.callback(_row(trial)) is True:
                    return

    def _finish(self, deadline: float | None) -> Self:
        search, validation = self._search, self._search.validation
        if not search.usable:
            raise DefError("every candidate diverged. Search lower learning rates.")
        judge, recipe = validation.judge, search.recipe()
        outputs, chosen, self._intervals = search.polish(recipe, deadline)
        task = dataclasses.replace(judge.task, priorities=recipe.priorities)
        once = validation.distinct
        task = task.with_held_out(outputs.T[once], judge.y[once], judge.weights[once])
        self.model_ = search.model(recipe, self._aimed(task))
        ranked = selection.ranked(search.trials, judge, -1)
        self.leaderboard_ = pd.DataFrame(
            [_row(trial) | {"share": recipe.members[trial] / search.size} for trial in ranked]
        )
        best = ranked[0].candidate
        self.best_defs_ = validation.rigs[best.kind].host.net_of(best).defs
        estimate = selection.estimate(
            judge, outputs, chosen, validation.units, ranked[0].scores[-1]
        )
        self.estimate_ = estimate | {"rows": math.ceil(len(once) / 3)}
        self._warn_if_weak(recipe, outputs, chosen)
        return self

    def _warn_if_weak(self, recipe: selection.Recipe, outputs: Any, chosen: Any) -> None:
        done = max(trial.epochs / trial.candidate.epochs for trial in recipe.members)
        if done < UNDERTRAINED:
            warn(
                f"The time limit let no net in the model finish over {done:.0%} of its training. "
                "For a better one, raise time_limit or --time-limit, or call search_more."
            )
        # Class weights ask for a model that is good by those weights.
        judge = self._search.validation.judge
        weighted = dataclasses.replace(judge, weights=judge.emphasis)
        if all(
            j.badness(j.score(outputs, chosen)) >= j.badness(j.baseline())
            for j in (judge, weighted)
        ):
            score, guess = beside_guess(self.estimate_["score"], self.estimate_["baseline"])
            warn(
                f"The model is no better than a constant guess: its {judge.metric} is {score}, "
                f"against {guess}."
            )

    def save(self, path: storage.FilePath) -> None:
        """Writes the model and the search's results to one file, for `jaxnet.load`."""
        saving.write(path, self.kind, self.to_saved())

    def to_saved(self) -> storage.Saved:
        description, arrays = self._model.to_saved()
        plain = {k: np.asarray(getattr(self, k)).item() for k in SAVED_OPTIONS}
        board = self.leaderboard_.astype(object).replace({np.nan: None}).to_dict("list")
        results = {name: getattr(self, name) for name in SAVED_RESULTS}
        search: dict[str, Any] = {"options": plain, "results": results, "leaderboard": board}
        if self._intervals:
            search["intervals"], own = self._intervals.to_saved()
            arrays = arrays | saving.flattened(own, "intervals")
        return description | search, arrays

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        magic = cls(**description["options"])
        magic.__dict__.update({name: description["results"][name] for name in SAVED_RESULTS})
        magic.model_ = Ensemble.from_saved(description, arrays)
        magic.leaderboard_ = pd.DataFrame(description["leaderboard"])
        if "intervals" in description:
            own = saving.under(arrays, "intervals")
            magic._intervals = Intervals.from_saved(description["intervals"], own, magic.model_)
        return magic

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        task = self.model_.task.loss.task if "model_" in vars(self) else self.task
        if task in ("classification", "multilabel"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags


def _are_quantities(classes: tuple[Any, ...]) -> bool:
    fractions = [label for label in classes if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", str(label))]
    return len(fractions) > MOST_WHOLE_CLASSES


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
