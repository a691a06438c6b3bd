"""A net as a table, for a terminal or a notebook."""

import html
import unicodedata
from collections.abc import Sequence
from typing import Self

from jaxnet.net.defs import Def, unparse
from jaxnet.net.graph import Node

UNSHOWN = {"type", "name", "inputs", "merge", "fc", "bias_pref", "length"}
SIZES = {"out_sx", "out_sy", "out_depth", "num_neurons", "num_classes", "filters", "sx", "sy"}


def _width(text: str) -> int:
    """In a terminal, where Chinese characters and the like take two places."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class Table(str):
    """Aligned text, which a notebook shows as HTML."""

    __slots__ = ("markup",)
    markup: str

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], right: set[int], footer: str) -> Self:
        """A table whose first row is the header. Columns in `right` are aligned right."""
        rows = [
            ["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows
        ]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                (cell.rjust if i in right else cell.ljust)(width - _width(cell) + len(cell))
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        rule = "-" * max(map(_width, lines))
        table = cls("\n".join([lines[0], rule, *lines[1:], rule, footer]).rstrip())

        def cells(row: Sequence[str], tag: str) -> str:
            return "".join(
                f'<{tag} style="text-align:{"right" if i in right else "left"}">'
                f"{html.escape(cell)}</{tag}>"
                for i, cell in enumerate(row)
            )

        body = "".join(f"<tr>{cells(row, 'td')}</tr>" for row in rows[1:])
        table.markup = (
            f"<table><thead><tr>{cells(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
            f"<p>{html.escape(footer)}</p>"
        )
        return table

    def followed_by(self, *lines: str) -> Self:
        table = type(self)("\n".join([self, *lines]))
        table.markup = self.markup + "".join(f"<p>{html.escape(line)}</p>" for line in lines)
        return table

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def _window(d: Def, node: Node) -> str:
    return f"{d['sx']} steps" if len(node.in_shape) == 2 else f"{d['sy']}x{d['sx']} window"


def _option(key: str, value: object) -> str:
    if value is True:
        return key
    return f"{key}={value:.4g}" if type(value) is float else f"{key}={value}"


def summarize(nodes: Sequence[Node]) -> Table:
    """One row for each layer: its output, its params, its options and any unusual wiring."""
    rows = [["Layer", "Output", "Params", "From", "Details"]]
    for node, d in zip(nodes, unparse(nodes), strict=True):
        details = [node.layer.type] if "name" in d else []
        details += [_window(d, node)] if {"sx", "sy"} <= d.keys() else []
        details += [_option(key, value) for key, value in d.items() if key not in UNSHOWN | SIZES]
        sign = {"sum": " + ", "product": " * "}.get(node.merge or "", ", ")
        sources = sign.join(d.get("inputs", []))
        shape, count = "x".join(map(str, node.out_shape)), node.num_params
        rows.append([node.name, shape, f"{count:,}" if count else "", sources, ", ".join(details)])
    used = [i for i in range(len(rows[0])) if i < 3 or any(row[i] for row in rows[1:])]
    footer = f"{sum(node.num_params for node in nodes):,} params"
    if frozen := sum(node.num_params for node in nodes if node.frozen):
        footer += f", of which {frozen:,} are frozen"
    return Table.of([[row[i] for i in used] for row in rows], right={1, 2}, footer=footer)
