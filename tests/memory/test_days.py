from datetime import date

import pytest

from sidecar.errors import Invalid
from sidecar.memory.days import parse_day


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
