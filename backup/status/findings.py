"""What can be wrong, as values. docs/health.md describes each kind, and `hansard.wording.findings` words it."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

import msgspec


class Severity(StrEnum):
    ALARM = "alarm"  # history is lost or at risk, so the verdict is "not safe"
    WARNING = "warning"  # needs attention, although everything is stored
    NOTICE = "notice"  # probably meant, and worth knowing


class Area(StrEnum):
    BACKUP = "backup"
    SCHEDULE = "schedule"
    ROOT = "root"  # the subject is a source
    STORE = "store"
    REMOTE = "remote"  # the subject is a remote
    INDEX = "index"


DISMISSIBLE, PERMANENT = True, False


class FindingKind(StrEnum):
    """The values are public, in the JSON of `status`. Within a severity, findings are shown in this order."""

    area: Area
    severity: Severity
    dismissible: bool

    def __new__(
        cls, value: str, area: Area = Area.STORE, severity: Severity = Severity.ALARM, dismissible: bool = PERMANENT
    ) -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.area, kind.severity, kind.dismissible = value, area, severity, dismissible
        return kind

    STORE_MISSING = "store-missing", Area.STORE, Severity.ALARM, PERMANENT
    SNAPSHOTS_MISSING = "snapshots-missing", Area.STORE, Severity.ALARM, PERMANENT
    HISTORY_RESTARTED = "history-restarted", Area.STORE, Severity.ALARM, DISMISSIBLE
    STORE_DAMAGED = "damage", Area.STORE, Severity.ALARM, PERMANENT
    DISK_FULL = "disk-full", Area.STORE, Severity.ALARM, PERMANENT
    PACK_DAMAGED = "pack-damaged", Area.STORE, Severity.ALARM, DISMISSIBLE
    EARLIER_DAMAGED = "earlier-damage", Area.STORE, Severity.ALARM, DISMISSIBLE
    SET_ASIDE = "set-aside", Area.STORE, Severity.ALARM, DISMISSIBLE
    FORGETTING = "forgetting", Area.STORE, Severity.WARNING, PERMANENT

    BACKUP_NEEDED = "backup-needed", Area.BACKUP, Severity.ALARM, PERMANENT
    BACKUP_FAILED = "failed", Area.BACKUP, Severity.ALARM, PERMANENT
    CLOCK_AHEAD = "clock-ahead", Area.BACKUP, Severity.ALARM, PERMANENT
    NOT_BACKED_UP = "empty", Area.BACKUP, Severity.ALARM, PERMANENT
    BACKUP_OVERDUE = "backup-overdue", Area.BACKUP, Severity.ALARM, PERMANENT
    UNREADABLE = "problem", Area.BACKUP, Severity.ALARM, PERMANENT
    NO_AGENTS = "no-agents", Area.BACKUP, Severity.ALARM, DISMISSIBLE
    AGENT_OFF = "disabled", Area.BACKUP, Severity.NOTICE, DISMISSIBLE

    WIPED = "wipe", Area.ROOT, Severity.ALARM, DISMISSIBLE
    CONFLICT = "conflict", Area.ROOT, Severity.WARNING, DISMISSIBLE
    UNKNOWN_PATH = "unknown-path", Area.ROOT, Severity.ALARM, DISMISSIBLE
    UNKNOWN_TABLES = "unknown-tables", Area.ROOT, Severity.ALARM, DISMISSIBLE
    VANISHED_TABLES = "vanished-tables", Area.ROOT, Severity.ALARM, DISMISSIBLE
    SHRUNK = "shrunk", Area.ROOT, Severity.WARNING, DISMISSIBLE
    LOST_ELSEWHERE = "lost-elsewhere", Area.ROOT, Severity.WARNING, DISMISSIBLE
    DELETED = "deleted", Area.ROOT, Severity.NOTICE, DISMISSIBLE

    SCHEDULE_OVERDUE = "schedule-overdue", Area.SCHEDULE, Severity.ALARM, PERMANENT
    SCHEDULE_FAULT = "schedule", Area.SCHEDULE, Severity.WARNING, PERMANENT

    REMOTE_MISSING = "remote-missing", Area.REMOTE, Severity.ALARM, PERMANENT
    REMOTE_DAMAGED = "remote-damaged", Area.REMOTE, Severity.ALARM, PERMANENT
    PUSH_FAILING = "push-failing", Area.REMOTE, Severity.ALARM, PERMANENT
    PUSH_OVERDUE = "push-overdue", Area.REMOTE, Severity.ALARM, PERMANENT
    SYNC_FAILING = "sync-failing", Area.REMOTE, Severity.WARNING, DISMISSIBLE
    UNAGREED = "unagreed", Area.REMOTE, Severity.WARNING, PERMANENT
    NOT_FORGOTTEN = "not-forgotten", Area.REMOTE, Severity.WARNING, PERMANENT
    REMOTE_LARGE = "remote-large", Area.REMOTE, Severity.WARNING, DISMISSIBLE
    KEY_AT_RISK = "key", Area.REMOTE, Severity.WARNING, PERMANENT

    INDEX_UNREADABLE = "index", Area.INDEX, Severity.WARNING, PERMANENT
    SEARCH_MISSES = "skipped", Area.INDEX, Severity.WARNING, DISMISSIBLE
    RECALL_BROKEN = "wiring", Area.INDEX, Severity.WARNING, DISMISSIBLE


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: FindingKind
    subject: str = ""  # a source or a remote
    path: str = ""  # a file, a table or a place in the store
    facts: dict[str, Any] = {}  # JSON values, which fill the gaps in its wording
    # A dismissed finding comes back when either of these grows.
    extent: int = 0  # a count or a size
    episode: int = 0  # tells one loss from the next, such as by the last snapshot before it
    since: datetime | None = None  # when it was first seen or, for what fails or is late, when it last went well

    @property
    def id(self) -> str:
        """The same for as long as the finding is about the same thing."""
        return hashlib.sha256(ascii((self.kind.value, self.subject, self.path)).encode()).hexdigest()[:12]

    @property
    def is_alarm(self) -> bool:
        return self.kind.severity is Severity.ALARM
