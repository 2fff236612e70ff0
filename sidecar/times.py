"""Dates and times as people and models type them, and as results show them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from sidecar.errors import Invalid

_NUMBERS = re.compile(r"(\d{1,4})\s*[-/.年]\s*(\d{1,2})\s*[-/.月]\s*(\d{1,4})\s*[日号]?")
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y%m%d")
_AGO = re.compile(r"(\d{1,5})\s*([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 168}
_DAYS_BACK = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1}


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


def parse_time(typed: str, *, end: bool = False) -> float:
    """`24h`, `7d` or `2w` ago, an ISO time, or the start of a local day. With `end`, the day's end."""
    text = typed.strip().lower()
    if ago := _AGO.fullmatch(text):
        return datetime.now().timestamp() - int(ago[1]) * _HOURS[ago[2]] * 3600
    with suppress(ValueError, OverflowError, OSError):
        if ":" in text:
            return datetime.fromisoformat(text.upper()).timestamp()
    try:
        day = date.today() - timedelta(days=_DAYS_BACK[text]) if text in _DAYS_BACK else parse_day(typed[:80])
        return datetime.combine(max(day, date(1970, 1, 3)), time.max if end else time.min).timestamp()
    except (Invalid, ValueError, OverflowError, OSError) as error:
        raise Invalid(f"{error} A time such as 2026-12-31T18:00, or 24h, 7d or 2w, will also do.") from None


def iso(seconds: float) -> str:
    """In local time, with its offset. Windows knows local time only from 1970 to 3000."""
    return (
        datetime.fromtimestamp(min(max(seconds, 2 * 86400), 3.2e10))
        .astimezone()
        .isoformat(timespec="seconds")
    )


def minute(seconds: float) -> str:
    return iso(seconds)[:16].replace("T", " ")
