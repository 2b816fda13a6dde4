"""The schedule, the remotes, the key and what needs attention, as `status`, `setup` and the app word them."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.remotes.keys import key_needs_export, own_keys
from backup.remotes.state import RemoteState, remote_states
from backup.schedule import job as jobs
from backup.status import health
from backup.status.health import Concern
from backup.status.overview import Overview
from backup.store import Store
from hansard.wording.health import described, job_json, sentence
from hansard.wording.text import ago, counted, quoted, size, tilde, when


class Notice(msgspec.Struct, frozen=True):
    kind: str
    message: str
    command: str


class Protection:
    def __init__(self, context: Context) -> None:
        self._context, tips = context, {}
        if Store.exists(context.store_path):
            with Store.open(context.store_path) as store:
                tips = store.tips()
        self.job, self.health = jobs.load(context), health.check(context, tips)
        self.reasons = [_capitalised(concern) for concern in self.health.concerns]
        self.remotes: tuple[RemoteState, ...] = ()
        with suppress(HansardError):  # a mistake in the configuration is among the concerns
            self.remotes = remote_states(context, tips)

    @property
    def lost_store(self) -> bool:
        return any(concern.subject == "store" for concern in self.health.concerns)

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

    def job_faults(self) -> list[str]:
        """This asks the scheduler, and so only where there is a job."""
        if not self.job:
            return []
        from backup.schedule.manage import faults

        return list(faults(self._context, self.job))

    def facts(self) -> Iterator[tuple[str, str]]:
        by_hand = "by `hansard watch`" if self.health.runner else "none; `hansard setup` makes one"
        yield "Schedule", described(self.job) if self.job else by_hand
        for state in self.remotes:
            remote, pushed = state.remote, f"pushed {ago(state.last_push)}" if state.last_push else "never pushed"
            standing = "failing" if state.last_error else "behind" if state.behind else "up to date"
            secrecy = "not encrypted" if remote.plain else "encrypted"
            yield "Remote", f"{remote.name}: {tilde(remote.shown)} ({secrecy}, {pushed}, {standing})"
        if not self._context.config.remotes:
            yield "Remote", "none, so there is no off-site copy; `hansard setup` adds one"
        if key := self.key:
            yield "Key", key

    def notices(self, *, backed_up: bool) -> list[Notice]:
        """Those that the last backup's own record does not give."""
        notices = [
            Notice(f"{concern.subject}-{concern.state}", _capitalised(concern), self._remedy(concern))
            for concern in self.health.concerns
            if concern.subject != "backup" or (concern.state == "overdue" and backed_up)
        ]
        for fault in self.job_faults():
            notices.append(Notice("schedule", f"The schedule needs attention: {fault}.", "hansard schedule install"))
        for state in self.remotes:
            if state.unagreed:
                message = f"Another machine on {state.remote.name} has forgotten something that this store still holds."
                notices.append(Notice("unagreed", message, "hansard pull"))
        if self.key == "missing":
            notices.append(
                Notice("key", "This machine has no key to the remotes, so it cannot push.", self.key_command)
            )
        elif self.key == "not exported":
            message = "The key to the remotes is only on this machine, and would be lost with it."
            notices.append(Notice("key", message, "hansard key export"))
        return notices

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
            "key": self.key,
            "concerns": self.health.concerns,
        }

    def _remedy(self, concern: Concern) -> str:
        if concern.subject == "store":
            return "hansard pull" if self.remotes else "hansard backup"
        if concern.subject == "push":
            return "hansard push"
        remedies = {"schedule": "hansard schedule status", "watch": "hansard watch"}
        return remedies.get(self.health.runner or "", "hansard backup")


def notices_of(seen: Overview, protection: Protection) -> list[Notice]:
    notices = []
    if seen.forgetting:
        message = "A forget was interrupted, or is still running, so the store may still hold its bytes. To finish it:"
        notices.append(Notice("forgetting", message, "hansard forget"))
    if seen.last_run.error:
        notices.append(Notice("failed", f"The last backup failed: {seen.last_run.error}", "hansard backup"))
    for problem in seen.last_run.problems:
        message = f"The last backup could not read {tilde(problem.path)}: {problem.reason}"
        notices.append(Notice("problem", message, "hansard backup"))
    for wipe in seen.inventory.wipes:
        since = f"by {when(wipe.noticed)}" if wipe.noticed else "since the last backup"
        message = (
            f"{wipe.source} lost {counted(wipe.items, 'item')} {since}. "
            f"Snapshot {wipe.last_snapshot} is the last before that. To bring them back:"
        )
        notices.append(Notice("wipe", message, f"hansard restore --source {quoted(wipe.source)}"))
    for item in seen.inventory.shrunk:
        assert item.shrunk
        message = (
            f"{tilde(item.location)} shrank from {size(item.shrunk.size)} to {size(item.size)}. "
            f"Snapshot {item.shrunk.last_snapshot} is the last with its text. To bring it back:"
        )
        command = f"hansard memory restore {quoted(item.location)} --version {item.shrunk.version}"
        notices.append(Notice("shrunk", message, command))
    for source in seen.disabled:
        message = f"{source} is installed, but is not backed up."
        notices.append(Notice("disabled", message, f"hansard config sources enable {source}"))
    if seen.machine is None and not protection.lost_store:
        others = "This machine has no snapshot, but others in the store do."
        first = Notice("empty", "Nothing is backed up yet.", "hansard backup")
        notices.append(Notice("empty", others, "hansard restore") if seen.others else first)
    return notices + protection.notices(backed_up=seen.machine is not None)


def _capitalised(concern: Concern) -> str:
    text = sentence(concern)
    return f"{text[0].upper()}{text[1:].rstrip('.')}."
