"""What a report says and draws of a predicted class, or of a yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from jaxnet.data.labels import BOOLEANS
from jaxnet.model.scores import number
from jaxnet.plot import chances
from jaxnet.plot.markup import Html, joined, own, say, tag
from jaxnet.plot.outcome import BETTER, Moves, Outcome, by_lead, grid, margin
from jaxnet.plot.predictions import wrong_leads
from jaxnet.plot.words import hundredths, percent, quoted

MOST_FOLLOWED, MOST_LISTED = 4, 6
RANKS = "tells the classes apart, but is not clearly right more often than a constant guess"


@dataclass(frozen=True)
class Choice(Outcome):
    """One of the `classes`, by its index. `outputs` has a score for each, if not a probability."""

    classes: Sequence[str]
    outputs: np.ndarray
    are_chances: bool

    @property
    def _hits(self) -> np.ndarray:
        return np.asarray(self.said == self.truth)

    @property
    def _commonest(self) -> int:
        return int(np.bincount(self.truth).argmax())

    def subject(self) -> Html:
        names = list(map(quoted, self.classes))
        answers = say("{} or {}", joined(names[:-1], ", "), names[-1])
        answers = answers if len(names) <= MOST_LISTED else say("one of {} classes", len(names))
        return say("{}: {}", tag("b", own(self.name)), answers)

    def standing(self) -> str:
        """With a rare class, a useful model may be right less often than one that ignores it."""
        is_usual = self.truth == self._commonest
        leads = self._hits.astype(float) - is_usual
        standing, scores = by_lead(leads.mean(), margin(leads)), self.outputs[:, self._commonest]
        return RANKS if standing != BETTER and _tells(scores, is_usual) else standing

    def findings(self) -> list[Html]:
        ours, guess = self._hits.mean(), (self.truth == self._commonest).mean()
        return [
            say(
                "Of 100 rows, it gets <b>{}</b> right. Always guessing {} gets {} right.",
                hundredths(ours, guess),
                quoted(self.classes[self._commonest]),
                hundredths(guess, ours),
            ),
            *self._details(),
        ]

    def _details(self) -> list[Html]:
        if self._hits.all():
            return []
        pairs = np.stack([self.truth, self.said], axis=1)[~self._hits]
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        names = (quoted(self.classes[k]) for k in pairs[counts.argmax()])
        mistake = "Its commonest mistake is to take {} for {}: {} of its {} mistakes."
        return [say(mistake, *names, f"{counts.max():,}", f"{counts.sum():,}")]

    def doubt(self) -> Html:
        return say("it probably gets between {} and {} of 100 right", *_range(self._hits))

    def errors(self) -> np.ndarray:
        return wrong_leads(self.outputs, self.truth, self.said)

    def compared(self, row: int) -> tuple[object, object]:
        true, said = (own(self.classes[k[row]]) for k in (self.truth, self.said))
        sure = tag("small", f"({percent(self.outputs[row, self.said[row]])} likely)")
        return true, say("{} {}", said, sure) if self.are_chances else said

    def explained(self) -> tuple[np.ndarray, Html]:
        return self.place + self.said, Html("the probability of its answer")

    def pushed(self, part: float) -> str:
        if not self.are_chances:
            return f"{part:+.2g}"
        return f"{100 * part:+.{1 if abs(part) < 0.1 else 0}f}%"

    def moves(self, swings: np.ndarray) -> Moves:
        most = sorted(np.argsort(-swings[self.place :][: len(self.classes)])[:MOST_FOLLOWED])
        places, names = [self.place + k for k in most], [self.classes[k] for k in most]
        if not self.are_chances:
            return Moves(places, names, Html("Score"), number)
        return Moves(places, names, Html("Probability"), percent, True)

    def pictures(self) -> Html:
        if not self.are_chances:
            return Html()
        sure = self.outputs[np.arange(len(self.said)), self.said]
        names = "Probability given to its answer", "Rows in which it was right"
        return grid(chances.calibration(self._hits, sure, *names), chances.surest(self._hits, sure))


@dataclass(frozen=True)
class YesNo(Choice):
    """Two classes. The `positive` one is said if the model's output at `place` is high enough."""

    positive: int
    threshold: float

    @property
    def _name(self) -> Html:
        """A bare 1 or yes says little without the target's name."""
        label = self.classes[self.positive]
        is_bare = label.isdigit() or label.lower() in BOOLEANS
        return say("“{} = {}”", own(self.name), own(label)) if is_bare else quoted(label)

    def standing(self) -> str:
        """A threshold that was moved gives up right answers on purpose, so they are no measure."""
        is_true, is_said = self.truth == self.positive, self.said == self.positive
        is_useful = self.threshold != 0.5 and _tells(1 * is_said, is_true)
        return BETTER if is_useful else super().standing()

    def _details(self) -> list[Html]:
        is_true, is_said = self.truth == self.positive, self.said == self.positive
        finds = say("No row here really is {}.", self._name)
        if is_true.any():
            found = hundredths(is_said[is_true].mean())
            finds = say("Of 100 rows that really are {}, it finds <b>{}</b>.", self._name, found)
        flags = say("It calls no row {}.", self._name)
        if is_said.any():
            right = hundredths(is_true[is_said].mean())
            flags = say("Of 100 that it calls {}, <b>{}</b> really are.", self._name, right)
        rule = "It says {} when it puts the probability above {}."
        if self.threshold != 0.5:
            aim = "miss fewer" if self.threshold < 0.5 else "raise fewer false alarms"
            rule += f" That was set to {aim}, and not to be right most often."
        return [say("{} {}", finds, flags), say(rule, self._name, f"{100 * self.threshold:.3g}%")]

    def doubt(self) -> Html:
        if not len(found := self._hits[self.truth == self.positive]):
            return super().doubt()
        finds = "{}, and finds between {} and {} of 100 that are {}"
        return say(finds, super().doubt(), *_range(found), self._name)

    def explained(self) -> tuple[np.ndarray, Html]:
        return np.full(len(self.said), self.place), say("the probability of {}", self._name)

    def moves(self, swings: np.ndarray) -> Moves:
        return Moves([self.place], [self.name], say("Probability of {}", self._name), percent, True)

    def pictures(self) -> Html:
        is_true, chance = self.truth == self.positive, self.outputs[:, self.positive]
        if is_true.all() or not is_true.any():
            return Html()
        names = say("Probability given to {}", self._name), say("Rows that are {}", self._name)
        return grid(
            *chances.rankings(is_true, chance, self.threshold, self._name),
            chances.calibration(is_true, chance, *names, self.threshold),
        )


def _tells(scores: np.ndarray, is_in: np.ndarray) -> bool:
    """Whether the `scores` are clearly higher for the rows that are in a class."""
    if is_in.all() or not is_in.any():
        return False
    test = stats.mannwhitneyu(scores[is_in], scores[~is_in], alternative="greater")
    return bool(test.pvalue < 0.005)


def _range(hits: np.ndarray) -> list[str]:
    low, high = chances.interval(hits)
    return [hundredths(low, high), hundredths(high, low)]
