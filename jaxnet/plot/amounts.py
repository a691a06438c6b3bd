"""What a report says and draws of a predicted value."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jaxnet.model.scores import number
from jaxnet.plot.canvas import BLUE, GREY, ORANGE, cloud
from jaxnet.plot.charts import axes, chart
from jaxnet.plot.markup import Html, own, say, tag
from jaxnet.plot.outcome import BETTER, Moves, Outcome, by_lead, grid, margin
from jaxnet.plot.words import amount, hundredths, with_unit

MOST_BINS, INTERVAL_ROWS = 41, 2000


@dataclass(frozen=True)
class Amount(Outcome):
    """A number. `coverage` has the share that was reached for each that was asked."""

    unit: str
    coverage: Mapping[float, float]

    def subject(self) -> Html:
        return say("{}, a number", tag("b", own(self.name)))

    def errors(self) -> np.ndarray:
        return np.asarray(np.abs(self.said - self.truth))

    def standing(self) -> str:
        """The median is the best constant by the size of a miss, and the mean by its square."""
        misses, truth = self.errors(), self.truth
        leads = np.abs(truth - np.median(truth)) - misses, (truth - truth.mean()) ** 2 - misses**2
        plain, squared = (by_lead(lead.mean(), margin(lead)) for lead in leads)
        return BETTER if squared == BETTER else plain

    def findings(self) -> list[Html]:
        misses, mean = self.errors(), self.truth.mean()
        usual = misses.mean(), mean, np.abs(self.truth - mean).mean()
        found = [
            say(
                "On average it misses by <b>{}</b>. Always guessing the average, {}, misses by {}.",
                *map(self.written, usual),
            ),
            say(
                "Half of its misses are within {}, and 9 in 10 are within {}.",
                *map(self.written, np.quantile(misses, [0.5, 0.9], method="higher")),
            ),
        ]
        if 0.9 in self.coverage:
            held = "Its ranges should hold the truth in 90 of 100 rows. Here they hold it in {}."
            found.append(say(held, hundredths(self.coverage[0.9])))
        return found

    def doubt(self) -> Html:
        mean, error = self.errors().mean(), margin(self.errors())
        ends = map(self.written, (max(0, mean - error), mean + error))
        return say("its true average miss is probably between {} and {}", *ends)

    def written(self, output: float) -> str:
        return amount(number(output, self.errors().mean()), self.unit)

    def pushed(self, part: float) -> str:
        return "+" * bool(part > 0) + self.written(part)

    def compared(self, row: int) -> tuple[object, object]:
        return self.written(self.truth[row]), self.written(self.said[row])

    def moves(self, swings: np.ndarray) -> Moves:
        return Moves([self.place], [self.name], self._named("Predicted"), self.written)

    def pictures(self) -> Html:
        last = self._coverage() if self.coverage else self._sizes()
        return grid(self._against_actual(), self._residuals(), last)

    def _named(self, what: str) -> Html:
        return say("{} {}", what, with_unit(self.name, self.unit))

    def _against_actual(self) -> Html:
        count = cloud(ax := axes(), self.truth, self.said)
        ax.axline((self.truth.mean(),) * 2, slope=1, color=ORANGE, lw=1)
        note = f"A dot for each of {count:,} rows. A perfect model would put them on the line."
        names = self._named("Actual"), self._named("Predicted")
        return chart(ax, "Predicted against actual", note, *names)

    def _residuals(self) -> Html:
        cloud(ax := axes(), self.said, self.truth - self.said)
        ax.axhline(0, color=ORANGE, lw=1)
        note = "Above the line, the model said too little. Below it, too much."
        return chart(ax, "Residuals", note, self._named("Predicted"), self._residual_name)

    @property
    def _residual_name(self) -> Html:
        return with_unit("Actual less predicted", self.unit)

    def _sizes(self) -> Html:
        ax, reach = axes(), self.errors().max() or 1
        bins = min(MOST_BINS, int(2 * len(self.truth) ** 0.5) | 1)
        ax.hist(self.truth - self.said, bins, range=(-reach, reach), color=BLUE)
        ax.locator_params(axis="y", integer=True)
        note = "The narrower the heap around 0, the better."
        return chart(ax, "The sizes of the misses", note, self._residual_name, "Rows")

    def _coverage(self) -> Html:
        ax, (asked, reached) = axes(), 100 * np.array(list(self.coverage.items())).T
        ax.plot([asked[0], 100], [asked[0], 100], "--", color=GREY, lw=1)
        ax.plot(asked, reached, "o-", color=BLUE, ms=4)
        pairs = (f"{a:.0%} holds {hundredths(r)}%" for a, r in self.coverage.items())
        note = "Honest ranges lie on the dashed line. "
        note += f"In {min(INTERVAL_ROWS, len(self.truth)):,} rows, {', '.join(pairs)}."
        names = "Coverage asked for (%)", "Rows whose truth is in their range (%)"
        return chart(ax, "Interval coverage", note, *names)
