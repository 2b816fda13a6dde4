"""The scheduled job, as recorded when it was installed. Each store has at most one."""

from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path

import msgspec

from backup.context import Context
from backup.errors import HansardError, Remedy, reason_of
from backup.files import from_json, load_state, save_state

FORMAT = 1
MINUTE, HOUR, DAY = 60, 3600, 86400
# No scheduler starts a job again while it runs, so one that hangs must be stopped. Backup and push both resume.
TIME_LIMIT = 6 * HOUR
WATCH_EVERY = HOUR  # `watch` runs this often even if it sees no change


class Caveat(Enum):
    """What the user should know after installing a job."""

    NEEDS_LOGIN = auto()
    PROTECTED_FOLDERS = auto()


class ScheduledJob(msgspec.Struct, frozen=True):
    scheduler: str
    name: str  # what the scheduler calls it
    every: int  # seconds
    installed: datetime
    python: str
    store: str
    environment: dict[str, str | None]  # None for a variable that the shell did not have
    format: int = FORMAT

    def command(self, record: Path) -> list[str]:
        """Schedulers keep this line through upgrades, so it must always work."""
        # A job needs no PYTHON variable, as its trial shows, and -E keeps a `hansard.py` on PYTHONPATH from running.
        return [self.python, "-E", "-P", "-m", "hansard", "schedule", "run", "--job", str(record)]

    @property
    def minutes(self) -> range:
        """The minutes of the hour at which it starts."""
        return range(0, 60, min(self.every, HOUR) // MINUTE)

    @property
    def hours(self) -> range:
        return range(0, 24, max(self.every, HOUR) // HOUR)


class _Timestamp(msgspec.Struct, frozen=True):
    time: datetime


def folder(context: Context) -> Path:
    return context.state_dir / "schedule"


def record_of(context: Context) -> Path:
    return folder(context) / "job.json"


def name_of(context: Context) -> str:
    return f"hansard-{context.state_dir.name}"


def load(context: Context) -> ScheduledJob | None:
    return load_state(record_of(context), ScheduledJob)


def others(context: Context) -> list[ScheduledJob]:
    """This home's jobs for other stores."""
    records = set(context.state_dir.parent.glob("*/schedule/job.json")) - {record_of(context)}
    return [job for record in sorted(records) if (job := load_state(record, ScheduledJob))]


def read(record: Path) -> ScheduledJob:
    try:
        job = from_json(record.read_bytes(), ScheduledJob)
    except (OSError, ValueError) as error:
        message = f"could not read the job in {record}: {reason_of(error)}"
        raise HansardError(message, remedy=Remedy.REINSTALL_SCHEDULE) from None
    if job.format > FORMAT:
        raise HansardError(f"{record} was written by a newer Hansard", remedy=Remedy.REINSTALL_SCHEDULE)
    return job


def last_start(context: Context) -> datetime | None:
    """When the scheduler last started the job. A trial does not count."""
    return _noted_time(folder(context) / "started.json")


def note_start(context: Context) -> None:
    _note_time(folder(context) / "started.json")


def is_due(context: Context, job: ScheduledJob) -> bool:
    """Whether a new period has begun since the last start, or the clock was put back."""
    last = last_start(context) or job.installed
    return datetime.now(UTC).timestamp() // job.every != last.timestamp() // job.every


def last_watched(context: Context) -> datetime | None:
    """When `watch` was last known to run, unless the user has stopped it since."""
    return _noted_time(folder(context) / "watched.json")


def note_watching(context: Context, *, watching: bool) -> None:
    if watching:
        _note_time(folder(context) / "watched.json")
    else:
        (folder(context) / "watched.json").unlink(missing_ok=True)


def _note_time(path: Path) -> None:
    with suppress(OSError):  # on a full disk the run must still go on to raise its alarm
        save_state(path, _Timestamp(datetime.now(UTC).replace(microsecond=0)))


def _noted_time(path: Path) -> datetime | None:
    return moment.time if (moment := load_state(path, _Timestamp)) else None
