"""Training from a backbone: a head on its frozen features, and then perhaps all of it."""

import math
import sys
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxnet import train
from jaxnet.backend import on_padded, slices
from jaxnet.data import Dataset, Images, Scores, Task
from jaxnet.data.augment import Augment
from jaxnet.data.splits import hold_out
from jaxnet.errors import DataError, DefError, check_seed
from jaxnet.images.backbones import EPOCH_COST
from jaxnet.images.loading import resized
from jaxnet.layers import Attention, BatchNorm
from jaxnet.model import Model
from jaxnet.train.progress import is_wanted

EPOCHS, BATCH_SIZE, HELD_SHARE = 5, 16, 0.15
ENDLESS = 10**6
"""A patience that stops no run, but makes it return its best epoch."""
COMPILING = 30
"""The seconds that fine-tuning is taken to need before its first step."""
GOOD_ENOUGH = 0.98
"""From this accuracy or R2 on, too few mistakes are left to show that fine-tuning helps."""
BLOCK, GRAIN = 128, 16


@dataclass(frozen=True)
class Transfer:
    """The options of `images.fit` that count for a frozen backbone too."""

    validation: Any = None
    class_weight: Any = None
    sample_weight: Any = None
    seed: int = 0
    progress: bool | None = None
    started: float = field(default_factory=time.perf_counter)

    def say(self, message: str) -> None:
        if self.progress is not False:
            print(message, file=sys.stderr)

    def run(self, new: Model, images: Images, limit: float | None, tuning: dict[str, Any]) -> Model:
        """Trains `new`, whose head is random. `tuning` holds options for `fit`."""
        from jaxnet.images.heads import Head  # Commands that only predict never wait for SciPy.

        check_seed(self.seed)
        data, held = self._rows(new, images)
        task, before = new.task.fitted(data.y, data.rows, standardize=True), time.perf_counter()
        head = Head.of(task, replace(data, x=self._features(new, data.x)))
        epoch_seconds = EPOCH_COST * (time.perf_counter() - before)
        strength, scores, count = head.choose(self.seed)
        self.say(f"A head on its features, cross-validated on {count:,}: {_words(scores)}.")
        params, own = head.fit(data.rows, strength)
        model = _with_head(new, task, params)
        on_held = model.evaluate(held) if held else None
        model.history = _figures(own, "") | _figures(on_held or scores, "val_")

        left = math.inf if limit is None else self.started + limit - time.perf_counter()
        if "epochs" not in tuning:
            epochs = int(min(EPOCHS, (left - COMPILING) / epoch_seconds))
            has_room = scores["r2" if "r2" in scores else "accuracy"] < GOOD_ENOUGH
            tuning = tuning | {"epochs": epochs if limit and has_room and epochs > 1 else 0}
        if not tuning["epochs"]:
            return model
        start = model
        if held is None:
            rest, part = hold_out(head.data, task.strata(data.y), self._share, self.seed)
            data, held = data.only(rest.rows), Dataset.joined([data.only(part.rows)])
            start = _with_head(new, task, head.fit(data.rows, strength)[0])
        frozen = on_held or start.evaluate(held)
        try:
            tuned = self._tuned(start, data, held, left, tuning)
        except KeyboardInterrupt as interrupt:
            vars(interrupt).update(model=model, history=model.history)
            raise
        after = tuned.evaluate(held)
        is_better = after["loss"] < frozen["loss"]
        self.say(
            f"On {held.count:,} held out, fine-tuned: {_words(after)}; frozen: {_words(frozen)}. "
            f"Keeping the {'fine-tuned' if is_better else 'frozen'} net."
        )
        return tuned if is_better else model

    @property
    def _share(self) -> float:
        return float(self.validation or HELD_SHARE)

    def _rows(self, model: Model, images: Images) -> tuple[Dataset, Dataset | None]:
        """Those to train on, and the user's own for validation."""

        def rows(images: Images, weights: Any = None) -> Dataset:
            return model.examples(resized(images, model), images.y, weights)

        data, given, held = rows(images, self.sample_weight).weighted(None), self.validation, None
        if data.count < 2:
            raise DataError("one picture is too few to learn from.")
        if isinstance(given, Images):
            held = rows(given)
        elif isinstance(given, tuple | list) and len(given) in (2, 3):
            held = rows(Images(np.asarray(given[0]), np.asarray(given[1])), *given[2:])
        elif given and not (isinstance(given, float | np.floating) and 0 < given < 1):
            raise DefError(f"validation must be a fraction, Images or (x, y), got {given!r:.40}.")
        if self.class_weight is None:
            return data, held
        factors = model.task.class_weights(self.class_weight, data.y, data.weights)
        return data.weighted(factors), held and held.weighted(factors)

    def _features(self, model: Model, x: np.ndarray) -> np.ndarray:
        """A block at a time, so that the pictures are never all in memory."""
        from tqdm import tqdm

        parts, hidden = [], not is_wanted(self.progress)
        with tqdm(desc="features", total=len(x), unit=" pictures", disable=hidden) as bar:
            for rows in slices(len(x), BLOCK):
                block = x[rows]
                parts.append(on_padded(model.features, len(block) + -len(block) % GRAIN, block))
                bar.update(len(block))
        return np.concatenate(parts).reshape(len(x), -1)

    def _tuned(
        self, model: Model, data: Dataset, held: Dataset, seconds: float, given: dict[str, Any]
    ) -> Model:
        """The best epoch's. Batches are small, so batchnorm keeps the statistics that it has."""
        options = {"batch_size": BATCH_SIZE, "patience": ENDLESS, **given}
        flip, shift = options.pop("flip"), min(model.net.in_shape[:2]) // 14
        options.setdefault("augment", Augment(None, flip, shift))
        peak = 1e-5 if any(isinstance(one, Attention) for one in model.net.layers) else 1e-4
        options = with_one_cycle(options, data.count, peak)
        began = time.perf_counter()

        def is_late(model: Model, history: train.History) -> bool:
            """Whether another epoch would end after the limit."""
            return (time.perf_counter() - began) * (1 + 1 / len(history["loss"])) > seconds

        options.setdefault("callback", is_late)
        norms = [node.name for node in model.net.nodes if isinstance(node.layer, BatchNorm)]
        self.say(f"Fine-tuning for up to {options['epochs']} epochs.")
        start = model.freeze(*norms) if norms else model
        shared: dict[str, Any] = {"seed": self.seed, "progress": self.progress}
        tuned, history = train.fit(start, data, validation=(held, None), **shared, **options)
        how: dict[str, Any] = {"inputs": model.inputs, "task": model.task, "history": history}
        return Model(model.net, tuned.params, tuned.state, **how)


def with_one_cycle(options: dict[str, Any], rows: int, peak: float) -> dict[str, Any]:
    """Options for `fit`, in which Adam's default rate rises to a `peak` and falls again."""
    if options.get("method", "adam") != "adam":
        return options
    import optax

    steps = max(10, options["epochs"] * math.ceil(rows / options["batch_size"]))
    return {"learning_rate": optax.cosine_onecycle_schedule(steps, peak, 0.15)} | options


def _with_head(model: Model, task: Task, params: Any) -> Model:
    every = model.params | {model.net.nodes[-2].name: params}
    return Model(model.net, every, model.state, inputs=model.inputs, task=task)


def _figures(scores: Scores, prefix: str) -> train.History:
    return {prefix + name: [scores[name]] for name in ("loss", "accuracy") if name in scores}


def _words(scores: Scores) -> str:
    names = [name for name in ("accuracy", "rmse", "r2", "loss") if name in scores]
    return ", ".join(f"{name} {scores[name]:.3g}" for name in names[:2])
