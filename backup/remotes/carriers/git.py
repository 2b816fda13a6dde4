"""Files in a git repository. Each folder is a branch of that name, and the top one is `main`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from backup.remotes.carriers import FOLDERS
from backup.store.branch_folders import BranchFolders
from backup.store.network import GitServer, TransferFailed

TOP = "main"
_ATTEMPTS = 3


class GitCarrier:
    def __init__(self, address: str, work: Path, *, reading: bool) -> None:
        self._server, self._reading = GitServer(address), reading
        # One in a folder is read where it is, so that a damaged object costs only its own file.
        self._in_place = self._server.folder if reading else None
        self._copy = BranchFolders(self._in_place) if self._in_place else BranchFolders.at(work / "copy.git")
        self._blobs: dict[str, str] = {}

    def files(self) -> dict[str, int]:
        branches = self._copy.branches() if self._in_place else self._server.branches(self._copy.path)
        if others := [name for name in branches if name != TOP and not name.startswith(f"{FOLDERS}/")]:
            if not any(name.startswith(f"{FOLDERS}/") for name in branches):
                return dict.fromkeys(others, 0)  # somebody's project, which is not worth fetching
            branches = {name: commit for name, commit in branches.items() if name not in others}
        if not self._in_place:
            held = self._copy.branches()
            self._fetch(name for name, commit in branches.items() if held.get(name) != commit)
            if deleted := held.keys() - branches.keys():
                self._copy.delete(deleted)
        return {name: size for branch in branches for name, size in self._list(branch).items()}

    def reader(self, names: Sequence[str]) -> Callable[[str], bytes]:
        unlisted = {name.rpartition("/")[0] or TOP for name in names if name not in self._blobs}
        self._fetch(unlisted)
        for branch in unlisted:
            self._list(branch)
        return self._read

    def _read(self, name: str) -> bytes:
        if (data := self._copy.read(self._blobs.get(name, ""))) is None:
            raise ValueError("git cannot read it")
        return data

    def put(self, folder: str, files: Sequence[Path]) -> None:
        branch = folder or TOP
        for attempts_left in reversed(range(_ATTEMPTS)):
            parent = self._copy.branches().get(branch)
            commit = self._copy.commit(parent, files)
            try:
                self._server.push(self._copy.path, {branch: commit})
            except TransferFailed:
                if not attempts_left or self._server.branches(self._copy.path).get(branch) in (parent, None):
                    raise
                self._fetch([branch])  # another machine added a file meanwhile
            else:
                self._copy.move(branch, commit)
                return

    def remove(self, folder: str) -> None:
        self._server.push(self._copy.path, {folder: ""})
        self._server.purge()
        self._copy.delete([folder])

    def close(self) -> None:
        self._copy.close()

    def _fetch(self, branches: Iterable[str]) -> None:
        if not self._in_place:
            self._server.fetch(self._copy.path, branches, history=not self._reading)

    def _list(self, branch: str) -> dict[str, int]:
        start = "" if branch == TOP else f"{branch}/"
        files = self._copy.files(branch)
        self._blobs |= {start + name: blob for name, (blob, _) in files.items()}
        return {start + name: size for name, (_, size) in files.items()}
