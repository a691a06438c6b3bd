"""Dates as people write them, as days since 1970 in UTC."""

import datetime
import functools
import re
import warnings
import zoneinfo
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxnet.errors import DataError
from jaxnet.tables import cells

TRIPLE = r"^(?P<a>\d\d?)(?P<mark>[./-])(?P<b>\d\d?)[./-](?P<c>\d{4}|\d\d)(?P<time>(?:[ T,].*)?)$"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
DATE = (
    r"(?i)\d{4}[./-]\d\d?[./-]\d\d?(?:[ T,].*)?|\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d)(?:[ T,].*)?"
    rf"|(?:[a-z]+,? )?(?:\d\d?[a-z]*[ ./-]*{MONTH}|{MONTH} +\d\d?[a-z]*\b|\d{{4}}[ /-]{MONTH})"
    r"[ ,./-]*\d\d.*"
    r"|[12]\d{3}-(?:0[1-9]|1[0-2])"
)
COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:\.0)?"
RESPELLINGS = {
    f"^{COMPACT}$": r"\1-\2-\3",
    r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]": r"\1-\2-\3",
    r"^(\d\d?)([A-Za-z]{3})(\d{4}|\d\d):": r"\1 \2 \3 ",
    r"(\d:\d\d) ?(?:Uhr|uur|h|hrs)$": r"\1",
    r"^([12]\d{3})[/M](0?[1-9]|1[0-2])$": r"\1-\2-01",
    r"^(0?[1-9]|1[0-2])[./-]([12]\d{3})$": r"\2-\1-01",
    rf"(?i)^({MONTH})[ ,'/-]+(\d{{4}}|\d\d)$": r"1 \1 \2",
    rf"(?i)^(\d{{4}})[ /-]({MONTH})$": r"1 \2 \1",
    r"^(Q[1-4])[ /-]?(\d{4})$": r"\2\1",
    **{rf"^(\d{{4}})[ /-]?Q{q + 1}$": rf"\1-{3 * q + 1}-01" for q in range(4)},
}
"""Plainer spellings. A month or a quarter becomes its first day."""

LANGUAGES = ("de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "ru", "tr")
ZONE = r"^(?P<time>.*\d:\d\d.*?) +\[?(?P<zone>[A-Z]{3,5}|[A-Z]\w+/[\w/-]+)\]?(?P<year>(?: \d{4})?)$"
PLACES = [
    *(f"America/{c}" for c in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *(f"Europe/{c}" for c in ("London", "Lisbon", "Berlin", "Athens", "Moscow")),
    *(f"Asia/{c}" for c in ("Kolkata", "Tokyo", "Seoul", "Hong_Kong")),
    *(f"Australia/{c}" for c in ("Sydney", "Adelaide", "Perth")),
    *("America/Halifax", "Pacific/Honolulu", "Pacific/Auckland", "Africa/Johannesburg"),
]
"""Whose clocks give a name such as EST or CEST its meaning."""

LONGEST = 100
"""A longer cell is no date, and some of these patterns would take minutes to say so."""

DAY = 86_400_000
USUAL_YEAR = 1995
"""Years of two digits get the century that puts their middle nearest to this."""


def are_dates(texts: pd.Series) -> np.ndarray:
    """Which cells of `cells.text` look like dates."""
    return cells.matches(_tidy(texts), DATE)


def only_look_like_numbers(values: pd.Series) -> bool:
    """Whether all cells are like 20241231, or like 08.2024."""

    def fit(some: pd.Series) -> np.ndarray:
        texts = cells.text(some).dropna()
        return cells.matches(texts, rf"{COMPACT}|(?:0[1-9]|1[0-2])\.(?:19|20)\d\d")

    known = values[:200].dropna()
    seems_so = len(known) >= 10 and re.match(r"\d{8}|\d\d\.\d{4}$", str(known.iloc[0]).strip())
    return bool(seems_so and fit(known).all() and fit(values).all())


@dataclass(frozen=True)
class Format:
    """How a column of dates was spelt in training.

    Attributes:
        order: That of the numbers in 01/02/03, if it is known: "dmy", "mdy" or "ymd".
        has_dots: Whether they had dots between them. Otherwise, 01.02.03 has its day first.
        first_year: The earliest that two digits stand for.
    """

    order: str | None = None
    has_dots: bool = False
    first_year: int = 1970

    @classmethod
    def of(cls, values: pd.Series, order: str | None = None) -> tuple[Self, np.ndarray]:
        """The format of a column, which may be told its `order`, and its days."""
        texts = _distinct(values)[1] if values.dtype.kind != "M" else cells.text(values[:0])
        parts = cells.extract(texts, TRIPLE).dropna()
        has_dots = bool((parts["mark"] == ".").any())
        order = order or ("ymd" if _puts_year_first(parts) else _shown(texts, parts))
        found = cls(order or ("dmy" if has_dots else None), has_dots)
        days = found.read(values)
        years = _years(days[~np.isnan(days)])
        if not len(years):
            return found, days
        if 2 * _are_short(dated := texts[are_dates(texts)]).sum() <= len(dated):
            return replace(found, first_year=int(np.median(years)) - 50), days
        # The century turns in the widest gap between the years that occur.
        seen = np.unique(years % 100)
        gaps = np.diff(seen, append=seen[0] + 100)
        start = int(seen[gaps.argmax()] + (gaps.max() + 1) // 2)
        found = replace(found, first_year=start + 100 * round((USUAL_YEAR - 50 - start) / 100))
        return found, found.read(values)

    def read(self, values: pd.Series) -> np.ndarray:
        """With NaN for what is missing or no date. A cell's value never depends on the others."""
        if values.dtype.kind == "M":
            return _days(values)
        codes, texts = _distinct(values)
        texts = texts.where(cells.matches(texts, DATE))
        is_short, (texts, zones) = _are_short(texts), _without_zones(self._in_iso_order(texts))
        days = _days(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
        with warnings.catch_warnings(action="ignore"):
            spelled = pd.to_datetime(
                texts[np.isnan(days)], format="mixed", errors="coerce", utc=True
            )
        days[np.isnan(days)] = _days(spelled)
        if (is_short := is_short & ~np.isnan(days)).any():
            days[is_short] = self._in_century(days[is_short])
        for zone in zones[zones != ""].unique():
            days[zones == zone] = _in_utc(days[zones == zone], zone)
        return np.asarray(np.round(days * DAY)[codes] / DAY)

    def _in_iso_order(self, texts: pd.Series) -> pd.Series:
        """Rewrites 01/02/03 in ISO's order. Raises `DataError` if its own is in doubt."""
        parts = cells.extract(texts, TRIPLE).dropna()
        if parts.empty:
            return texts
        a, b, c = (parts[name].astype(int) for name in "abc")
        is_dotted = (parts["mark"] == ".").all() and not self.has_dots
        order = "dmy" if is_dotted or (self.order == "ymd" and c.max() > 99) else self.order
        if order != "ymd" and len(unclear := texts[parts.index][(a <= 12) & (b <= 12) & (a != b)]):
            shown = _shown(texts, parts)
            if shown and order not in (None, shown):
                raise DataError(
                    f"{cells.first(unclear)} is among dates that are not in the order of training, "
                    f"{order}. Write them as 2024-12-31."
                )
            if not (order := order or shown):
                raise DataError(
                    f"the date {cells.first(unclear)} may put the day or the month first. Write "
                    "it as 2024-12-31, or train with the kind 'date_dmy' or 'date_mdy'."
                )
        is_day_first = (a > 12) | ((b <= 12) & (order == "dmy"))
        day, month = a.where(is_day_first, b), b.where(is_day_first, a)
        year, month, day = (a, b, c) if order == "ymd" else (c, month, day)
        year = year.mask(year < 100, year + 2000)
        iso = year.astype(str) + "-" + month.astype(str) + "-" + day.astype(str)
        iso += parts["time"].str.lstrip(",")
        return texts.mask(texts.index.isin(iso.index), iso)

    def _in_century(self, days: np.ndarray) -> np.ndarray:
        years, months = _years(days), _as_dates(days).astype("M8[M]")
        shift = self.first_year + (years - self.first_year) % 100 - years
        moved = months + shift.astype("m8[Y]")
        return np.asarray(days + (moved.astype("M8[D]") - months.astype("M8[D]")).astype(int))


def parts(days: np.ndarray) -> list[np.ndarray]:
    """The days themselves, the month from 1, the weekday from Monday as 0, and the hour."""
    months = _as_dates(np.nan_to_num(days)).astype("M8[M]").astype(int) % 12 + 1
    return [days, np.where(np.isnan(days), np.nan, months), (days // 1 + 3) % 7, days % 1 * 24]


def _as_dates(days: np.ndarray) -> np.ndarray:
    return np.asarray(np.floor(days).astype(np.int64).astype("M8[D]"))


def _years(days: np.ndarray) -> np.ndarray:
    return np.asarray(_as_dates(days).astype("M8[Y]").astype(int) + 1970)


def _days(times: pd.Series) -> np.ndarray:
    moments = pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_localize(None).as_unit("ms")
    return np.asarray((moments.to_numpy() - np.datetime64(0, "ms")) / np.timedelta64(1, "D"))


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's place among the different ones, which are indexed by their first rows."""
    texts = cells.text(values)
    return texts.factorize(use_na_sentinel=False)[0], _tidy(texts.drop_duplicates())


def _tidy(texts: pd.Series) -> pd.Series:
    """With months in English, and a whole month as its first day."""
    texts = texts.mask(texts.str.len().fillna(0) > LONGEST)
    if cells.matches(texts, r"\d{4}-\d\d-\d\d.*").sum() == texts.count():
        return texts
    is_foreign = cells.matches(texts, r".*[^\d\s.,:/-]{3}.* \d{4}.*") & ~cells.matches(texts, DATE)
    if is_foreign.any():
        words = texts[is_foreign].str.lower().str.split()
        english = [" ".join(_months().get(w.rstrip("."), w) for w in row) for row in words]
        texts = texts.copy()
        texts[is_foreign] = [" ".join(text.split()) for text in english]
    for pattern, plainer in RESPELLINGS.items():
        texts = texts.str.replace(pattern, plainer, regex=True)
    return texts


@functools.cache
def _months() -> dict[str, str]:
    from babel.dates import get_month_names

    english = get_month_names("abbreviated", locale="en")
    return {"de": ""} | {
        name.lower().rstrip("."): english[month]
        for language in LANGUAGES
        for names in (get_month_names(w, locale=language) for w in ("wide", "abbreviated"))
        for month, name in names.items()
    }


def _are_short(texts: pd.Series) -> np.ndarray:
    """Which have a year of two digits. Four digits may also be an offset, or part of a second."""
    without_clock = texts.str.replace(r"\d:\d\d[\d:.,]*( ?[+-]\d{4})?", "", regex=True)
    return ~cells.matches(without_clock, r".*\d{4}.*")


def _puts_year_first(parts: pd.DataFrame) -> bool:
    """Whether the first of three numbers cannot be a day, or the last behaves more like one."""
    a, c = parts["a"].astype(int), parts["c"].astype(int)
    is_like_days = c.max() >= 28 and c.nunique() > max(20, 2 * a.nunique())
    return bool(c.between(1, 31).all() and (a.max() > 31 or is_like_days))


def _shown(texts: pd.Series, parts: pd.DataFrame) -> str | None:
    """The order that dates such as 31/12/2024 show."""
    day_first, month_first = (texts[parts.index[parts[n].astype(int) > 12]] for n in "ab")
    if len(day_first) and len(month_first):
        examples = f"{cells.first(day_first)}, and {cells.first(month_first)}"
        raise DataError(f"some dates put the day first and some the month: {examples}.")
    return "dmy" if len(day_first) else "mdy" if len(month_first) else None


def _without_zones(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The times, and the names of their zones. A name beside an offset is left out."""
    texts = texts.str.replace(r" ?(?:UTC|GMT)?([+-]\d\d:?\d\d) ?[A-Z(\[].*$", r"\1", regex=True)
    texts = texts.str.replace(r" ?(?:UTC|GMT)([+-]\d)", r"\1", regex=True)  # Not POSIX's sign.
    found = cells.extract(texts, ZONE)
    return (found["time"] + found["year"]).fillna(texts), found["zone"].fillna("")


def _in_utc(days: np.ndarray, zone: str) -> np.ndarray:
    """A zone that is not known counts as UTC."""
    if "/" in zone and zone in zoneinfo.available_timezones():
        local = pd.to_datetime(np.round(days * DAY), unit="ms")
        is_summer = np.ones(len(days), bool)
        return _days(pd.Series(local.tz_localize(zone, is_summer, "shift_forward")))
    for place in map(zoneinfo.ZoneInfo, PLACES):
        for moment in (datetime.datetime(2020, month, 1, tzinfo=place) for month in (1, 7)):
            if moment.tzname() == zone and (offset := moment.utcoffset()):
                return np.asarray(days - offset / datetime.timedelta(days=1))
    return days
