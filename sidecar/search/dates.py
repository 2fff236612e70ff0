"""The days that a query names, in English or Chinese, as periods of local time."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from sidecar.search.words import AFTER_MODAL, STOP_WORDS, UNITS
from sidecar.times import DAY, MONTH, month_number, possible_days

Days = tuple[date, date]  # the first, and the one after the last
_Parser = Callable[[re.Match[str], date], list[Days]]

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DIGITS = {
    **{digit: value for value, digit in enumerate("零一二三四五六七八九")},
    "两": 2,
    "〇": 0,
    "日": 7,
    "天": 7,
}
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_NAMED_DAYS = {
    0: "today|tonight|this (?:morning|afternoon|evening)|今天|今日|今早|今晚",
    1: "yesterday|last night|昨天|昨日|昨晚",
    2: "day before yesterday|(?<![目之以提当])前天",
    3: "大前天",
}
_SHIFTS = {
    "this": 0,
    "last": 1,
    "previous": 1,
    "这": 0,
    "本": 0,
    "今": 0,
    "上": 1,
    "去": 1,
    "上上": 2,
    "前": 2,
}
_SEASONS = {
    "spring": 3,
    "summer": 6,
    "autumn": 9,
    "fall": 9,
    "winter": 12,
    "春": 3,
    "夏": 6,
    "秋": 9,
    "冬": 12,
}
_YEARS_BACK = 12  # how far a date with no year reaches
_A_FEW = (2, 5)  # the least and the most that "a few" or "several" can mean
_RECENT_DAYS = 14  # what "recently" means

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|(?:a )?(?:few|couple(?: of)?)|several|{'|'.join(_NUMBERS)})"
_UNIT = "(?P<unit>day|week|month|year)s?"
_HAN_NUMBER = r"[\d一二两三四五六七八九十]{1,3}"
_HAN_COUNT = f"(?P<count>{_HAN_NUMBER}|几)个?"
_HAN_UNIT = "(?P<unit>天|日(?!志)|周(?![期围边])|星期|礼拜|月|年)"
_HAN_YEAR = r"(?:(?P<year>(?:19|20)\d\d|二[零〇][零〇一二三四五六七八九]{2}) ?年|(?P<shift>今|去|前)年)"
_HAN_WEEK = "个?(?:周|星期|礼拜)"
_HAN_SHIFT = "(?<![线以马加晚早版脚文基成样副])(?P<shift>上上|上|这|本)"


class Period(NamedTuple):
    start: int  # milliseconds
    end: int


class Dates(NamedTuple):
    periods: list[Period]
    likeliest: list[Period]  # where a date has no year, only its latest occurrence
    rest: str  # the text without them
    spelled: str  # the dates that have digits, which may also be meant as text


def find_dates(text: str, today: date) -> Dates:
    found: list[list[Days]] = []
    spelled = []
    if _HINT.search(text):
        for pattern, parser in _RULES:
            for match in list(pattern.finditer(text)):
                try:
                    days = [] if _is_amount(match) or _is_modal(match) else parser(match, today)
                except (ValueError, OverflowError):  # 31 February is only text
                    continue
                if days:
                    found.append(days)
                    spelled += [match[0]] if re.search(r"\d{4}", match[0]) else []
                    text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    periods = [[_period(each) for each in days] for days in found]
    return Dates(
        [each for days in periods for each in days], [days[0] for days in periods], text, " ".join(spelled)
    )


def _next_word(match: re.Match[str]) -> str:
    found = _NEXT_WORD.match(match.string, match.end())
    return found[1] if found else ""


def _is_amount(match: re.Match[str]) -> bool:
    """Whether its last number counts what follows: "in 2000 ms", "in 2000 rows", "may 3 workers share it"."""
    if not re.search(r"[a-z].*\d$", match[0], re.IGNORECASE):
        return False
    word = _next_word(match)
    is_plural = word.islower() and re.search("[^isu]s$", word) is not None and word not in STOP_WORDS
    # After a month's name a plural is more often the subject: "on May 28 tests failed".
    month = match.groupdict().get("month")
    return word.lower() in UNITS or (is_plural and month in (None, "may"))


def _is_modal(match: re.Match[str]) -> bool:
    """Whether it ends in the verb "may": "node 20 may crash", "sign in may fail"."""
    word = _next_word(match).lower()
    may_be_verb = word.isalpha() and (word in AFTER_MODAL or word not in STOP_WORDS)
    return match[0].endswith(("may", "MAY")) and word.isascii() and may_be_verb


def _period(days: Days) -> Period:
    # Windows has no local time before 1970.
    midnights = (datetime.combine(max(day, date(1971, 1, 1)), time()) for day in days)
    return Period(*(int(each.timestamp() * 1000) for each in midnights))


def _number(text: str) -> int:
    text = text.lower()
    if text.isdecimal():
        return int(text)
    if text.isascii():
        return 1 if text in ("a", "an") else _NUMBERS.index(text)
    tens, ten, ones = text.partition("十")
    if ten:
        return _number(tens or "1") * 10 + _number(ones or "0")
    return int("".join(str(_DIGITS.get(digit, digit)) for digit in text))


def _month_start(year: int, month: int) -> date:
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)


def _back(unit: str, count: int, today: date) -> Days:
    """The calendar day, week, month or year that lies `count` before today's."""
    unit = _UNITS.get(unit, unit.lower())
    if unit == "year":
        return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)
    if unit == "month":
        month = today.month - count
        return _month_start(today.year, month), _month_start(today.year, month + 1)
    length = 7 if unit == "week" else 1
    start = today - timedelta(count * length + (today.weekday() if unit == "week" else 0))
    return start, start + timedelta(length)


def _shift(match: re.Match[str]) -> int | None:
    return _SHIFTS.get((match.groupdict().get("shift") or "").lower())


def _years(match: re.Match[str], today: date) -> list[int]:
    if year := match.groupdict().get("year"):
        return [_number(year)]
    if (shift := _shift(match)) is not None:
        return [today.year - shift]
    return [today.year - back for back in range(_YEARS_BACK)]


def _calendar(match: re.Match[str], today: date) -> list[Days]:
    """A day, a month, a season or a year."""
    parts = match.groupdict()
    name, day, months = (parts.get("month") or "").lower(), parts.get("day"), 1
    if name in _SEASONS:
        month, months = _SEASONS[name], 3
    elif name.isascii() and name.isalpha():
        month = month_number(name)
    else:
        month, months = (_number(name), 1) if name else (1, 12)
    found = []
    for year in _years(match, today):
        if day and (month, _number(day)) == (2, 29) and year % 4:
            continue
        start = date(year, month, _number(day or "1"))
        found.append((start, start + timedelta(1) if day else _month_start(year, month + months)))
    return found if len(found) == 1 else [days for days in found if days[0] <= today]


def _calendar_if_past(match: re.Match[str], today: date) -> list[Days]:
    """For digits that may as well be a number, as in "in 2048": no session is from the future."""
    return [days for days in _calendar(match, today) if days[0] <= today]


def _latest(match: re.Match[str], today: date) -> list[Days]:
    """The latest such month or season that is over."""
    return [days for days in _calendar(match, today) if days[1] <= today][:1]


def _either_order(match: re.Match[str], today: date) -> list[Days]:
    return [(day, day + timedelta(1)) for day in possible_days(*map(int, match.groups()))]


def _shifted(match: re.Match[str], today: date) -> list[Days]:
    return [_back(match["unit"], _shift(match) or 0, today)]


def _day_of_month(match: re.Match[str], today: date) -> list[Days]:
    day = _back("month", _shift(match) or 0, today)[0].replace(day=_number(match["day"]))
    return [(day, day + timedelta(1))]


def _weekday(match: re.Match[str], today: date) -> list[Days]:
    name = match["weekday"].lower()
    length = 2 if name in ("weekend", "末") else 1
    weekday = 5 if length == 2 else _WEEKDAYS.index(name) if name.isascii() else _number(name) - 1
    shift = _shift(match)
    in_week = _back("week", shift or 0, today)[0] + timedelta(weekday)
    latest = today - timedelta((today.weekday() - weekday) % 7)
    if shift is None:
        days = [latest, latest - timedelta(7)] if latest == today else [latest]
    elif (
        shift
        and name.isascii()
        and match.end("weekday") == match.end()
        and latest + timedelta(length) <= today
    ):
        # Said on a Friday, "last Wednesday" is two days ago to some and nine to others.
        days = [latest, in_week]
    else:
        days = [in_week]
    return [(day, day + timedelta(length)) for day in dict.fromkeys(days)]


def _counts(match: re.Match[str]) -> tuple[int, int]:
    count = (match.groupdict().get("count") or "1").lower()
    return _A_FEW if re.search("few|couple|several|几", count) else (_number(count), _number(count))


def _ago(match: re.Match[str], today: date) -> list[Days]:
    least, most = _counts(match)
    return [(_back(match["unit"], most, today)[0], _back(match["unit"], least, today)[1])]


def _past(match: re.Match[str], today: date) -> list[Days]:
    unit = _UNITS.get(match["unit"], match["unit"].lower())
    days = _counts(match)[1] * {"day": 1, "week": 7, "month": 31, "year": 366}[unit]
    return [(today - timedelta(days), today + timedelta(1))]


def _days_back(first: int, last: int) -> _Parser:
    return lambda _, today: [(today - timedelta(first), today - timedelta(last - 1))]


_SEASON = "(?P<month>spring|summer|autumn|fall|winter)"
_IN = "(?:in|during|of|early|mid|late)[ -]"
# "The end of 2000" is a time, and "a limit of 2000" is not.
_PARTS = (
    "as all start beginning middle end half rest most quarter q1 q2 q3 q4 month months week weeks day days"
)
_PART_OF = "(?:" + "|".join(rf"(?<=\b{part} )" for part in _PARTS.split()) + ")of "
_NEXT_WORD = re.compile(r" ?([a-z]+(?!['’a-z])|%|毫秒|字节|[秒位个条次行])", re.IGNORECASE)
# The longer phrase comes first, as each rule blanks out what it read.
_PATTERNS: list[tuple[str, _Parser]] = [
    (rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", _calendar),
    (r"(\d\d?)[-/.](\d\d?)[-/.](20\d\d)", _either_order),
    (rf"{_YEAR}[-/](?P<month>\d\d)", _calendar_if_past),
    (rf"{DAY} (?:of )?{MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{MONTH} (?:the )?{DAY}(?:(?:, ?| ){_YEAR})?", _calendar),
    (rf"{MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"{MONTH},? (?:of )?(?P<shift>this|last) year", _calendar),
    (rf"{_SEASON} (?:of )?{_YEAR}", _calendar),
    (rf"last {MONTH}", _latest),
    (rf"last {_SEASON}", _latest),
    (rf"{_IN}{MONTH}", _calendar),
    (rf"(?:(?:in|during|early|mid|late)[ -]|{_PART_OF}){_YEAR}", _calendar_if_past),
    (rf"{_COUNT} {_UNIT} (?:ago|back)", _ago),
    (rf"(?:last|past) {_COUNT} {_UNIT}", _past),
    (rf"past {_UNIT}", _past),
    (rf"(?P<weekday>{'|'.join(_WEEKDAYS)}) (?:of )?(?P<shift>this|last) week", _weekday),
    (rf"(?:(?P<shift>this|last|previous) )?(?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
    (r"(?P<shift>this|last) (?P<weekday>weekend)", _weekday),
    (r"(?P<shift>this|last|previous) (?P<unit>week|month|year)", _shifted),
    (rf"{_HAN_SHIFT}个?月(?P<day>{_HAN_NUMBER})[日号]", _day_of_month),
    (rf"(?:{_HAN_YEAR} ?)?(?P<month>{_HAN_NUMBER}) ?月份?(?: ?(?P<day>{_HAN_NUMBER}) ?[日号])?", _calendar),
    (rf"{_HAN_YEAR}的?(?P<month>[春夏秋冬])[天季]", _calendar),
    (rf"(?:最近|过去|近|这|前)的? ?{_HAN_COUNT} ?{_HAN_UNIT}", _past),
    (rf"{_HAN_COUNT} ?{_HAN_UNIT}[之以]?前", _ago),
    (
        rf"(?:{_HAN_SHIFT}|(?<![每下])){_HAN_WEEK}(?P<weekday>[一二三四五六日天末1-7])(?![起共直些下次])",
        _weekday,
    ),
    (rf"{_HAN_SHIFT}个?(?P<unit>周(?![期围边])|星期|礼拜|月)", _shifted),
    (_HAN_YEAR, _calendar),
    *((names, _days_back(back, back)) for back, names in reversed(_NAMED_DAYS.items())),
    ("(?<!least )recently|lately|the other day|最近(?!邻|最少)|近期|前阵子", _days_back(_RECENT_DAYS, 0)),
]
# Not inside a word, a file name or a version. Chinese needs no space on either side.
_START = r"(?:(?<![a-z0-9_])(?<![a-z0-9_][/.-])|(?![a-z0-9]))"
_END = r"(?:(?![a-z0-9_]|[/.-][a-z0-9])|(?<![a-z0-9]))"
_RULES = [
    (re.compile(f"{_START}(?:{pattern}){_END}", re.IGNORECASE), parser) for pattern, parser in _PATTERNS
]
# Every rule needs one of these. Most queries have none, and skip the rules.
_HINT = re.compile(
    r"\d{4}|[天日早晚周期拜月年近阵]|day|week|month|year|night|morning|noon|evening|recently|lately|last "
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)
