"""Numbers and scores, as the report says them to someone who is no statistician."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from jaxnet.model.scores import LOWER_IS_BETTER
from jaxnet.plot.markup import Html, own, say, tag

LONGEST_CELL = 300
MEANINGS = {
    "loss": "a penalty for wrong and for unsure answers",
    "accuracy": "the share of rows that are right",
    "label_accuracy": "the share of single labels that are right",
    "balanced_accuracy": "the share that is right, if all classes count alike",
    "f1": "a blend of how many it finds and how many of its finds are right",
    "macro_f1": "a blend of how many of each class it finds and how many of its finds are right",
    "roc_auc": "how often a row of a class ranks above a row outside it",
    "average_precision": "how many of its finds are right, over all thresholds",
    "rmse": "the size of a miss, if large ones count for more",
    "mae": "the average size of a miss",
    "r2": "the share of the variation that it accounts for",
}


def meaning(score: str) -> str:
    direction = f"{'lower' if score in LOWER_IS_BETTER else 'higher'} is better"
    return f"{MEANINGS[score]}; {direction}" if score in MEANINGS else direction


def amount(figure: str, unit: str) -> str:
    """A currency's sign comes before the `figure`, and another unit after it."""
    if unit and unicodedata.category(unit[-1]) == "Sc":
        return "-" * figure.startswith("-") + unit + figure.removeprefix("-")
    return f"{figure} {unit}".strip()


def hundredths(share: float, beside: float = np.inf) -> str:
    """A share out of 100, never rounded to none or all, and finely if it is `beside` another."""
    nearest = 100 * min(share, 1 - share)
    places = int(nearest < 5 or 0 < abs(share - beside) < 0.03)
    places = 0 if nearest < 1e-9 else max(places, -int(np.floor(np.log10(nearest))))
    return f"{100 * share:.{places}f}"


def percent(share: float) -> str:
    return f"{hundredths(float(np.clip(share, 0.001, 0.999)))}%"


def quoted(name: object) -> Html:
    return say("“{}”", own(name))


def with_unit(name: str, unit: str) -> Html:
    return say("{} ({})", own(name), unit) if unit else own(name)


def cell(value: Any) -> Html:
    """A table's cell as it was written. Only a long text is cut."""
    text = "" if np.ndim(value) == 0 and pd.isna(value) else str(value).strip()
    text = text.removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else text
    if not text:
        return tag("small", "empty")
    return own(text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…")
