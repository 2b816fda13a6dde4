"""One offload: back up, plan, read the files back from the store and a remote, and only then remove them."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection

from backup.capture import BackupOptions, BackupReport, back_up
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy
from backup.machine import machine_id
from backup.remotes.connect import CannotBeFetched
from backup.remotes.keys import key_needs_export, own_keys
from backup.remotes.push import push_all
from backup.remotes.reading import read, room_to_read
from backup.remotes.settings import Remote, list_remotes
from backup.remotes.state import in_every_branch, mark_damaged, workspace
from backup.remotes.whereabouts import Whereabouts, whereabouts
from backup.repair.damage import note_damage
from backup.status.findings import Area, FindingKind
from backup.status.overview import overview
from backup.store import DamagedStore, Store
from backup.store.store import PATIENCE
from hansard.syncing import ProgressBar
from hansard.wording.findings import next_step, sentence
from hansard.wording.text import size, tilde
from memory.index.conversations import list_conversations
from restore.offload.read_back import read_back
from restore.offload.records import Activity, Candidate, Key, WhyLeft, going
from restore.offload.remove import remove_conversations

NOTHING_REMOVED = "Nothing was removed."
_OF_BACKUP = (FindingKind.BACKUP_NEEDED, FindingKind.BACKUP_FAILED, FindingKind.UNREADABLE, FindingKind.CLOCK_AHEAD)
_OF_REMOTE = (FindingKind.REMOTE_DAMAGED, FindingKind.REMOTE_MISSING)


@dataclass(slots=True)
class OffloadOutcome:
    remote: Remote | None = None  # from which the files were read back
    failures: list[tuple[Remote, HansardError]] = field(default_factory=list)  # of the remotes that were tried before
    afterwards: HansardError | None = None  # what kept the last backup or push from recording the outcome


def activity_in(db: Connection) -> dict[Key, Activity]:
    return {
        (one.source, one.id): Activity(
            one.title,
            one.updated,
            subagent_of=one.parent if one.relation == "subagent" else None,
            fork_of=one.parent if one.relation == "fork" else None,
        )
        for one in list_conversations(db)
    }


def is_on_same_disk(context: Context, remote: Remote) -> bool:
    return whereabouts(context, remote.place) is Whereabouts.SAME_DISK


class Offloader:
    def __init__(self, context: Context, progress: ProgressBar, *, local_only: bool) -> None:
        self._context, self._progress, self._local_only = context, progress, local_only

    def remotes(self) -> list[Remote]:
        """Those that may vouch for the files, off-site ones first. Raises HansardError for want of one."""
        if self._local_only:
            return []
        if not (remotes := list_remotes(self._context)):
            message = "there is no remote, so the store would have the only copy"
            raise HansardError(message, NOTHING_REMOVED, remedy=Remedy.ADD_REMOTE_OR_WAIVE)
        if not (usable := [one for one in remotes if one.plain or not key_needs_export(self._context)]):
            message = "the key to the remotes has not been exported, so it would be lost with this disk"
            raise HansardError(message, NOTHING_REMOVED, remedy=Remedy.EXPORT_KEY)
        return sorted(usable, key=lambda one: is_on_same_disk(self._context, one))

    def check_room(self) -> None:
        """Raises HansardError if the disk is too full to read any of the remotes back."""
        if remotes := self.remotes():
            remote = min(remotes, key=lambda one: room_to_read(self._context, one))
            if not self._context.state_dir.exists() or self._lack_of_room(remote, self._context.state_dir):
                with workspace(self._context, "offload") as work:  # which clears away what a killed run has left
                    if lack := self._lack_of_room(remote, work):
                        raise lack

    def _lack_of_room(self, remote: Remote, work: Path) -> HansardError | None:
        needed, disk = room_to_read(self._context, remote), shutil.disk_usage(work)
        if not disk.total or needed <= disk.free:  # some network and user-space file systems report no size at all
            return None
        where = tilde(str(self._context.state_dir))
        message = f"reading {remote.name} back takes about {size(needed)} in {where}, and {size(disk.free)} is free"
        return HansardError(message, NOTHING_REMOVED, remedy=Remedy.MAKE_ROOM_OR_WAIVE)

    def back_up(self) -> BackupReport:
        with self._progress("Backing up") as progress:
            return back_up(self._context, BackupOptions(wait=PATIENCE), progress)

    def check_health(self) -> None:
        """Raises HansardError while damage is known, or backups fail."""
        kinds = (*_OF_BACKUP, *(() if self._local_only else _OF_REMOTE))
        for finding in overview(self._context).health.findings:
            if finding.kind.area is Area.STORE or finding.kind in kinds:
                raise HansardError(sentence(finding), f"{NOTHING_REMOVED} {next_step(finding)}")

    def carry_out(self, store: Store, candidates: Sequence[Candidate], activity: dict[Key, Activity]) -> OffloadOutcome:
        """Afterwards the candidates that have no reason to be left are gone."""
        context, outcome = self._context, OffloadOutcome()
        try:
            with self._progress("Reading the store") as progress:
                read_back(store, machine_id(context), candidates, WhyLeft.NOT_STORED, progress)
        except DamagedStore as error:
            note_damage(context, [error.damage])
            raise HansardError(error.message, NOTHING_REMOVED, remedy=Remedy.VERIFY) from None
        if going(candidates) and not self._local_only:
            outcome.remote = self._read_back_from_remote(candidates, outcome)
        self.check_health()
        if remove_conversations(context, store, candidates, activity):
            try:
                self.back_up()  # which takes the mark off whatever had to stay after all
                if outcome.remote:
                    outcome.afterwards = self._push(outcome.remote)
            except HansardError as error:
                outcome.afterwards = error
        return outcome

    def _read_back_from_remote(self, candidates: Sequence[Candidate], outcome: OffloadOutcome) -> Remote:
        for remote in self.remotes():
            try:
                if not (error := self._push(remote)):
                    self._read_back_from(remote, candidates)
                    return remote
            except CannotBeFetched as failure:
                problems = in_every_branch(self._context, remote, remote.shown, failure.message)
                mark_damaged(self._context, remote, problems)
                error = failure
            except HansardError as failure:
                error = failure
            self.check_health()  # since damage stops the run, whereas another remote may stand in for one that is away
            outcome.failures.append((remote, error))
        self.check_room()
        causes = "; ".join(f"{remote.name}: {error.message}" for remote, error in outcome.failures)
        raise HansardError(f"no remote could be read back ({causes})", NOTHING_REMOVED, remedy=Remedy.PUSH_OR_WAIVE)

    def _read_back_from(self, remote: Remote, candidates: Sequence[Candidate]) -> None:
        """From the remote itself, with nothing taken from the store or a cache."""
        context = self._context
        machine = machine_id(context)
        with self._progress(f"Reading {remote.name}") as progress, ExitStack() as stack:
            work = stack.enter_context(workspace(context, "offload"))
            if lack := self._lack_of_room(remote, work):  # the push may have taken some, or found the remote larger
                raise lack
            found = stack.enter_context(read(remote.place, own_keys(context), work, remote.plain))
            mark_damaged(context, remote, found.problems)
            try:
                read_back(found.store, machine, candidates, WhyLeft.NOT_ON_REMOTE, progress)
            except DamagedStore as error:
                mark_damaged(context, remote, [Problem(machine, error.damage.where, error.damage.reason)])
                raise

    def _push(self, remote: Remote) -> HansardError | None:
        with self._progress("Pushing") as progress:
            (pushed,) = push_all(self._context, [remote.name], progress=lambda sent: progress(sent, 0))
        return pushed.error
