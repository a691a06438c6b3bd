"""`jaxnet evaluate`, `summary`, `report` and `convert`."""

import importlib.util
import json
from pathlib import Path
from typing import Any

import click

import jaxnet
from jaxnet import storage
from jaxnet.cli import inputs
from jaxnet.cli.outputs import check_output, say
from jaxnet.errors import DefError
from jaxnet.model import model_of
from jaxnet.model.scores import of_parts, of_scores, rules


def evaluate(model: str, data: str, as_json: bool, **options: Any) -> None:
    loaded = inputs.open_model(model, options, whole=False)
    rows = loaded.examples(*inputs.labelled(loaded, data, options))
    scores, classes = loaded.evaluate(rows), loaded.classes
    if as_json:
        click.echo(json.dumps(scores | ({"classes": classes} if classes else {})))
        return
    click.echo(of_scores(scores, f"{rows.count:,} rows"))
    if each := of_parts(scores, classes):
        click.echo(f"\n{each}")
    if inputs.aims(options):
        click.echo("\n".join(rules(loaded.task).values()))


def summary(model: str) -> None:
    loaded = inputs.open_model(model, {})
    click.echo(loaded.summary())
    if classes := model_of(loaded).classes:
        click.echo(f"Classes: {', '.join(map(repr, classes))}")


def report(model: str, data: str | None, output: str, held_out: bool, **options: Any) -> None:
    check_output(output, (".html",), model, data)
    loaded = inputs.open_model(model, options)
    rows = inputs.labelled(model_of(loaded), data, options) if data else ()
    title = " on ".join(Path(path).name for path in (model, data) if path)
    jaxnet.report(loaded, *rows, path=output, title=title, held_out=held_out or None)
    say(f"Saved {output}.")


def convert(model: str, output: str, **options: Any) -> None:
    check_output(output, (".jaxnet", ".json", ".onnx"), model)
    loaded = inputs.open_model(model, options)
    if storage.has_suffix(output, ".onnx"):
        if not importlib.util.find_spec("onnx"):
            raise DefError("export to ONNX needs its package: pip install onnx")
        jaxnet.onnx.save(loaded, output)
    elif storage.has_suffix(output, ".json"):
        jaxnet.convnetjs.save(loaded, output)
    elif storage.has_suffix(output, ".jaxnet", ".safetensors"):
        loaded.save(output)
    else:
        raise DefError(f"the name {output} must end in .jaxnet, .json or .onnx.")
    say(f"Saved {output}.")
