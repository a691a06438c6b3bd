"""Labels from a table that lists pictures, by their paths, names or names without an ending."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from jaxnet import tables
from jaxnet.errors import DataError, JaxnetError
from jaxnet.tables import cells, reading, target

LABEL_NAMES = r"(?i)(.*[ _])?(labels?|tags|class|category|target|y|species|breed|diagnosis|dx)"
SPLIT_NAMES = r"(?i)split|set|subset|part|partition|usage"
LIST_NAMES = r"(?i)(.*[ _])?(tags|genres|attributes)"
PLURAL_NAMES = r"(?i)(.*[ _])?(labels|classes|categories|ids)"
SEVERAL = 0.1
"""If a smaller share of the pictures is listed with two labels, that is taken for a mistake."""


def read(
    path: Path, pictures: list[Path], column: str | None, task: str, usual: str | None, must: bool
) -> pd.DataFrame:
    """Each listed picture's "file", "label" and perhaps "split". Empty if it lists none.

    Unless it `must` give the labels, only a column that is named like them counts.
    """
    known = _by_ending(pictures)
    try:
        table = tables.read(path, header=True, names=[column or usual or "label"])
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
    if usual and not usual.isdigit() and not (column := column or reading.find(table, usual)):
        return pd.DataFrame()
    splits = [name for name in table.columns if re.fullmatch(SPLIT_NAMES, name)]
    labels = _labels(table.drop(columns=[listing, *splits]), column or usual, must, path)
    if labels is None:
        return pd.DataFrame()
    found = pd.DataFrame(
        {"file": files[listing], "label": labels, "split": table[splits[0]] if splits else ""}
    )
    is_value = task == "regression" or (task == "auto" and _are_values(labels))
    may_list = (task != "classification" and not is_value) or isinstance(labels.iloc[0], frozenset)
    if may_list and (sets := _sets(found, labels, task)) is not None:
        return sets
    is_known = target.is_known(labels, None if is_value else target.literal_labels(labels))
    found = found[is_known].dropna(subset="file")
    if is_value:
        found["label"] = target.as_values(found["label"], table)
    else:
        y, classes = target.classes_of(found["label"], fewest=1)
        found["label"] = classes.decode(y).tolist()
    if len(clashes := found[found.groupby("file")["label"].transform("nunique") > 1]):
        hint = (
            "" if is_value else " If that is meant, pass task='multilabel', or --task multilabel."
        )
        raise DataError(f"{path} gives {clashes['file'].iloc[0].name} several labels.{hint}")
    return found.assign(label=list(found[["label"]].to_numpy())) if is_value else found


def _are_values(labels: pd.Series) -> bool:
    """Whole numbers are classes, unless they are many and the column's name does not say so."""
    if isinstance(labels.iloc[0], frozenset):
        return False
    numbers = pd.to_numeric(cells.text(labels).str.replace(",", "."), errors="coerce").dropna()
    if len(numbers) < 0.9 * labels.count() or numbers.nunique() <= 2:
        return False
    if (numbers.astype(float) % 1).any():
        return True
    is_code = re.search(f"{LABEL_NAMES}$|id$", str(labels.name)) or str(labels.name).isdigit()
    return not is_code and numbers.nunique() > target.MOST_WHOLE_CLASSES


def _sets(found: pd.DataFrame, labels: pd.Series, task: str) -> pd.DataFrame | None:
    """A row for each picture with the set of its labels; or None if each has just one."""
    are_sets = isinstance(labels.iloc[0], frozenset)
    is_told = are_sets or task == "multilabel" or bool(re.fullmatch(LIST_NAMES, str(labels.name)))
    own = labels if are_sets else _split(labels, is_told, found["file"].dropna().is_unique)
    groups = found.assign(label=own).groupby("file", as_index=False, sort=False)
    how: Any = {"label": lambda sets: frozenset().union(*sets), "split": "first"}
    rows = groups.agg(how)
    has_lists = own.map(len).max() > 1
    return rows if is_told or has_lists or (rows["label"].map(len) > 1).mean() > SEVERAL else None


def _split(labels: pd.Series, is_told: bool, is_one_row_each: bool) -> pd.Series:
    """Each cell as a set. Commas and spaces may lie inside a name, unless the parts recur."""
    texts = cells.text(labels).fillna("").astype(object)
    is_plural = is_told or re.fullmatch(PLURAL_NAMES, str(labels.name))
    by_spaces = is_plural and is_one_row_each and not texts.str.contains("[;|,]").any()
    is_told = is_told or bool(texts.str.contains("[;|]").any())
    mark = r"\s+" if by_spaces else "[;|,]"
    sets = [frozenset(p.strip("[]'\" ") for p in re.split(mark, text)) - {""} for text in texts]
    distinct = set(sets)
    alone = {name for own in distinct if len(own) == 1 for name in own}
    recur = any(len(own) > 1 and own <= alone for own in distinct)
    if is_told or recur or len(frozenset().union(*distinct)) < len(distinct) / 2:
        return pd.Series(sets, labels.index)
    return pd.Series([frozenset([text]) - {""} for text in texts], labels.index)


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
    if marks.isin([0, 1]).all(axis=None):
        if (marks.sum(axis=1) == 1).all():
            return pd.Series(marks.idxmax(axis=1))
        return pd.Series(
            [frozenset(marks.columns[row]) for row in marks.to_numpy(bool)], marks.index
        )
    raise DataError(
        f"name the labels in {path} with target= or --target: {', '.join(table.columns[:20])}."
    )
