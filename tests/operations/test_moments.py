import time
from datetime import datetime

import pytest

from sidecar.errors import Invalid
from sidecar.operations.moments import iso, parse_moment


@pytest.mark.parametrize(("typed", "hours"), [("24h", 24), ("7D", 168), (" 2 w ", 336)])
def test_a_span_counts_back_from_now(typed, hours):
    assert parse_moment(typed) == pytest.approx(time.time() - hours * 3600, abs=60)


def test_a_day_is_local_and_has_two_ends():
    assert parse_moment("2026年3月4日") == datetime(2026, 3, 4).timestamp()
    assert iso(parse_moment("2026-03-04", end=True)).startswith("2026-03-04T23:59:59")
    assert parse_moment("2026-03-04T00:00Z") == 1772582400


@pytest.mark.parametrize("typed", ["", "soon", "03/04/2026", "-1d", "25:61"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(Invalid, match="24h, 7d or 2w"):
        parse_moment(typed)
