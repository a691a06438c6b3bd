"""`jaxnet predict`."""

import itertools
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from jaxnet import storage, tables
from jaxnet.cli import inputs
from jaxnet.cli.outputs import check_output
from jaxnet.errors import DataError, DefError, JaxnetWarning
from jaxnet.model import Model, model_of
from jaxnet.tables import reading

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?%?"


def predict(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    proba: bool,
    keep: tuple[str, ...],
    interval: float | None,
    explain: int | None,
    **options: Any,
) -> None:
    if output:
        check_output(output, (".csv", ".txt"), model, *data)
        storage.check_replaceable(output, None, b"prediction")
    loaded = inputs.open_model(model, options, whole=interval is not None)
    whole = model_of(loaded)
    if interval is not None and whole.task.loss.task != "regression":
        raise DefError("--interval is for values. For classes, use --proba.")
    if interval is not None and loaded is whole:
        raise DefError("--interval needs the held-out rows of a search. Train without --net.")
    if proba and not whole.task.loss.gives_probabilities:
        raise DefError(f"--proba needs probabilities, and {model} ends in {whole.task.loss.type}.")
    places = whole.out_shape[:-1]
    if len(places) > inputs.takes_sequences(whole):
        raise DefError(
            f"{model} predicts at {' x '.join(map(str, places))} positions, for which a CSV row "
            "has no room. Use its predict method in Python, or convert it to ONNX."
        )
    with storage.replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        for number, (copied, x) in enumerate(_blocks(whole, data, keep, options)):
            outputs = whole.outputs(x)
            copied, outputs = _by_step(outputs) if places else (copied, outputs)
            results = _results(whole, outputs, proba)
            with warnings.catch_warnings(action="ignore", category=JaxnetWarning):  # Said already.
                if interval is not None:
                    results.append(_intervals(whole, loaded.predict_interval(x, interval)))
                results += _reasons(whole, x, explain) if explain else []
            block = pd.concat([copied.reset_index(drop=True), *results], axis=1)
            inert = pd.concat([_inert(cells) for _, cells in block.items()], axis=1)
            header = _inert(pd.Series(block.columns)).tolist() if number == 0 else False
            file.write(inert.to_csv(index=False, header=header, lineterminator="\n").encode())


def _blocks(
    model: Any, data: tuple[str, ...], keep: tuple[str, ...], options: dict[str, Any]
) -> Iterator[tuple[pd.DataFrame, Any]]:
    """The columns to copy, and the model's inputs."""
    if inputs.takes_sequences(model):
        if keep or data[1:]:
            raise DefError("a model of sequences takes one npz file, and no --keep.")
        yield pd.DataFrame(), inputs.load_arrays(model, data[0])[0]
        return
    if all(map(inputs.holds_images, data)):
        if keep:
            raise DefError("--keep copies a table's columns, and images have none.")
        found = inputs.load_images(model, list(data))
        if named := [path for path in found.skipped if str(path) in data]:
            raise DataError(f"cannot use {named[0]}: {found.skipped[named[0]]}.")
        yield pd.DataFrame({"file": list(map(str, found.paths))} if found.paths else {}), found.x
        return
    for path in data:
        expected = model.inputs.names or ()
        for table in tables.chunks(path, names=expected, **inputs.table_options(options)):
            table = model.inputs.read(table) if isinstance(model.inputs, tables.Encoding) else table
            names = [reading.column_named(table, name) for name in keep]
            yield table[names], inputs.as_inputs(model, table)


def _by_step(outputs: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Where each step of some sequences of outputs lies, and its outputs."""
    places = [(row, step) for row, one in enumerate(outputs) for step in range(len(one))]
    return pd.DataFrame(places, columns=["row", "step"]), np.concatenate(outputs)


def _results(model: Any, outputs: np.ndarray, proba: bool) -> list[pd.DataFrame]:
    chosen = model.decide(outputs).reshape(len(outputs), -1)
    names = _named("prediction", model.task.targets or model.task.names[: chosen.shape[1]])
    results = [pd.DataFrame(_short(chosen), columns=names)]
    classes = [f"p_{name}" for name in model.task.names]
    return [*results, pd.DataFrame(_short(outputs), columns=classes)] if proba else results


def _intervals(model: Model, ends: np.ndarray) -> pd.DataFrame:
    pairs = zip(_named("lower", model.task.names), _named("upper", model.task.names), strict=True)
    return pd.DataFrame(_short(ends.reshape(len(ends), -1)), columns=[*itertools.chain(*pairs)])


def _reasons(model: Model, table: pd.DataFrame, count: int) -> list[pd.DataFrame]:
    """With several targets, a set for each output."""
    outputs = model.task.names if model.task.targets[1:] else [None]
    return [
        tables.reasons(model.explain(table, output=name), table, count)
        .add_suffix(f"_{name}" if name else "")
        .reset_index(drop=True)
        for name in outputs
    ]


def _named(column: str, targets: Sequence[str]) -> list[str]:
    return [f"{column}_{name}" for name in targets] if targets[1:] else [column]


def _short(values: np.ndarray) -> np.ndarray:
    """Without digits beyond a net's precision, unless a large offset needs them."""
    is_plain = values.dtype.kind == "f" and np.abs(values).max() < 1e6
    return values.astype(np.float32) if is_plain else values


def _inert(cells: pd.Series) -> pd.Series:
    """Puts a quote before text that a spreadsheet would run as a formula."""
    if cells.dtype.kind in "biufmM":
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(FORMULA) & ~text.str.fullmatch(NUMBER), "'" + text)
