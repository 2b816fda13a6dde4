"""One push to one remote: deciding, branch by branch, what to add and what to send anew."""

from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.errors import HansardError, Problem
from backup.forget.logs import FileRules
from backup.remotes.connection import Connection, Head
from backup.remotes.reading import take_new_id
from backup.remotes.state import RemoteNotes
from backup.store import DamagedStore, Store, branches, bundles, forks, tombstones
from backup.store.branches import Ancestry
from backup.store.git import GitError
from backup.store.network import TransferFailed
from backup.store.rewrite import rewritten

IN_STORE = "store"  # the source of a problem that lies in this store, where that of any other is a machine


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


class Pusher:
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
        self._left_out: set[str] = set()
        self._own = this_machine.known_id(context)
        agreed = tombstones.of_store(store, self._tips.values())
        # What another machine forgot is left out of what we send, though this store keeps it until its user agrees.
        self._forgotten = agreed.joined(*(head.forgotten for head in self._heads.values()))
        result.unagreed = self._forgotten != agreed
        # A head whose own note is damaged says nothing of what it has forgotten.
        sound = (head for head in self._heads.values() if head.commit and not head.fault)
        notes.holds_forgotten |= any(head.forgotten != self._forgotten for head in sound)

    def run(self, work: Path) -> None:
        try:
            with branches.scratch(work / "store", self._store) as self._view:
                for machine in sorted(
                    self._tips.keys() | self._heads.keys(), key=lambda name: (name != self._own, name)
                ):
                    self._unless_damaged(machine)
            if not self._dry_run:
                self._connection.repair_top_files()
        finally:
            self._result.sent_bytes = self._connection.sent.count
            if any(head.forgotten != self._forgotten for head in self._heads.values()):
                self._connection.drop_copies()
        self._result.has_more |= any(map(self._has_more, self._heads))
        self._notes.unagreed, self._notes.holds_forgotten = self._result.unagreed, False
        self._notes.tips = {machine: tip for machine, tip in self._tips.items() if machine not in self._left_out}

    def _has_more(self, machine: str) -> bool:
        theirs, ours = self._heads[machine].commit, self._tips.get(machine)
        if machine in self._left_out:
            return False
        return theirs is not None and not (ours and branches.contains(self._store, ours, theirs))

    def _unless_damaged(self, machine: str) -> None:
        """Damage to another machine's snapshots in this store keeps only those from the remote."""
        try:
            try:
                self._branch(machine)
            except GitError:
                if machine in self._tips:  # git does not say whether it was a snapshot that it could not read
                    list(self._store.snapshots(self._tips[machine]))
                raise
        except DamagedStore as error:
            if machine == self._own:
                raise
            self._left_out.add(machine)
            self._result.problems += (Problem(IN_STORE, error.damage.where, error.damage.reason),)

    def _branch(self, machine: str) -> None:
        head = self._heads.get(machine)
        ours = self._cleaned(self._tips[machine]) if machine in self._tips else None
        if head is None or head.commit is None:
            if ours or (head and head.forgotten != self._forgotten):
                self._send(machine, ours, None)
            return
        fault = head.fault or self._marked_fault(machine)
        is_sound = not fault and head.forgotten == self._forgotten
        if ours and branches.contains(self._view, ours, head.commit):
            self._send(machine, ours, head.commit, anew=not is_sound or (head.worn and machine == self._own))
        elif ours and self._is_ours_rewritten(machine, ours, head.commit):
            self._send(machine, ours, None)
        elif (ours and machine == self._own) or head.forgotten != self._forgotten:
            self._reconcile(machine, ours, head)
        elif fault:  # its own machine sends it anew
            self._result.problems += (Problem(machine, fault.path, fault.reason),)
        elif not self._dry_run:
            if head.has_leftovers:
                self._keep_forks(machine)
            self._connection.finish_replace(self._view, machine, None)

    def _marked_fault(self, machine: str) -> Problem | None:
        """Sending a plain remote what it believes that it has would change nothing."""
        if machine in self._notes.damaged and not self._connection.is_plain:
            return Problem(machine, machine, "a check found it damaged")
        return None

    def _keep_forks(self, machine: str) -> None:
        """Before anything is deleted, what only a clone has pushed beside a branch gets a branch of its own."""
        view, known = self._view, list(self._tips.values())
        found = self._connection.forks(machine, view, known)
        self._result.problems += found.problems
        if found.tips:  # the clone may have taken a new id since, and sent them again
            known += filter(
                None, (self._connection.fetch(other, view).tip for other in self._heads if other != machine)
            )
        for tip in forks.uncovered(view, found.tips, known):
            self._connection.replace(view, forks.branch_for(tip), self._cleaned(tip))
            self._result.has_more = True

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
            self._result.problems += tuple(Problem(machine, one.path, one.reason) for one in fetched.problems)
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
            if (head := self._heads.get(machine)) and (anew or head.has_leftovers):
                self._keep_forks(machine)
            self._transfer(machine, tip, None if anew else after)
            if tip:
                self._notes.sent[machine] = (tip, branches.stamp(self._view.snapshot(tip)))
            if anew and not self._connection.is_plain:
                self._notes.damaged = [name for name in self._notes.damaged if name != machine]
        self._result.snapshots += count

    def _transfer(self, machine: str, tip: str | None, after: str | None) -> None:
        try:
            if tip and after:
                self._connection.append(self._view, machine, tip)
                self._connection.finish_replace(self._view, machine, tip)
            else:
                self._connection.replace(self._view, machine, tip)
        except TransferFailed:
            if tip and self._connection.is_plain:  # a plain push fails alike for our damage and theirs
                bundles.check(self._view, tip, after)
            raise

    def _cleaned(self, tip: str) -> str:
        return rewritten(self._view, tip, self._forgotten, self._rules.is_log)
