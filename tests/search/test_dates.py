from datetime import date, datetime, timedelta

import pytest

from sidecar.search.dates import find_dates
from sidecar.search.query import parse

FRIDAY = date(2026, 9, 18)


def days(periods):
    """Each period's first and last day."""
    return [
        (str(date.fromtimestamp(start / 1000)), str(datetime.fromtimestamp(end / 1000).date() - timedelta(1)))
        for start, end in periods
    ]


@pytest.mark.parametrize(
    ("spellings", "first", "last"),
    [
        ("today|this morning|今天", "2026-09-18", "2026-09-18"),
        ("Yesterday|last night|昨天|昨晚|1 day ago", "2026-09-17", "2026-09-17"),
        (
            "the day before yesterday|two days ago|前天|两天前|on Wednesday|周三|本周三",
            "2026-09-16",
            "2026-09-16",
        ),
        ("Wednesday last week|上周三|上个星期三|上礼拜三", "2026-09-09", "2026-09-09"),
        ("last week|a week ago|上周|上个星期|一周前", "2026-09-07", "2026-09-13"),
        ("two weeks ago|上上周|2周前", "2026-08-31", "2026-09-06"),
        ("last weekend|上周末", "2026-09-12", "2026-09-13"),
        ("last month|in August|last August|上个月|8月|八月份", "2026-08-01", "2026-08-31"),
        ("in December|去年12月|December last year", "2025-12-01", "2025-12-31"),
        ("in May 2023|May, 2023|2023-05|2023年5月|二〇二三年五月", "2023-05-01", "2023-05-31"),
        (
            "2023-05-28|2023/5/28|28 May 2023|May 28th, 2023|28.05.2023|2023年5月28日",
            "2023-05-28",
            "2023-05-28",
        ),
        ("Sept 3|3rd of September|9月3号|九月三日|这个月3号", "2026-09-03", "2026-09-03"),
        ("February 29|2月29日", "2024-02-29", "2024-02-29"),
        ("last year|in 2025|去年|2025年", "2025-01-01", "2025-12-31"),
        ("summer 2025|去年夏天", "2025-06-01", "2025-08-31"),
        ("the past 3 days|last three days|最近三天|过去3天", "2026-09-15", "2026-09-18"),
    ],
)
def test_a_time_has_many_spellings(spellings, first, last):
    for spelling in spellings.split("|"):
        text = f"the port {spelling}, again" if spelling.isascii() else f"我们{spelling}定的端口"
        assert days(find_dates(text, FRIDAY).likeliest) == [(first, last)], spelling


def test_last_wednesday_may_be_either_of_two():
    assert days(find_dates("last Wednesday", FRIDAY).periods) == [("2026-09-16",) * 2, ("2026-09-09",) * 2]


@pytest.mark.parametrize(
    "text",
    [
        "may I march on",
        "backup-2023-05-28.sql",
        "v2023.5.28",
        "port 2023",
        "2023-02-31",
        "today_total is wrong",
        "每周三发版",
        "目前天气",
        "版本周期",
    ],
)
def test_what_only_looks_like_a_time_is_text(text):
    assert find_dates(text, FRIDAY).periods == []


@pytest.mark.parametrize(
    "texts",
    [
        "keys of 2048 bits|in 2048 bits|a timeout of 2000 ms|done in 2000 ms|in 2000ms|in 2000 毫秒|up in 2000%",
        "in 2000 rows|a limit of 2000|a batch size of 2024|stored in 2048|2048/10|may 3 workers share it",
        "it may 2000 times|Dec 10 bytes|fall 2000 px",
        "node 20 may crash|Python 3 may not work|HTTP 2 MAY be used|sign in may fail|the last may be empty",
        "least recently used|最近最少使用|最近邻搜索|上个周期|这周围|前3周期",
    ],
)
def test_amounts_and_ordinary_words_are_searched_as_words(texts):
    for text in texts.split("|"):
        assert find_dates(text, FRIDAY) == ([], [], text, ""), text


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (
            "20 may|on 20 may we shipped|the 20 May crash|on May 20 tests failed|20 may的部署|may 20",
            "2026-05-20",
        ),
        ("in may|what broke in may and why|in May tests failed", "2026-05-01"),
        (
            "in 2024 we chose|in 2024 was it|the end of 2024|as of 2024|in 2024 James left|in 2024 redis died",
            "2024-01-01",
        ),
        ("2024-05-20 ms teams outage|2024-05-20 logs", "2024-05-20"),
    ],
)
def test_a_date_is_still_read_among_other_words(texts, first):
    for text in texts.split("|"):
        assert [start for start, _ in days(find_dates(text, FRIDAY).likeliest)] == [first], text


@pytest.mark.parametrize(
    ("text", "subjects", "framing"),
    [
        ("Go type switch", "go type switch", ""),
        ("go get proxy", "go get proxi", ""),
        ("Go 的 type switch 怎么写", "go type", ""),
        ("how do we use a Go type switch?", "go type", "use"),
        ("what did we decide on `make`?", "make", "decid"),
        ("what type of lock did we go for?", "lock", "type go"),
        ("Where Did We Go For Lunch", "lunch", "go"),
    ],
)
def test_a_common_word_counts_in_full_where_it_is_the_subject(text, subjects, framing):
    weights = parse(text, FRIDAY).weights
    assert all(weights[term] == 1 for term in subjects.split())
    assert all(weights[term] < 1 for term in framing.split())


@pytest.mark.parametrize("text", ["999 years ago", "in 1900", "9999-99-99", "九十九月", "十十天前", "0月0日"])
def test_an_impossible_time_does_not_fail(text):
    assert all(start <= end for start, end in parse(text, FRIDAY).periods)


def test_a_query_lists_only_if_it_has_no_subject():
    for text in ("what did we do yesterday?", "yesterday", "昨天做了什么", "我们上周聊了些什么"):
        assert parse(text, FRIDAY).listing, text
    for text in (
        "what did we deploy yesterday?",
        "昨天的端口",
        "what did we do",
        "what did we do in Go yesterday",
        "昨天Go做了什么",
        "`make` yesterday",
    ):
        assert not parse(text, FRIDAY).listing, text
