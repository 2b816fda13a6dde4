"""Reads the times that agents write and that people type. One that names no zone is in this machine's."""

import re
from datetime import UTC, date, datetime, time, timedelta

from backup.errors import UsageError

_UNITS = {"min": 1 / 60, "minute": 1 / 60, "h": 1, "hr": 1, "hour": 1, "d": 24, "day": 24}
_UNITS |= {"w": 7 * 24, "week": 7 * 24, "mo": 30 * 24, "month": 30 * 24, "y": 365 * 24, "year": 365 * 24}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4})"
_HINT = "Give a date such as 2026-12, 2026-12-01 or '2026-12-01 14:30', or an age such as 12h, 30d or 2w."


def read_time(text: str, *, utc: bool = False) -> datetime:
    """ISO 8601 text. `utc` is for a writer that is known to mean UTC, as SQLite's CURRENT_TIMESTAMP does."""
    moment = datetime.fromisoformat(text)
    if moment.tzinfo:
        return moment
    return moment.replace(tzinfo=UTC) if utc else moment.astimezone()


def parse_time(text: str, *, end: bool = False) -> datetime:
    """A month, date, time or age, as people type them. With `end`, the last of that month, day or minute."""
    typed = " ".join(text.lower().split())
    try:
        if typed == "now":
            return datetime.now(UTC)
        if age := re.fullmatch(r"(\d+) ?m(?: ago)?", typed):
            raise UsageError(f"`{text}` could be minutes or months", f"Write {age[1]}min or {age[1]}mo.")
        if (age := re.fullmatch(r"(\d+) ?([a-z]+?)s?(?: ago)?", typed)) and age[2] in _UNITS:
            return datetime.now(UTC) - timedelta(hours=int(age[1]) * _UNITS[age[2]])
        if first := _month_of(typed):
            last = (first + timedelta(days=31)).replace(day=1) - timedelta(days=1)
            return (datetime.combine(last, time.max) if end else datetime.combine(first, time.min)).astimezone()
        day, clock = _day_of(typed)
        if not clock:
            return datetime.combine(day, time.max if end else time.min).astimezone()
        padded = re.sub(r"^(\d):", r"0\1:", clock.replace(" ", "").upper())
        moment = read_time(f"{day}T{padded}")
        return moment + timedelta(seconds=59) if end and re.fullmatch(r"\d+:\d+", clock) else moment
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"`{text}` is not a time", _HINT) from None


def _month_of(typed: str) -> date | None:
    """The first day, if the text names a whole month."""
    for spelling in (rf"{_YEAR}[-/](?P<month>\d\d?)", rf"(?P<month>\d\d?)[-/.]{_YEAR}", rf"{_MONTH},?[ -]{_YEAR}"):
        if match := re.fullmatch(spelling, typed):
            return date(int(match["year"]), _month_number(match["month"]), 1)
    return None


def _month_number(month: str) -> int:
    return int(month) if month.isdigit() else _MONTHS.index(month) + 1


def _day_of(typed: str) -> tuple[date, str]:
    """The date that the text starts with, and the time of day that follows it."""
    day, clock = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?:(?:t|,? )(?P<clock>.+))?"
    if match := re.fullmatch(rf"(today|yesterday){clock}", typed):
        return date.today() - timedelta(days=match[1] == "yesterday"), match["clock"] or ""
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d", typed):
        raise UsageError(f"`{typed}` could have the day or the month first", _HINT)
    for spelling in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{day}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{day}[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH} {day},? {_YEAR}",
    ):
        if match := re.fullmatch(spelling + clock, typed):
            return date(int(match["year"]), _month_number(match["month"]), int(match["day"])), match["clock"] or ""
    raise ValueError(typed)
