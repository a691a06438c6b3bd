"""Which texts say nothing that a table's other columns do not. A net would only memorize them."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import Ridge

from jaxnet.errors import warn
from jaxnet.magic.folds import Fold
from jaxnet.tables.columns import Column
from jaxnet.tables.examples import Examples

TESTED_ROWS, TESTED_CLASSES, SHUFFLES = 8000, 32, 32
SIGNIFICANT = 3.0
"""In standard deviations of what shuffled rows give."""
IDLE = "its text seems to add nothing to the other columns"


def screened(examples: Examples, folds: list[Fold]) -> Examples:
    """Without the texts that every fold would go without. That only saves their cost."""
    encoding, data = examples.encoding, examples.data
    idle = list(encoding.texts)
    for fold in folds:
        found = idle_texts(examples, fold.train)
        if not (idle := [name for name in idle if name in found]):
            return examples
    for name in idle:
        warn(f"Column {name!r} is ignored: {IDLE}.")
    x = np.delete(data.x, np.concatenate([encoding.texts[name] for name in idle]), axis=1)
    encoding = encoding.with_columns([Column(name, "ignored", IDLE) for name in idle])
    return replace(examples, encoding=encoding, data=replace(data, x=x))


def idle_texts(examples: Examples, rows: np.ndarray) -> list[str]:
    """The texts that `rows`, a fold's training rows, give no reason to use beside other columns.

    The test is whether their inputs covary with what a linear model of the others gets wrong.
    """
    encoding, rng = examples.encoding, np.random.default_rng(0)
    if not encoding.is_mixed:
        return []
    rows = rng.permutation(rows)[:TESTED_ROWS]
    x, y = examples.data.x[rows], examples.data.y[rows]
    if examples.task.classes:
        y = np.eye(min(TESTED_CLASSES, len(examples.task.classes)))[y % TESTED_CLASSES]
    others = np.delete(x, np.concatenate([*encoding.texts.values()]), axis=1).astype(float)
    errors = y - Ridge().fit(others, y).predict(others).reshape(y.shape)
    errors = (errors / (errors.std() or 1)).astype(np.float32)

    def is_idle(own: np.ndarray) -> bool:
        by_chance = [np.square(own.T @ rng.permutation(errors)).sum() for _ in range(SHUFFLES)]
        found = np.square(own.T @ errors).sum()
        return bool(found <= np.mean(by_chance) + SIGNIFICANT * np.std(by_chance))

    return [name for name, places in encoding.texts.items() if is_idle(x[:, places])]
