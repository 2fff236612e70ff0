import time
from datetime import date, datetime

import pytest

from sidecar.errors import Invalid
from sidecar.times import iso, parse_day, parse_time


@pytest.mark.parametrize(("typed", "hours"), [("24h", 24), ("7D", 168), (" 2 w ", 336)])
def test_a_span_counts_back_from_now(typed, hours):
    assert parse_time(typed) == pytest.approx(time.time() - hours * 3600, abs=60)


def test_a_day_is_local_and_has_two_ends():
    assert parse_time("2026年3月4日") == datetime(2026, 3, 4).timestamp()
    assert iso(parse_time("2026-03-04", end=True)).startswith("2026-03-04T23:59:59")
    assert parse_time("2026-03-04T00:00Z") == 1772582400


@pytest.mark.parametrize("typed", ["", "soon", "03/04/2026", "-1d", "25:61"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(Invalid, match="24h, 7d or 2w"):
        parse_time(typed)


@pytest.mark.parametrize(
    "typed",
    ["2026-12-31", "2026/12/31", "2026年12月31日", "31.12.2026", "12/31/2026", "Dec 31st, 2026", "20261231"],
)
def test_a_day_is_read_however_it_is_spelled(typed):
    assert parse_day(typed) == date(2026, 12, 31)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("01/02/2026", "two different days"), ("2026-02-30", "not a date"), ("1/2/26", "not a date")],
)
def test_a_doubtful_day_is_refused(typed, cause):
    with pytest.raises(Invalid, match=cause):
        parse_day(typed)
