"""Times as people and models give them, and as results show them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from sidecar.errors import Invalid
from sidecar.memory.days import parse_day

_AGO = re.compile(r"(\d{1,5})\s*([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 168}
_DAYS_BACK = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1}


def parse_moment(typed: str, *, end: bool = False) -> float:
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
