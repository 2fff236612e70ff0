"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from sidecar.errors import Invalid

_NUMBERS = re.compile(r"(\d{1,4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,4})\s*[日号]?")
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y%m%d")


def parse_day(typed: str) -> date:
    """Refuses a date such as 01/02/2026, which is not the same day everywhere."""
    text = typed.strip()
    days = set()
    if numbers := _NUMBERS.fullmatch(text):
        a, b, c = map(int, numbers.groups())
        for year, month, day in ((a, b, c), (c, b, a), (c, a, b)):
            with suppress(ValueError):
                days.add(date(year if year > 999 else 0, month, day))
    words = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)|[,.-]", " ", text).split())
    for spelling in () if numbers else _NAMED:
        with suppress(ValueError):
            days.add(datetime.strptime(words, spelling).date())
    if len(days) != 1:
        cause = "could be two different days" if days else "is not a date"
        raise Invalid(f"{typed!r} {cause}. Write it like 2026-12-31.")
    return days.pop()


def end_of(value: object) -> float:
    """The last second of a day, or the moment of a time or of a count of epoch milliseconds."""
    text = str(value)
    if text.isdecimal() and 10 < len(text) < 15:
        return int(text) / 1000
    if ":" in text:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    day = parse_day(text)
    return datetime(day.year, day.month, day.day, 23, 59, 59, tzinfo=UTC).timestamp()
