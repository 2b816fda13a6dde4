"""Bringing remotes up to date with the store."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.errors import HansardError, Problem, reason_of
from backup.forget.apply import finish_if_begun
from backup.forget.logs import FileRules
from backup.remotes.connect import connect
from backup.remotes.connection import Connection, Head, Progress
from backup.remotes.keys import own_keys
from backup.remotes.reading import take_new_id
from backup.remotes.settings import Remote, named_remotes
from backup.remotes.state import RemoteNotes, cache_folder, load_notes, save_notes, workspace
from backup.store import DamagedStore, Store, branches, tombstones
from backup.store.branches import Ancestry
from backup.store.lock import StoreBusy
from backup.store.rewrite import rewritten


class Pushed(msgspec.Struct):
    """Filled in as the push goes."""

    remote: str
    snapshots: int = 0
    sent_bytes: int = 0
    error: HansardError | None = None
    problems: tuple[Problem, ...] = ()  # another machine's snapshots that the remote has damaged
    unagreed: bool = False  # another machine has forgotten something that this store still holds
    has_more: bool = False  # the remote has snapshots that this store lacks
    new_id: str | None = None  # this machine's, if another had its old one


def push_all(
    context: Context, names: Sequence[str] = (), *, dry_run: bool = False, progress: Progress = lambda sent: None
) -> tuple[Pushed, ...]:
    """Push to these remotes, or to all. One that fails has an `error`, and the others still get their turn."""
    if not (remotes := named_remotes(context, names)):
        return ()
    with Store.open(context.store_path) as store:
        return tuple(_push(context, store, remote, dry_run, progress) for remote in remotes)


def _push(context: Context, store: Store, remote: Remote, dry_run: bool, progress: Progress) -> Pushed:
    result, notes = Pushed(remote.name), load_notes(context, remote)
    try:
        with workspace(context, "push") as work:
            if not dry_run:
                finish_if_begun(context, store)
            cache = None if dry_run else cache_folder(context, remote)
            keys = own_keys(context)
            with connect(remote.place, keys, work, plain=remote.plain, cache=cache, held=store) as connection:
                connection.sent.progress = progress
                _Pusher(context, store, connection, notes, result, dry_run).run(work)
    except StoreBusy as error:  # the run that is in the way keeps its own record
        result.error = error
        return result
    except HansardError as error:
        result.error = error
    except OSError as error:
        result.error = HansardError(f"{error.filename or 'this machine'}: {reason_of(error)}")
    if not dry_run:
        notes.last_attempt = datetime.now(UTC).replace(microsecond=0)
        notes.last_error = result.error.message if result.error else None
        notes.last_push = notes.last_push if result.error else notes.last_attempt
        notes.failures = notes.failures + 1 if result.error else 0
        with suppress(OSError):  # a full disk may be the very failure, and must not hide its own message
            save_notes(context, remote, notes)
    return result


class _Pusher:
    """Snapshots are only ever added to a remote. A history is replaced only by one that has all of its snapshots."""

    def __init__(
        self, context: Context, store: Store, connection: Connection, notes: RemoteNotes, result: Pushed, dry_run: bool
    ) -> None:
        self._context, self._store, self._connection = context, store, connection
        self._notes, self._result = notes, result
        self._dry_run, self._rules = dry_run, FileRules(context)
        self._tips, self._heads = store.tips(), connection.heads()
        if store.unreadable_refs:
            raise DamagedStore(store.unreadable_refs[0], "the branch cannot be read")
        notes.damaged = [machine for machine in notes.damaged if machine in self._heads]
        self._own = this_machine.known_id(context)
        agreed = tombstones.of_store(store, self._tips.values())
        # What another machine forgot is left out of what we send, though this store keeps it until its user agrees.
        self._forgotten = agreed.joined(*(head.forgotten for head in self._heads.values()))
        result.unagreed = self._forgotten != agreed

    def run(self, work: Path) -> None:
        try:
            with branches.scratch(work / "store", self._store) as self._view:
                for machine in sorted(
                    self._tips.keys() | self._heads.keys(), key=lambda name: (name != self._own, name)
                ):
                    self._branch(machine)
            if not self._dry_run:
                self._connection.repair_top_files()
        finally:
            self._result.sent_bytes = self._connection.sent.count
            if any(head.forgotten != self._forgotten for head in self._heads.values()):
                self._connection.drop_copies()
        self._result.has_more = any(map(self._has_more, self._heads))
        self._notes.tips, self._notes.unagreed = self._tips, self._result.unagreed

    def _has_more(self, machine: str) -> bool:
        theirs, ours = self._heads[machine].commit, self._tips.get(machine)
        return theirs is not None and not (ours and branches.contains(self._store, ours, theirs))

    def _branch(self, machine: str) -> None:
        head = self._heads.get(machine)
        ours = self._cleaned(self._tips[machine]) if machine in self._tips else None
        if head is None or head.commit is None:
            if ours or (head and head.forgotten != self._forgotten):
                self._send(machine, ours, None)
            return
        fault = head.fault or (
            Problem("remote", machine, "verify found it damaged") if machine in self._notes.damaged else None
        )
        is_sound = not fault and head.forgotten == self._forgotten
        if ours and branches.contains(self._view, ours, head.commit):
            self._send(machine, ours, head.commit, anew=not is_sound or (head.worn and machine == self._own))
        elif ours and self._is_ours_rewritten(machine, ours, head.commit):
            self._send(machine, ours, None)
        elif (ours and machine == self._own) or head.forgotten != self._forgotten:
            self._reconcile(machine, ours, head)
        elif fault:  # its own machine sends it anew
            self._result.problems += (fault,)
        elif not self._dry_run:
            self._connection.finish_replace(self._view, machine, None)

    def _is_ours_rewritten(self, machine: str, ours: str, theirs: str) -> bool:
        """Whether the remote has only what we sent before a `forget`, which saves fetching it to compare."""
        commit, stamp = self._notes.sent.get(machine, ("", ""))
        return commit == theirs and any(branches.stamp(one) == stamp for one in self._view.snapshots(ours))

    def _reconcile(self, machine: str, ours: str | None, head: Head) -> None:
        """The remote has a history that we do not know."""
        fetched = self._connection.fetch(machine, self._view)
        # Past a bundle that cannot be read there may be snapshots that only the remote has. A synced folder may lag.
        whole = fetched.tip if fetched.tip == head.commit else None
        theirs = self._cleaned(whole) if whole else None
        if theirs and (more := tombstones.of_branch(self._view, theirs)) != self._forgotten:
            self._forgotten, self._result.unagreed = more, True  # which a damaged epoch file did not tell
            ours = self._cleaned(ours) if ours else None
        if ours and theirs and branches.relation(self._view, ours, theirs) in (Ancestry.SAME, Ancestry.AHEAD):
            self._send(machine, ours, None)
            return
        if ours and machine == self._own:
            self._step_aside(machine)
        if theirs is None:
            self._result.problems += fetched.problems
        elif head.fault or theirs != head.commit:
            self._send(machine, theirs, None)

    def _step_aside(self, machine: str) -> None:
        if self._dry_run:
            self._result.snapshots += branches.count(self._store, self._tips[machine])
            return
        with self._store.locked("push"):
            self._own = self._result.new_id = take_new_id(self._context, self._store)
        self._tips[self._own] = self._tips.pop(machine)
        self._branch(self._own)

    def _send(self, machine: str, tip: str | None, after: str | None, *, anew: bool = True) -> None:
        count = branches.count(self._view, tip, None if anew else after) if tip and (anew or tip != after) else 0
        if not self._dry_run:
            if anew or not tip:
                self._connection.replace(self._view, machine, tip)
            else:
                self._connection.append(self._view, machine, tip)
                self._connection.finish_replace(self._view, machine, tip)
            if tip:
                self._notes.sent[machine] = (tip, branches.stamp(self._view.snapshot(tip)))
            self._notes.damaged = [name for name in self._notes.damaged if name != machine]
        self._result.snapshots += count

    def _cleaned(self, tip: str) -> str:
        return rewritten(self._view, tip, self._forgotten, self._rules.is_log)
