from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from backup.errors import UsageError
from backup.times import parse_time


@pytest.mark.parametrize(
    "text", ["2026-03-04", "2026/3/4", "2026.03.04", "20260304", " 4 Mar 2026 ", "March 4th, 2026", "04-MAR-2026"]
)
def test_a_date_is_the_same_in_any_clear_spelling(text):
    assert parse_time(text) == datetime(2026, 3, 4).astimezone()
    assert parse_time(f"{text.strip()} 9:30") == datetime(2026, 3, 4, 9, 30).astimezone()
    assert parse_time(text, end=True) == datetime(2026, 3, 4, 23, 59, 59, 999999).astimezone()


@pytest.mark.parametrize("text", ["2028-02", "2028/2", "02/2028", " Feb 2028", "FEBRUARY, 2028"])
def test_a_month_runs_from_its_first_day_to_its_last(text):
    assert parse_time(text) == datetime(2028, 2, 1).astimezone()
    assert parse_time(text, end=True) == datetime(2028, 2, 29, 23, 59, 59, 999999).astimezone()
    assert parse_time("2026-12", end=True) == datetime(2026, 12, 31, 23, 59, 59, 999999).astimezone()


@freeze_time("2026-03-31 12:00")
@pytest.mark.parametrize("text", ["2d", "48H", "2 days ago", "2026-03-29T12:00:00Z", "2026-03-29 14:00 +02:00"])
def test_an_age_or_a_zone_names_one_moment(text):
    assert parse_time(text) == datetime(2026, 3, 29, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026", "month first"),
        ("6m", "minutes or months"),
        ("2026-02-30", "not a time"),
        ("2026-13", "not a time"),
        ("", "not a time"),
        ("9" * 30 + "d", "not a time"),
    ],
)
def test_an_unclear_time_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(text)
