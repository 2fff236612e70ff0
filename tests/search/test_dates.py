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


@pytest.mark.parametrize("text", ["999 years ago", "in 1900", "9999-99-99", "九十九月", "十十天前", "0月0日"])
def test_an_impossible_time_does_not_fail(text):
    assert all(start <= end for start, end in parse(text, FRIDAY).periods)


def test_a_query_lists_only_if_it_has_no_subject():
    for text in ("what did we do yesterday?", "yesterday", "昨天做了什么", "我们上周聊了些什么"):
        assert parse(text, FRIDAY).listing, text
    for text in ("what did we deploy yesterday?", "昨天的端口", "what did we do"):
        assert not parse(text, FRIDAY).listing, text
