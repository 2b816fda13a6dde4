"""The remotes as a repair sees them: each is read once, and only when it is needed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from backup.context import Context
from backup.errors import HansardError
from backup.forget.logs import FileRules
from backup.remotes.connect import connect
from backup.remotes.encrypted import EncryptedRemote
from backup.remotes.keys import own_keys
from backup.remotes.reading import RemoteStore, read
from backup.remotes.settings import Remote, list_remotes
from backup.remotes.state import load_notes, mark_damaged
from backup.store import DamagedStore, Store, branches
from backup.store.git import GitError
from backup.store.missing import readable_history
from backup.store.repair import force_branch
from backup.store.rewrite import rewritten
from backup.store.tombstones import Tombstones


class RemoteCopies:
    def __init__(self, context: Context, stack: ExitStack, work: Path, rebuilt: Mapping[str, RemoteStore]) -> None:
        self._context, self._stack, self._work = context, stack, work
        self._remotes = sorted(list_remotes(context), key=lambda remote: remote.name not in rebuilt)
        self._read: dict[str, RemoteStore | None] = dict(rebuilt)
        self._views = 0

    @property
    def unreached(self) -> tuple[str, ...]:
        return tuple(name for name, found in self._read.items() if found is None)

    def each(self, store: Store, while_needed: Callable[[], bool]) -> Iterator[RemoteStore]:
        for remote in self._remotes:
            if while_needed() and (found := self._copy_of(remote)):
                yield found
                if found.encrypted and found.damaged and while_needed():
                    yield self._past_damage(remote, found, store)

    def _past_damage(self, remote: Remote, found: RemoteStore, store: Store) -> RemoteStore:
        """A bundle needs those before it, but the store may have what a damaged one held."""
        salvaged, keys = self._scratch(store, found.store), own_keys(self._context)
        with suppress(HansardError), connect(remote.place, keys, salvaged.path / "work", plain=False) as connection:
            assert isinstance(connection, EncryptedRemote)
            connection.salvage(salvaged, found.damaged)
        return RemoteStore(salvaged)

    def _scratch(self, *lenders: Store) -> Store:
        self._views += 1
        return self._stack.enter_context(branches.scratch(self._work / f"view-{self._views}", *lenders))

    def without_forgotten(self, found: RemoteStore, forgotten: Tombstones, machines: Collection[str]) -> Store:
        """A remote that has not been pushed to since a `forget` has the store's snapshots in their old form."""
        view = self._scratch(found.store)
        for machine, tip in found.store.tips().items():
            with suppress(DamagedStore, GitError):
                if machine in machines:
                    force_branch(view, machine, rewritten(view, tip, forgotten, FileRules(self._context).is_log))
        return view

    def holding(self, machine: str, after: int) -> list[str]:
        """The remotes that have, or may have, a snapshot of this machine with a higher number than `after`."""
        return [remote.name for remote in self._remotes if self._last_number(remote, machine) > after]

    def _last_number(self, remote: Remote, machine: str) -> float:
        sent = load_notes(self._context, remote).sent.get(machine)
        noted = branches.number_in(sent[1]) if sent else 0
        if (found := self._copy_of(remote)) is None:
            return noted
        tip = found.store.tips().get(machine)
        history = readable_history(found.store, tip)
        if machine in found.damaged or (tip and not history):  # what lies past the damage may yet turn up
            return max(noted, history[0].number if history else 0) if sent else float("inf")
        return history[0].number if history else 0

    def _copy_of(self, remote: Remote) -> RemoteStore | None:
        if remote.name not in self._read:
            context, work = self._context, self._work / f"remote-{len(self._read)}"
            try:
                found = self._stack.enter_context(read(remote.place, own_keys(context), work, remote.plain))
            except (HansardError, OSError):
                found = None
            self._read[remote.name] = found
            mark_damaged(context, remote, found.problems if found else ())
        return self._read[remote.name]
