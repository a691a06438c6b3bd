"""One thing that a model predicts, as a report tells of it."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from jaxnet.plot.markup import Html, tag

BETTER = "is clearly better than guessing"
UNCLEAR = "is not clearly better than guessing: its lead could be luck"
NO_BETTER = "is no better than guessing"


class Moves(NamedTuple):
    """Which outputs to follow as a column changes, their `names`, and their `axis`'s name."""

    places: list[int]
    names: list[str]
    axis: Html
    written: Callable[[float], str]
    are_chances: bool = False


@dataclass(frozen=True)
class Outcome(abc.ABC):
    """The `truth` and what was `said` for each row. Its outputs start at `place` in the model's."""

    name: str
    truth: np.ndarray
    said: np.ndarray
    place: int

    @abc.abstractmethod
    def subject(self) -> Html:
        """What is predicted, to end a sentence."""

    @abc.abstractmethod
    def standing(self) -> str:
        """How the model compares with a constant guess, such as `BETTER`."""

    @abc.abstractmethod
    def findings(self) -> list[Html]:
        """How good it is, in sentences."""

    @abc.abstractmethod
    def doubt(self) -> Html:
        """How far the main figure could differ on other rows."""

    @abc.abstractmethod
    def pictures(self) -> Html: ...

    @abc.abstractmethod
    def errors(self) -> np.ndarray:
        """How wrong each row is. A right one has 0."""

    @abc.abstractmethod
    def compared(self, row: int) -> tuple[object, object]:
        """A row's truth and its prediction, to show."""

    def explained(self) -> tuple[np.ndarray, Html]:
        """For each row, the output whose reasons are given; and that in words."""
        return np.full(len(self.said), self.place), Html("the prediction")

    @abc.abstractmethod
    def pushed(self, part: float) -> str:
        """What a reason adds to the output that is `explained`."""

    @abc.abstractmethod
    def moves(self, swings: np.ndarray) -> Moves:
        """What to draw, if each of the model's outputs `swings` by so much."""


def margin(values: np.ndarray) -> float:
    """Half the width of the 95% confidence interval of their mean."""
    if len(values) < 2:
        return np.inf
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def by_lead(lead: float, error: float) -> str:
    """The standing of a model that is ahead of a constant guess by ``lead +- error``."""
    return BETTER if lead > error else UNCLEAR if lead > 0 else NO_BETTER


def grid(*figures: Html) -> Html:
    return tag("div.pictures", *figures)
