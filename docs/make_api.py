"""Writes api.md from the docstrings."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxnet
from jaxnet.estimators import NetEstimator
from jaxnet.magic.fitted import Fitted

PAGE = Path(__file__).with_name("api.md")
INTERNAL = {
    *("to_saved", "from_saved", "block_outputs", "block_logits", "of_nodes", "check_arrays"),
    *("size", "neighbours", "groups", "errors", "add_bias", "slides", "correction"),
    *("Slide", "Window", "Weighted", "as_images", "from_images", "check_size", "drop"),
    *("types_of", "unknown_fields", "logits_of", "figures", "owners", "raw", "labelled"),
    *("Attend", "Composite", "Each", "GruSteps", "LstmSteps", "Recurrence", "Recurrent", "compose"),
    *("applied", "as_each", "by_row", "centre", "filled", "is_built_in", "on_values", "real_steps"),
    *("resized", "shares", "unpadded", "widened", "kept", "out_places", "takes_any_length"),
    *("targets", "input_layer", "at", "blank", "with_columns", "is_mixed"),
    *("curve", "first_curves", "sources", "wave", "ramp", "with_task", "mixed", "stand_ins"),
    *("runs", "exclusive"),
}
"""Names that packages share with each other, and that users should not rely on."""


def signature(function: Any) -> str:
    """The arguments as they are written, without their types."""
    arguments = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].args
    arguments.args = [given for given in arguments.args if given.arg not in ("self", "cls")]
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(arguments)})"


def prose(thing: Any) -> str:
    """A docstring, with its lists of arguments as Markdown lists."""
    lines, in_list = [], False
    for line in (inspect.getdoc(thing) or "").splitlines():
        in_list = in_list and line.startswith(" ")
        if line in ("Args:", "Attributes:", "Returns:", "Raises:"):
            line, in_list = f"{line}\n", True
        elif in_list:
            name, colon, rest = line.strip().partition(": ")
            is_item = colon and not line.startswith(" " * 8)
            line = f"- `{name}`: {rest}" if is_item else f"  {line.strip()}"
        lines.append(line.replace("``", "`"))
    return "\n".join(lines)


def entry(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield f"### `{name}{signature(thing)}`\n\n{prose(thing)}"
        return
    start = vars(thing).get("__init__")
    is_written = inspect.isfunction(start) and start.__code__.co_filename.endswith(".py")
    yield f"### `{name}{signature(start) if is_written else ''}`\n\n{prose(thing)}"
    mixed_in = vars(Fitted) if issubclass(thing, Fitted) else {}
    for member, value in (vars(thing) | mixed_in).items():
        function = inspect.unwrap(getattr(value, "fget", value)) if member[0] != "_" else None
        is_ours = inspect.isfunction(function) and function.__module__.startswith("jaxnet")
        if is_ours and function.__doc__ and member not in INTERNAL:
            call = "" if isinstance(value, property) else signature(function)
            yield f"#### `{member}{call}`\n\n{prose(function)}"


def page() -> str:
    top = {name: getattr(jaxnet, name) for name in jaxnet.__all__}
    modules = {name: top.pop(name) for name in list(top) if inspect.ismodule(top[name])}
    sections = {"jaxnet": top | {"NetEstimator": NetEstimator}}
    for name, module in modules.items():
        inner = module.__name__
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", "").startswith(inner)]
        public = [k for k in getattr(module, "__all__", own) if k[0] != "_"]
        sections[f"jaxnet.{name}"] = {key: getattr(module, key) for key in public}
    parts = ["# API reference", "Built from the docstrings by `docs/make_api.py`."]
    listed = set()
    for title, members in sections.items():
        parts.append(f"## {title}")
        for name, thing in members.items():
            is_plumbing = title == "jaxnet.errors" and not inspect.isclass(thing)
            is_ours = inspect.isfunction(thing) or inspect.isclass(thing)
            is_new = is_ours and name not in INTERNAL and thing not in listed
            if is_new and thing.__module__.startswith("jaxnet") and not is_plumbing:
                listed.add(thing)
                parts += entry(name, thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
