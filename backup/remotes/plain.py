"""A plain remote: an ordinary git repository with the store's own branches."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from backup.errors import HansardError, Problem, Remedy
from backup.files import remove_tree
from backup.remotes.connection import ByteCounter, Fetched, Forks, Head
from backup.remotes.locations import Location
from backup.store import Store, branches, tombstones, upkeep
from backup.store.forks import in_plain_remote, uncovered
from backup.store.network import GitServer

MAX_PUSH = 400 << 20
_MACHINES = "machines/"
INCOMING = "incoming/"  # a history too large for one push arrives here, and then takes the old one's place


class PlainRemote:
    is_plain = True

    def __init__(self, location: Location, cache: Path, held: Store | None) -> None:
        """Branches are copied to `cache` unless `held`, the local store, has them already."""
        self._server, self._held = GitServer(location.address), held
        self._copy = branches.scratch(cache / "copy.git", lasting=True)
        upkeep.sweep(self._copy.path, keep="")
        self._has_looked_for_forks = False
        self.sent = ByteCounter()
        self._branches = self._server.branches(self._copy.path)
        if self._branches and not holds_store(self._branches):
            message = f"{location.shown} holds something other than a plain Hansard store"
            raise HansardError(message, "Nothing was changed.", remedy=Remedy.USE_EMPTY_REPOSITORY)

    def heads(self) -> dict[str, Head]:
        # A synced folder may add a copy of a branch's file under a longer name, which `forks` takes care of.
        names = [name for name in self._branches if re.fullmatch(rf"{_MACHINES}[\w-]+", name, re.ASCII)]
        if unknown := [name for name in names if not self._holder(self._branches[name])]:
            self._server.fetch(self._copy.path, unknown)
            self._copy.repack_if_due()
            tips = self._copy.tips()
            self._branches |= {name: tips[name.removeprefix(_MACHINES)] for name in unknown}
        heads = {}
        for name in names:
            commit = self._branches[name]
            store = self._holder(commit) or self._copy
            store.header(commit)  # refuses a newer format
            heads[name.removeprefix(_MACHINES)] = Head(commit, tombstones.of_branch(store, commit))
        return heads

    def _holder(self, commit: str) -> Store | None:
        return next((store for store in (self._held, self._copy) if store and store.has(commit)), None)

    def fetch(self, machine: str, into: Store) -> Fetched:
        branches.borrow(into, self._copy)
        return Fetched(self._branches[_MACHINES + machine])

    def forks(self, machine: str, into: Store, known: Collection[str]) -> Forks:
        """Nothing says which branch a fork lost, so all of them count as the first one's that is asked about."""
        if not self._server.folder or self._has_looked_for_forks:
            return Forks()
        self._has_looked_for_forks = True
        with Store(self._server.folder) as remote:
            if ends := in_plain_remote(remote):
                branches.borrow(into, remote)
        return Forks(tuple(uncovered(into, ends, known)))

    def append(self, store: Store, machine: str, tip: str) -> None:
        self._send(store, _MACHINES + machine, tip)

    def replace(self, store: Store, machine: str, tip: str | None) -> None:
        assert tip, "a plain remote has no branch without a commit"
        name, incoming = _MACHINES + machine, INCOMING + machine
        if name not in self._branches:
            self._send(store, name, tip)
            return
        self._send(store, incoming, tip)
        self._server.push(store.path, {name: tip}, replacing={name: self._branches[name]})
        self._branches[name] = tip
        self.finish_replace(store, machine, tip)

    def finish_replace(self, store: Store, machine: str, tip: str | None) -> None:
        # The incoming branch goes last: while it is there, the next push knows that the old history may be too.
        if (incoming := INCOMING + machine) not in self._branches:
            return
        if self._branches[incoming] != self._branches[_MACHINES + machine]:
            if tip is None:
                return  # another machine is sending it
            self._server.push(
                store.path, {incoming: self._branches[_MACHINES + machine]}, {incoming: self._branches[incoming]}
            )
        self._server.purge()
        self._server.push(store.path, {incoming: ""})
        del self._branches[incoming]

    def _send(self, store: Store, name: str, tip: str) -> None:
        """In several pushes if need be, each of which is kept if a later one fails."""
        start = self._branches.get(name)
        resumes = start is not None and branches.contains(store, tip, start)
        for commit, size in _steps(store, tip, start if resumes else None):
            lease = {name: self._branches[name]} if start and not resumes else {}
            self._server.push(store.path, {name: commit}, replacing=lease)
            self._branches[name] = commit
            self.sent.add(size)
        self._server.show_first(name)

    def faults(self) -> tuple[Problem, ...]:
        return ()

    def repair_top_files(self) -> None:
        pass

    def drop_copies(self) -> None:
        self.close()
        remove_tree(self._copy.path)

    def close(self) -> None:
        self._copy.close()


def holds_store(branch_names: Iterable[str]) -> bool:
    return any(name.startswith(_MACHINES) for name in branch_names)


def _steps(store: Store, tip: str, after: str | None) -> list[tuple[str, int]]:
    """Snapshots at which to stop, oldest first, each with about the bytes that it takes to get there."""
    steps: list[tuple[str, int]] = []
    for snapshot in store.snapshots(tip):
        if snapshot.commit == after:
            break
        size = snapshot.summary.stored_bytes
        if steps and steps[-1][1] + size <= MAX_PUSH:
            steps[-1] = (steps[-1][0], steps[-1][1] + size)
        else:
            steps.append((snapshot.commit, size))
    return steps[::-1]
