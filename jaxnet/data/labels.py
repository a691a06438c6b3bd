"""Class names: how different spellings of one name are matched, and turned into indices."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxnet.errors import DataError, DefError
from jaxnet.layers import Padded, real_steps

Label = str | int | float | bool

YES = ("1", "true", "t", "yes", "y", "on", "ja", "wahr", "oui", "vrai", "si", "sí", "sim", "vero")
NO = ("0", "false", "f", "no", "n", "off", "nein", "falsch", "non", "faux", "não", "falso", "nee")
BOOLEANS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)


def key(value: object) -> str:
    """The same text for spellings that differ only in case, spaces or a whole number's form.

    A single letter keeps its case, as "a" and "A" may well be two classes.
    """
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split())
    if whole := re.fullmatch(r"(-?)0*(\d+)([.,]0*)?", text):
        return whole[1] + whole[2]
    return text if len(text) == 1 else text.casefold()


def forms(text: str) -> tuple[str, ...]:
    """What to look a label or a category up as, from the strictest spelling to the loosest."""
    bare = text.strip().removesuffix(".")
    return text, text.strip(), bare, key(text), key(bare), key(bare).swapcase()


def as_classes(given: Any, size: int) -> tuple[Label, ...]:
    """`given` as `size` distinct names that a file can hold."""
    plain = [name.item() if isinstance(name, np.generic) else name for name in given]
    classes = tuple(name if isinstance(name, Label) else str(name) for name in plain)
    if len(classes) != size or len(set(classes)) != size:
        raise DefError(f"classes must be {size} different names, got {classes!r:.80}.")
    return classes


def names_in(y: Any) -> list[str] | None:
    """The different labels in `y`, or in its sequences, if some are text."""
    found = _distinct(y)
    names = sorted(label for label in found if isinstance(label, str))
    if names and len(names) < len(found):
        other = next(label for label in found if not isinstance(label, str))
        raise DataError(f"y holds {other!r} among names such as {names[0]!r}. Label each row.")
    return names or None


def _distinct(y: Any) -> set[Any]:
    if isinstance(y, Padded):
        y = np.asarray(y.values)[real_steps(np.asarray(y.lengths), y.shape[1])]
    if hasattr(y, "shape") and y.shape:
        array = np.asarray(y)
        y = array.ravel().tolist() if array.dtype.kind in "OUT" else []
    if not isinstance(y, list | tuple):
        return {y} if y is None or isinstance(y, Label) else set()
    return set().union(*map(_distinct, y))


def place_of_yes(classes: Sequence[Label]) -> int | None:
    """Which class is the yes, if there are two that are spelt like yes and no."""
    truths = [BOOLEANS.get(key(name).lower()) for name in classes]
    return truths.index(True) if truths in ([True, False], [False, True]) else None


def indices(classes: Sequence[Label], given: Any) -> np.ndarray:
    """Each label's place in `classes`. Raises `DataError` for one that is not there."""
    texts = np.asarray(given).astype(str)
    if texts.ndim != 1 and texts.shape[1:] != (1,):
        raise DataError(f"y must hold one label for each row, got shape {texts.shape}.")
    spellings, first, inverse = np.unique(texts.ravel(), return_index=True, return_inverse=True)
    known = {key(name): i for i, name in enumerate(classes)}
    known |= {str(name): i for i, name in enumerate(classes)}
    if (yes := place_of_yes(classes)) is not None:
        known = {word: yes if truth else 1 - yes for word, truth in BOOLEANS.items()} | known

    def place(label: str, row: int) -> int:
        for form in forms(label):
            if form in known:
                return known[form]
        shown = ", ".join(map(repr, classes[:20])) + (", ..." if len(classes) > 20 else "")
        raise DataError(f"the label {label!r} in row {row} is not one of the classes {shown}.")

    return np.array(list(map(place, spellings.tolist(), first, strict=True)), np.int32)[inverse]
