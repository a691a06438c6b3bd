"""`jaxnet train`."""

import time
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from jaxnet import images, storage, tables
from jaxnet.cli import inputs
from jaxnet.cli.outputs import check_output, say
from jaxnet.errors import DefError, DivergenceError, JaxnetError
from jaxnet.tables import reading
from jaxnet.train.progress import is_wanted

Options = dict[str, Any]

TABLE = ("target", "task", "positive", "ignore", "kind", "encoder", *inputs.TABLE_OPTIONS)
SEARCH = ("time_limit", "candidates", "metric", "folds", "epochs", "seed")
FOLDING = ("groups", "time")
IMAGES = ("size", "flip", "target", "task", "backbone", "time_limit")
FIT = ("epochs", "batch_size", "learning_rate", "method", "validation", "checkpoint", "seed")


def train(data: str, output: str, net: str | None, balanced: bool, **options: Any) -> None:
    given = {k: v for k, v in options.items() if v not in (None, ()) and (k != "flip" or v)}
    if len(inputs.aims(given)) > 1:
        raise DefError("give just one of --threshold, --recall, --precision and --cost.")
    job: Callable[[str, Any, Options, Options], Any]
    if inputs.holds_images(data):
        job, what, allowed = _on_images, "images", [*FIT, *IMAGES]
    elif net:
        job, what, allowed = _with_defs, "--net", [*TABLE, *FIT]
    else:
        job, what, allowed = (
            _search,
            "a search; add --net",
            [*TABLE, *SEARCH, *FOLDING, *inputs.AIMS],
        )
    if unused := [name for name in given if name not in allowed]:
        raise DefError(f"--{unused[0].replace('_', '-')} does not apply to {what}.")
    check_output(output, (".jaxnet",), data, net, given.get("checkpoint"))
    storage.check_replaceable(output, ".jaxnet", b"format_version")
    common = {"class_weight": "balanced" if balanced else None}
    try:
        model = job(data, net and inputs.read_defs(net, data), given, common)
    except DivergenceError as error:
        raise DefError(f"training diverged at step {error.step}. Lower --learning-rate.") from None
    except KeyboardInterrupt as interrupt:
        if so_far := getattr(interrupt, "model", None):
            so_far.save(output)
            say(f"Stopped. The model so far is in {output}.")
        raise
    try:
        inputs.with_threshold(model, given)
    except JaxnetError as error:
        raise DefError(f"{error} The model is in {output}, without that threshold.") from None
    finally:
        model.save(output)
    if job is _search:
        click.echo(model.verdict())
    say(f"Saved {output}.")


def _pick(given: Options, *names: str) -> Options:
    return {name: given[name] for name in names if name in given}


def _table(data: str, given: Options) -> tuple[Any, Options]:
    """The table, and how to take its columns."""
    table = tables.read(data, names=given.get("target", ()), **inputs.table_options(given))
    if "target" not in given:
        raise DefError(
            f"name the column to predict with --target: {', '.join(table.columns[:40])}."
        )
    for name in given["target"]:
        reading.column_named(table, name)
    kinds = dict.fromkeys(given.get("ignore", ()), "ignored") | dict(given.get("kind", ()))
    return table, {"kinds": kinds, **_pick(given, "task", "encoder", "positive")}


def _search(data: str, defs: Any, given: Options, common: Options) -> Any:
    from jaxnet.magic import MagicNet

    started, (table, how) = time.perf_counter(), _table(data, given)
    magic = MagicNet(**_pick(given, *SEARCH), **how, **common)
    if magic.time_limit and magic.time_limit > 0:  # Reading the file counts too.
        magic.time_limit = max(0.1, magic.time_limit - (time.perf_counter() - started))
    magic.fit(table, inputs.target_of(given["target"]), **_pick(given, *FOLDING))
    if not is_wanted(None):  # Or else the search has shown them.
        say(magic.model_.summary())
    return magic


def _with_defs(data: str, defs: Any, given: Options, common: Options) -> Any:
    table, how = _table(data, given)
    options: Options = {"validation": 0.1, "epochs": 30} | _pick(given, *FIT)
    model, history = tables.fit(
        defs, table, inputs.target_of(given["target"]), **how, **common, **options
    )
    say(model.summary())
    _print_figures(history)
    return model


def _on_images(data: str, defs: Any, given: Options, common: Options) -> Any:
    started = time.perf_counter()
    target, *others = given.get("target", [None])
    if others:
        raise DefError("images take one --target. For several labels, list them in its cells.")
    found = images.load(data, given.get("size"), target=target, **_pick(given, "task"))
    names = ", ".join(map(str, found.classes[:20]))
    sy, sx = found.original or found.x.shape[1:3]
    targets = f"{len(found.classes):,} classes: {names}" if names else "a number for each"
    say(f"{len(found.x):,} images, typically {sy}x{sx}, with {targets}.")
    options: Options = {"validation": 0.1} | _pick(given, *FIT, "flip", "backbone", "time_limit")
    if options.get("time_limit", 0) > 0:  # Reading the files counts too.
        options["time_limit"] = max(1, round(options["time_limit"] - time.perf_counter() + started))
    model, history = images.fit(found, defs, **common, **options)
    _print_figures(history, np.argmin(history["val_loss"]) if "val_loss" in history else -1)
    return model


def _print_figures(history: dict[str, list[float]], epoch: Any = -1) -> None:
    """Those of the `epoch` whose weights the model has."""
    figures = ", ".join(f"{name} {values[epoch]:.4g}" for name, values in history.items())
    count = len(history["loss"])
    kept = "" if epoch in (-1, count - 1) else f", of which number {epoch + 1} was best"
    click.echo(f"After {count} epochs{kept}: {figures}." if count > 1 else f"Trained: {figures}.")
