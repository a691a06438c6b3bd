"""Which files under a folder are the part that was asked for, and what each one's label is."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from jaxnet.data.labels import key
from jaxnet.errors import DataError, warn
from jaxnet.storage import file_errors, has_suffix

CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
PARTS = {
    "train": "train(?:ing)?|trn",
    "test": "test(?:ing)?|hold_?out",
    "val": "val|valid|validation|dev|eval|evaluation",
    "other": "pred|predict|predictions?|unlabell?ed",
}
FILLER = r"(?:data|dataset|set|split|images?|imgs?|seg|single|\d+)"

Labelled = dict[Path, Any]
"""Each file, with its label or None. Several labels are a frozenset, and a number is an array."""


class Column(NamedTuple):
    """What the user said of the labels in a table: their column's name, and their task.

    Without a `name`, only a column with the `usual` one, that of a model's training, will do.
    """

    name: str | None
    task: str
    usual: str | None = None


def files(path: Path, part: str, column: Column, classes: Collection[Any]) -> Labelled:
    """`path` is a picture, a folder, or a table of labels beside its pictures."""
    with file_errors("read", path):
        if not path.is_dir():
            path.open("rb").close()
            if not has_suffix(path, *TABLES):
                return {path: None}
        root = path if path.is_dir() else path.parent
        found = _walk(root)
    tables = [file for file in found if has_suffix(file, *TABLES)]
    pictures = {file: file.relative_to(root).parent.parts for file in found if file not in tables}
    if not path.is_dir():
        if listed := _from_tables([path], list(pictures), part, column, must=True):
            return listed
        raise DataError(f"{path} lists none of the pictures beside it.")
    by_folder = _from_folders(_of_part(pictures, part), {key(name) for name in classes})
    must = len(set(by_folder.values()) - {None}) < 2
    return _from_tables(tables, list(by_folder), part, column, must) or by_folder


def _walk(root: Path) -> list[Path]:
    found, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link may lead back up.
            subfolders.clear()
            continue
        seen.add(real)
        for listed in subfolders, names:
            listed[:] = sorted(n for n in listed if n[0] != "." and n.lower() not in CLUTTER)
        found += [Path(folder, name) for name in names]
    return found


def part_named(name: str) -> str | None:
    """Which of `PARTS` a name such as "Training" or "seg_test" stands for."""
    plain = re.sub(r"[\W_]", "", name.lower())
    patterns = {part: f"{FILLER}*(?:{words}){FILLER}*" for part, words in PARTS.items()}
    return next((part for part, pattern in patterns.items() if re.fullmatch(pattern, plain)), None)


def _choose(parts: Collection[str | None], asked: str) -> str:
    """A test falls back on the validation part, and the other way round."""
    wanted = part_named(asked)
    for part in [wanted] + ["test", "val"] * (wanted in ("test", "val")):
        if part and part in parts:
            return part
    if len(parts) == 1:
        return str(*parts)
    raise DataError(
        f"there is no part {asked!r}, only {sorted(map(str, parts))}. Choose with part=."
    )


def _of_part(folders: dict[Path, tuple[str, ...]], asked: str) -> dict[Path, tuple[str, ...]]:
    """The files of one part of a split, with that level taken out of their `folders`."""
    for level in range(max(map(len, folders.values()), default=0)):
        parts = {
            name: part_named(name) for name in {f[level] for f in folders.values() if f[level:]}
        }
        named = set(parts.values()) - {None}
        # Among cars and planes, a train is a class.
        if named and (None not in parts.values() or len(named) > 1):
            chosen = _choose(named, asked)
            kept = {p: f for p, f in folders.items() if f[level:] and parts[f[level]] == chosen}
            return _of_part({p: f[:level] + f[level + 1 :] for p, f in kept.items()}, asked)
    return folders


def _from_folders(folders: dict[Path, tuple[str, ...]], classes: set[str]) -> Labelled:
    """The label is the first folder in which the files differ, or that a model has as a class."""
    tops = {own[0] for own in folders.values() if own}
    if len(tops) == 1 and key(*tops) not in classes and any(own[1:] for own in folders.values()):
        return _from_folders({file: own[1:] for file, own in folders.items()}, classes)
    return {file: next(iter(own), None) for file, own in folders.items()}


def _from_tables(
    paths: list[Path], pictures: list[Path], part: str, column: Column, must: bool
) -> Labelled:
    """From the table that labels the most pictures. Unless it `must`, only by a label's name."""
    if not paths:
        return {}
    from jaxnet.images import label_tables

    def names_part(path: Path) -> str | None:
        return part_named(re.sub("labels?|annotations?", "", path.stem.lower()))

    chosen = _choose(named, part) if (named := set(map(names_part, paths)) - {None}) else None
    own = [path for path in paths if names_part(path) == chosen and "submission" not in path.name]
    tables = [label_tables.read(path, pictures, *column, must) for path in own]
    if (found := max(tables, key=len, default=None)) is None or found.empty:
        return {}
    if unlisted := sorted(set(pictures) - set(found["file"])):
        warn(f"{len(unlisted):,} files have no label and are left out, such as {unlisted[0]}.")
    if (parts := found["split"].map(part_named)).notna().all():
        found = found[parts == _choose(set(parts), part)]
    return dict(zip(found["file"], found["label"], strict=True))
