"""The dates in a text, however they are spelled. The text is in lower case, with single spaces."""

import contextlib
import datetime
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_LANGUAGES = "en de fr es it pt nl pl cs sk sl hr hu ro bg ru uk el tr sv da nb fi et lv lt ca id ar he hi"
_MONTH_KEYS = "january february march april may june july august september october november december"
_YEAR, _DAY = r"(?P<year>\d{4})", r"(?P<day>\d{1,2})(?:st|nd|rd|th|er|o|\.)?"
_MONTH = r"(?P<name>[^\s\d.,/|()-]{3,})\.?"
_YEAR_OR_SHORT_DATE = re.compile(r"\d{4}|-\d\d|[/.]\d\d?[/.]\d|年")
# The year before the first of each Japanese era, by its name and by its initial.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867, "r": 2018, "h": 1988, "s": 1925}
_ERA_YEAR = rf"(?<![a-z])(?P<era>{'|'.join(_ERAS)})\.? ?(?P<year>\d{{1,2}}|元)"
_FORMS = tuple(
    re.compile(rf"(?<!\d)(?<!\d\.){form}(?!\d)")
    for form in (
        rf"{_ERA_YEAR} ?[年./-] ?(?P<month>\d{{1,2}}) ?[月./-] ?(?P<day>\d{{1,2}})(?: ?日)?",
        rf"{_YEAR} ?[年년] ?(?P<month>\d{{1,2}}) ?[月월] ?(?P<day>\d{{1,2}})(?: ?[日일])?",
        rf"{_YEAR}(?P<mark>[-/.]) ?(?P<month>\d{{1,2}})(?P=mark) ?(?P<day>\d{{1,2}})",
        r"(?P<day>\d{1,2})(?P<mark>[-/.]|\. )(?P<month_or_day>\d{1,2})(?P=mark)(?P<year>\d{4}|(?<! )\d\d)",
        rf"{_DAY}[ -]?(?:of |de |d')?{_MONTH},?[ -](?:del? )?(?P<year>\d{{4}}|(?<=-)\d\d)",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_YEAR}\.? {_MONTH} {_DAY}",
    )
)
_WITHOUT_A_YEAR = tuple(
    re.compile(rf"(?<![\w.,/-]){form}(?![\w/]|[.,-]\d)")
    for form in (
        r"(?P<day>\d\d)/(?P<month_or_day>\d\d)",
        r"(?P<day>\d\d)\.(?P<month_or_day>\d\d)\.",
        rf"{_DAY}[ -]?{_MONTH}",
        rf"{_MONTH} {_DAY}",
    )
)


class FoundDate(NamedTuple):
    span: tuple[int, int]
    date: datetime.date
    # "dmy" or "mdy" if only the order of its numbers makes it this date, and else empty.
    order: str


def find_dates(text: str) -> Iterator[FoundDate]:
    """01/02/2026 gives both of its readings."""
    # Most text has no date, and this search is far quicker than the forms'.
    forms = _FORMS if _YEAR_OR_SHORT_DATE.search(text) else ()
    for match in (each for form in forms for each in form.finditer(text)):
        parts = match.groupdict()
        year = int(parts["year"].replace("元", "1"))
        years = (1900 + year, 2000 + year) if len(parts["year"]) == 2 else (year,)
        yield from _readings(match, (_ERAS[parts["era"]] + year,) if "era" in parts else years)


def find_dates_without_a_year(text: str, near: Collection[datetime.date]) -> Iterator[FoundDate]:
    """As a statement prints them. Each gets the year that puts it within half a year of one of the dates `near`."""
    years = sorted({each.year + step for each in near for step in (-1, 0, 1)})
    for match in (each for form in (_WITHOUT_A_YEAR if near else ()) for each in form.finditer(text)):
        yield from (each for each in _readings(match, years) if any(abs(each.date - one).days < 184 for one in near))


def _readings(match: re.Match[str], years: Sequence[int]) -> Iterator[FoundDate]:
    parts = match.groupdict()
    day = int(parts["day"])
    if "name" in parts:
        readings = [(month, day, "") for month in _months().get(parts["name"], ())]
    elif "month" in parts:
        readings = [(int(parts["month"]), day, "")]
    else:
        readings = [(int(parts["month_or_day"]), day, "dmy"), (day, int(parts["month_or_day"]), "mdy")]
    for year, (month, day, order) in itertools.product(years, readings):
        with contextlib.suppress(ValueError):
            yield FoundDate(match.span(), datetime.date(year, month, day), order)


@functools.cache
def _months() -> dict[str, set[int]]:
    """By name. A few names mean different months in different languages."""
    # Imported here: it takes a moment to load, and only evidence needs it.
    from dateparser.languages.loader import default_loader

    months = defaultdict(set)
    for locale in default_loader.get_locales(_LANGUAGES.split()):
        for number, month in enumerate(_MONTH_KEYS.split(), 1):
            for name in locale.info[month]:
                months[name.casefold().rstrip(".")].add(number)
    return dict(months)
