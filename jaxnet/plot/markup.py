"""The report's HTML. Any string that is not `Html` is escaped, so users' text stays text."""

import html
from collections.abc import Iterable, Sequence

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d232a; background: white;
       max-width: 68rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; line-height: 1.25; }
h2, summary { font-size: 1.2rem; font-weight: bold; margin: 2.5rem 0 .5rem; }
h3 { font-size: 1rem; margin: 1.5rem 0 .5rem; }
p, ul { max-width: 52rem; margin: .5rem 0; }
ul { padding-left: 1.2rem; }
small, .note, .table p { color: #59616b; font-size: 13px; font-weight: normal; }
.verdict { border-left: 4px solid #d9730d; background: #fdf6ee; padding: .5rem 1rem;
           margin: 1rem 0; font-size: 16px; }
.verdict.good { border-color: #2a6fb0; background: #f1f6fb; }
.verdict strong { font-size: 1.2rem; line-height: 1.3; }
.keys span { display: inline-block; max-width: 100%; margin-right: 1rem; }
/* A shadow at the edge shows that a table scrolls on. */
.table { overflow-x: auto; margin: 1rem 0;
         background: linear-gradient(white, white) right / 14px 100% no-repeat local,
                     linear-gradient(to left, #0004, #0000) right / 14px 100% no-repeat; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #dfe3e8; text-align: left; }
th { vertical-align: bottom; }
tr > :last-child { padding-right: 0; }
.right { text-align: right; white-space: nowrap; }
.rows td { vertical-align: top; }
.rows :is(th, td) > * { display: block; width: max-content; max-width: min(17rem, 40vw); }
.matrix :is(th, td) { padding: .3rem .45rem; }
.matrix.large :is(th, td) { padding: .15rem .3rem; font-size: 12px; }
.matrix tr > :not(:first-child) { text-align: center; }
.matrix bdi { display: inline-block; max-width: min(20rem, 30vw); vertical-align: top; }
:is(.bars, .parts) td:first-child { overflow-wrap: anywhere; min-width: 4rem; }
.bars table { width: 100%; max-width: 52rem; }
.bars td:nth-child(2) { width: 40%; }
.track { position: relative; height: 10px; min-width: 3rem; margin: 0 5px; }
.scale { background: linear-gradient(#c9ced6, #c9ced6) center / 100% 1px no-repeat; }
.track i { position: absolute; height: 10px; background: #2a6fb0; }
.track .dot { width: 10px; margin-left: -5px; border-radius: 50%; }
.pictures { display: grid; gap: 2rem; margin: 1.5rem 0;
            grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)); }
.pictures.large { grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
figure { display: grid; grid-row: span 2; grid-template: subgrid / minmax(0, 1fr);
         gap: .3rem; margin: 0; }
figure .table { margin: 0; }
figure table { font-size: 13px; }
figure :is(th, td) { padding: .2rem .5rem .2rem 0; }
figure .bars td:nth-child(2) { width: 25%; }
figcaption b, figcaption small { display: block; }
.axis { margin: 0; font-size: 13px; }
img + .axis { text-align: center; padding-left: 12%; }
img { display: block; width: 100%; }
@media (max-width: 30rem) { table { font-size: 12px; } th, td { padding-right: .5rem; } }
@media print { figure, tr { break-inside: avoid; } * { print-color-adjust: exact; } }
"""


class Html(str):
    """Markup that is safe to write as it is."""

    __slots__ = ()


def joined(parts: Iterable[object], between: str = "") -> Html:
    return Html(between.join(p if isinstance(p, Html) else html.escape(str(p)) for p in parts))


def tag(name: str, *children: object, **attributes: str) -> Html:
    """An element. Its `name` may end in classes, as in "p.note"."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>" + ("" if name == "img" else f"{joined(children)}</{name}>"))


def own(text: object) -> Html:
    """A user's text, whose direction of writing leaves its neighbours' alone."""
    return tag("bdi", text)


def say(template: str, *values: object) -> Html:
    """Our own `template`, with a value for each pair of braces."""
    return Html(template.format(*(joined([value]) for value in values)))


def table(rows: Iterable[Sequence[object]], right: Iterable[int] = (), style: str = "") -> Html:
    """The first of `rows` is the header. The columns in `right` are aligned right."""
    classes = dict.fromkeys(right, ".right")
    lines = [
        tag("tr", *(tag(("td" if r else "th") + classes.get(c, ""), v) for c, v in enumerate(row)))
        for r, row in enumerate(rows)
    ]
    return tag(f"div.table.{style}", tag("table", *lines))


def page(title: str, *parts: Html) -> bytes:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    body = joined([tag("title", title), tag("style", Html(STYLE)), tag("h1", title), *parts])
    return f"{head}{body}</html>".encode(errors="replace")
