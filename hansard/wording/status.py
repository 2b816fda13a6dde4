"""The schedule, the remotes, the key and the findings, as `status`, `setup` and the app word them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.remotes.keys import key_needs_export, own_keys
from backup.remotes.state import RemoteState, remote_states
from backup.remotes.whereabouts import Whereabouts, whereabouts
from backup.repair import rounds
from backup.schedule import job as jobs
from backup.status import last_run
from backup.status.findings import Finding, FindingKind, Severity
from backup.status.health import Health
from backup.status.timeliness import Timeliness
from backup.store import Store
from hansard.wording import findings
from hansard.wording.health import described, job_json
from hansard.wording.text import ago, quoted, tilde

MAX_OF_A_KIND = 5
WHEREABOUTS = {
    Whereabouts.ELSEWHERE: "",
    Whereabouts.SAME_DISK: "on the same disk as the store",
    Whereabouts.ABSENT: "its folder is not there now",
    Whereabouts.EMPTY: "its folder is empty now",
}
# The `concerns` of the JSON had these subjects and states before findings had kinds.
_CONCERNS = {
    FindingKind.STORE_MISSING: ("store", "missing"),
    FindingKind.BACKUP_FAILED: ("backup", "failing"),
    FindingKind.NOT_BACKED_UP: ("backup", "overdue"),
    FindingKind.BACKUP_OVERDUE: ("backup", "overdue"),
    FindingKind.UNREADABLE: ("backup", "incomplete"),
    FindingKind.SCHEDULE_OVERDUE: ("schedule", "overdue"),
    FindingKind.PUSH_FAILING: ("push", "failing"),
    FindingKind.PUSH_OVERDUE: ("push", "overdue"),
}


class Notice(msgspec.Struct, frozen=True):
    """A finding in words."""

    kind: FindingKind
    message: str
    command: str
    id: str
    severity: Severity
    dismissible: bool
    subject: str | None
    path: str | None

    @classmethod
    def of(cls, finding: Finding) -> "Notice":
        words = findings.message(finding), findings.command_for(finding), findings.short_id(finding)
        kind = finding.kind
        return cls(kind, *words, kind.severity, kind.dismissible, finding.subject or None, finding.path or None)


def by_kind(found: Sequence[Finding]) -> Iterator[tuple[list[Finding], list[Finding]]]:
    """For each kind, the findings to show and the rest, so that a hundred alike do not bury one that differs."""
    for _, group in groupby(found, lambda finding: finding.kind):
        alike = list(group)
        yield alike[:MAX_OF_A_KIND], alike[MAX_OF_A_KIND:]


def health_json(health: Health) -> dict[str, object]:
    return {
        "safe": health.is_safe,
        "notices": [Notice.of(finding) for finding in health.findings],
        "dismissed": [Notice.of(finding) for finding in health.dismissed],
        "concerns": [_concern_json(finding) for finding in health.alarms],
    }


def _concern_json(finding: Finding) -> dict[str, object]:
    subject, state = _CONCERNS.get(finding.kind, (finding.kind.area, finding.kind))
    reasons = {
        "missing": finding.path,
        "failing": finding.facts.get("reason"),
        "incomplete": f"{finding.path}: {finding.facts.get('reason')}",
        "overdue": findings.why_idle(finding) if "runner" in finding.facts else None,
    }
    reason = reasons[state] if finding.kind in _CONCERNS else findings.sentence(finding)
    remote = finding.subject if subject in ("push", "remote") else None
    return {"subject": subject, "state": state, "since": finding.since, "reason": reason, "remote": remote or None}


class Protection:
    """What is set up to keep the history safe."""

    def __init__(self, context: Context) -> None:
        self._context, tips = context, {}
        if Store.exists(context.store_path):
            with Store.open(context.store_path) as store:
                tips = store.tips()
        self.job, self.runner = jobs.load(context), Timeliness(context, last_run.load(context)).runner
        self.remotes: tuple[RemoteState, ...] = ()
        with suppress(HansardError):  # a mistake in the configuration is among the findings
            self.remotes = remote_states(context, tips)

    @property
    def key(self) -> str | None:
        """None where no remote needs one."""
        if all(state.remote.plain for state in self.remotes):
            return None
        if not own_keys(self._context):
            return "missing"
        return "not exported" if key_needs_export(self._context) else "exported"

    @property
    def key_command(self) -> str:
        """What gives this machine a missing key."""
        remote = next(state.remote for state in self.remotes if not state.remote.plain)
        return f"hansard remote add {remote.name} {quoted(remote.shown)} --key FILE"

    @property
    def is_off_site(self) -> bool:
        """Whether some remote is known to have every snapshot, and would survive the store's disk."""
        return any(state.last_push and not (state.behind or self.caveat(state)) for state in self.remotes)

    def caveat(self, state: RemoteState) -> str:
        """Why a remote does not count as off-site, if it does not."""
        return WHEREABOUTS[whereabouts(self._context, state.remote.place)]

    def standing(self, state: RemoteState) -> str:
        standing = "failing" if state.last_error else "behind" if state.behind else "up to date"
        return ", ".join(filter(None, [standing, self.caveat(state)]))

    def job_faults(self) -> list[str]:
        """This asks the scheduler, and so only where there is a job."""
        if not self.job:
            return []
        from backup.schedule.manage import faults

        return list(faults(self._context, self.job))

    def facts(self) -> Iterator[tuple[str, str]]:
        by_hand = "by `hansard watch`" if self.runner else "none; `hansard setup` makes one"
        yield "Schedule", described(self.job) if self.job else by_hand
        for state in self.remotes:
            remote, pushed = state.remote, f"pushed {ago(state.last_push)}" if state.last_push else "never pushed"
            secrecy = "not encrypted" if remote.plain else "encrypted"
            yield "Remote", f"{remote.name}: {tilde(remote.shown)} ({secrecy}, {pushed}, {self.standing(state)})"
        if not self._context.config.remotes:
            yield "Remote", "none, so there is no off-site copy; `hansard setup` adds one"
        if key := self.key:
            yield "Key", key
        if Store.exists(self._context.store_path):
            times = {"store": self._checked(None)} | {name: self._checked(name) for name in self._remote_names}
            yield "Checked", "; ".join(f"{name}: {ago(time) if time else 'not yet'}" for name, time in times.items())
            for name in self._only_ids:
                yield (
                    "Checked",
                    (
                        f"scheduled runs compare only the commit ids of {name}, as its host sends no single files; "
                        f"`hansard verify --remote {name}` reads them all"
                    ),
                )

    @property
    def _only_ids(self) -> list[str]:
        return [name for name in self._remote_names if rounds.load(self._context, name).only_ids]

    @property
    def _remote_names(self) -> list[str]:
        return [state.remote.name for state in self.remotes]

    def _checked(self, remote: str | None) -> datetime | None:
        """Since when every byte of the store, or of a remote, has been read."""
        return rounds.load(self._context, remote).checked

    def json(self) -> dict[str, object]:
        remotes = [
            {
                "name": state.remote.name,
                "location": state.remote.shown,
                "encrypted": not state.remote.plain,
                "last_push": state.last_push,
                "error": state.last_error,
                "behind": state.behind,
            }
            for state in self.remotes
        ]
        return {
            "schedule": self.job and job_json(self.job) | {"last_run": jobs.last_start(self._context)},
            "remotes": remotes,
            "off_site": self.is_off_site,
            "key": self.key,
            "checked": {
                "store": self._checked(None),
                "remotes": {name: self._checked(name) for name in self._remote_names},
            },
            "unchecked_remotes": self._only_ids,
        }
