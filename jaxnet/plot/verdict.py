"""The report's opening: how good the model is, and how far to trust that, in plain words."""

from collections.abc import Sequence
from typing import Any

from jaxnet.model.scores import LOWER_IS_BETTER, number
from jaxnet.plot.judged import Judged
from jaxnet.plot.markup import Html, joined, own, say, tag
from jaxnet.plot.outcome import BETTER, NO_BETTER, Outcome, by_lead
from jaxnet.plot.targets import names_of
from jaxnet.plot.words import meaning

FEW_ROWS = 30
SOURCES = {
    True: "The model was not trained on them.",
    False: "They are rows that the model was trained on, so the figures flatter it.",
    None: "If the model was trained on any of them, the figures flatter it.",
}
SEEN = (
    "They match the table that the model was trained on, so the figures flatter it. Judge it on "
    "other rows."
)


def verdict(
    given: Any, judged: Judged | None, outcomes: Sequence[Outcome], held_out: bool | None
) -> Html:
    """A search's own estimate comes first, unless the rows at hand can be believed instead."""
    standing, estimate = _estimate(given) if hasattr(given, "estimate_") else (None, Html())
    subject = say("It predicts {}.", joined((tag("b", own(n)) for n in names_of(given)), ", "))
    alone = _box(
        standing == BETTER, f"The model {standing}.", tag("p", subject), tag("p", estimate)
    )
    if judged is None:
        return alone if standing else tag("p", "No rows were given, so the model is not judged.")
    is_seen = held_out is None and judged.seem_trained_on
    count, total = judged.data.count, judged.total
    rows = f"{count:,} rows" + f", drawn at random from {total:,}" * (count < total)
    source = f"from {rows}. {SEEN if is_seen else SOURCES[held_out]}"
    held_out = False if is_seen else held_out
    boxes = [_on_rows(outcome, held_out, len(outcomes) > 1) for outcome in outcomes]
    if 0 < len(outcomes) < len(names_of(given)):
        boxes.append(
            tag("p", f"Only these {len(outcomes)} targets are shown, except in the scores.")
        )
    if standing and not held_out and (held_out is False or standing != BETTER):
        return joined([alone, tag("p", f"What follows is {source}"), *boxes])
    notes = [f"The figures on this page are {source}", estimate]
    return joined([*boxes, *(tag("p", note) for note in notes if note)])


def _on_rows(outcome: Outcome, held_out: bool | None, is_one_of_several: bool) -> Html:
    standing, count = outcome.standing(), len(outcome.truth)
    where = "On these rows, the" if held_out is None else "The"
    headline, findings = f"{where} model {standing}.", outcome.findings()
    if held_out is False:
        headline = "These figures flatter the model: it was trained on these rows."
        if standing == NO_BETTER:
            headline = f"Even on the rows that it was trained on, the model {standing}."
    elif count < FEW_ROWS:
        standing, headline = "", "These rows are too few to judge the model by."
    else:
        doubt = "Going by {} rows, {} (95% confidence)."
        findings.append(say(doubt, f"{count:,}", outcome.doubt()))
    return _box(
        standing == BETTER and held_out is not False,
        say("{}: {}", own(outcome.name), headline) if is_one_of_several else headline,
        tag("p", say("It predicts {}.", outcome.subject())),
        tag("ul", *(tag("li", finding) for finding in findings)),
    )


def _estimate(magic: Any) -> tuple[str, Html]:
    """A search's standing, and its estimate in words."""
    metric, score, baseline = (magic.estimate_[key] for key in ("metric", "score", "baseline"))
    error, size = magic.estimate_.get("error"), max(abs(score), abs(baseline))
    words = say(
        "In training, it was tested on rows that were kept back ({}). By that test, expect its {} "
        "on new rows to be <b>{}</b>{}, where a constant guess gets {}. This score is {}.",
        magic.split_,
        metric,
        number(score, size),
        f", give or take {number(error, size)}" if error else "",
        number(baseline, size),
        meaning(metric),
    )
    lead = baseline - score if metric in LOWER_IS_BETTER else score - baseline
    if error is None and lead > 0:  # Older files have no error.
        return "did better than guessing when it was tested in training", words
    # The error allows for the luck of a later test too. Half of it is the estimate's own.
    return by_lead(lead, (error or 0) / 2), words


def _box(is_good: bool, headline: object, *parts: Html) -> Html:
    return tag("div.verdict" + ".good" * is_good, tag("p", tag("strong", headline)), *parts)
