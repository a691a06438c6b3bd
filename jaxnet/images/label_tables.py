"""Labels from a table that lists pictures, by their paths, names or names without an ending."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from jaxnet import tables
from jaxnet.errors import DataError, JaxnetError
from jaxnet.tables import cells, reading, target

LABEL_NAMES = r"(?i)(.*[ _])?(labels?|class|category|target|y|species|breed|diagnosis|dx)"
SPLIT_NAMES = r"(?i)split|set|subset|part|partition|usage"


def read(path: Path, pictures: list[Path], column: str | None, must: bool) -> pd.DataFrame:
    """Each listed picture's "file", "label" and perhaps "split". Empty if it lists none.

    Unless it `must` give the labels, only a column that is named like them counts.
    """
    known = _by_ending(pictures)
    try:
        table = tables.read(path, header=True, names=[column or "label"])
        if any(_plain(name) in known for name in table.columns):
            table = tables.read(path, header=False)
    except JaxnetError:
        return pd.DataFrame()
    files = {
        name: cells.strings(own).map(lambda cell: known.get(_plain(cell)))
        for name, own in table.items()
    }
    listing = max(files, key=lambda name: files[name].nunique())
    if files[listing].count() <= min(len(table), len(pictures)) / 2:
        return pd.DataFrame()
    splits = [name for name in table.columns if re.fullmatch(SPLIT_NAMES, name)]
    labels = _labels(table.drop(columns=[listing, *splits]), column, must, path)
    if labels is None:
        return pd.DataFrame()
    found = pd.DataFrame(
        {"file": files[listing], "label": labels, "split": table[splits[0]] if splits else ""}
    )
    found = found[target.is_known(labels, target.literal_labels(labels))].dropna(subset="file")
    y, task = target.classes_of(found["label"], fewest=1)
    found["label"] = task.decode(y).tolist()
    if len(clashes := found[found.groupby("file")["label"].transform("nunique") > 1]):
        raise DataError(f"{path} gives {clashes['file'].iloc[0].name} several labels.")
    return found


def _plain(cell: Any) -> str:
    return str(PurePosixPath(str(cell).replace("\\", "/").lower()))


def _by_ending(pictures: list[Path]) -> dict[str, Path | None]:
    """Each picture by every tail of its path. One that several share stands for none."""
    known: dict[str, Path | None] = {}
    for picture in pictures:
        for parts in {picture.parts, picture.with_suffix("").parts}:
            for tail in ("/".join(parts[i:]).replace("//", "/").lower() for i in range(len(parts))):
                known[tail] = None if tail in known else picture
    return known


def _labels(table: pd.DataFrame, column: str | None, must: bool, path: Path) -> pd.Series | None:
    if column is not None:
        return table[reading.column_named(table, column)]
    named = [name for name in table.columns if re.fullmatch(LABEL_NAMES, name)]
    if len(named) == 1 or (must and table.shape[1] == 1):
        return table[(named or list(table.columns))[0]]
    if not must or table.empty:
        return None
    marks = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if marks.isin([0, 1]).all(axis=None) and (marks.sum(axis=1) == 1).all():
        return pd.Series(marks.idxmax(axis=1))
    raise DataError(
        f"name the labels in {path} with target= or --target: {', '.join(table.columns[:20])}."
    )
