"""What `evaluate` returned, as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxnet.net import Table

LOWER_IS_BETTER = ("loss", "rmse", "mae")


def of_scores(scores: Mapping[str, Any], footer: str) -> Table:
    """What `evaluate` returned, beside a constant guess."""
    rows = [[name, f"{scores[name]:#.4g}", f"{v:#.4g}"] for name, v in scores["baseline"].items()]
    return Table.of([["Score", "Model", "Constant guess"], *rows], {1, 2}, footer)


def of_parts(scores: Mapping[str, Any], classes: Sequence[object] | None, most: int = 50) -> Table:
    """The scores of each target, if there are several; or else of each class, or each output."""
    if by_name := scores.get("per_target"):
        what = "Target"
    else:
        what = "Class" if "per_class" in scores else "Output"
        parts = scores.get("per_class") or scores["per_output"]
        values = [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]
        by_name = dict(zip(classes or range(len(values)), values, strict=True))
    header = list(max(by_name.values(), key=len))
    rows = [
        [str(name), *(_cell(own.get(key)) for key in header)]
        for name, own in list(by_name.items())[:most]
    ]
    footer = f"And {len(by_name) - most:,} more." if len(by_name) > most else ""
    return Table.of([[what, *header], *rows], set(range(1, 1 + len(header))), footer)


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:#.3g}"
