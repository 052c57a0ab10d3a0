from datetime import datetime

import pytest

from vidloci.core import Period, counted, day_and_time


@pytest.mark.parametrize(
    ("since", "until", "words"),
    [
        ("2026-03-03", "2026-03-03T23:59:59", "on 3 March 2026"),
        ("2026-03-03T12:00", "2026-03-03T17:59:59", "on 3 March 2026, from 12:00 to 17:59"),
        ("2026-03-01", "2026-03-03T23:59:59", "from 1 March 2026 to 3 March 2026"),
        ("2026-03-01T23:00", "2026-03-02T05:30:15", "from 1 March 2026 at 23:00 to 2 March 2026 at 05:30:15"),
        (None, "2026-03-03T23:59:59", "until 3 March 2026"),
        (None, "2026-03-03T00:00", "until 3 March 2026 at 00:00"),
        ("2026-03-03T00:00+02:00", None, "from 3 March 2026 at 00:00 UTC+02:00"),
    ],
)
def test_a_period_has_hours_only_where_it_cuts_a_day(since, until, words):
    assert str(Period(*(end and datetime.fromisoformat(end) for end in (since, until)))) == words


def test_a_recordings_time_is_that_of_the_clock_on_its_wall():
    assert day_and_time("2024-03-01T09:05:50+02:00") == "1 March 2024, 09:05"
    assert day_and_time("2024-03-01") == "1 March 2024"


def test_a_count_agrees_with_its_noun():
    assert [counted(number, "video") for number in (0, 1, 9)] == ["0 videos", "1 video", "9 videos"]
