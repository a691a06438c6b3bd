"""What `evaluate` returned, as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxnet.net import Table


def of_scores(scores: Mapping[str, Any], footer: str) -> Table:
    """What `evaluate` returned, beside a constant guess."""
    rows = [[name, f"{scores[name]:#.4g}", f"{v:#.4g}"] for name, v in scores["baseline"].items()]
    return Table.of([["Score", "Model", "Constant guess"], *rows], {1, 2}, footer)


def of_parts(scores: Mapping[str, Any], classes: Sequence[object] | None, most: int = 50) -> Table:
    """The scores of each class, or of each output."""
    parts = scores.get("per_class") or scores["per_output"]
    values = list(zip(*parts.values(), strict=True))
    rows = [
        [str(name), *(f"{v:,}" if isinstance(v, int) else f"{v:#.3g}" for v in row)]
        for name, row in zip(classes or range(len(values)), values[:most], strict=False)
    ]
    header = ["Class" if "per_class" in scores else "Output", *parts]
    footer = f"And {len(values) - most:,} more." if len(values) > most else ""
    return Table.of([header, *rows], set(range(1, len(header))), footer)
