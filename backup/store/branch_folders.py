"""A git repository used as plain folders of files: each folder is a branch, so deleting one needs no rewriting."""

import contextlib
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from backup.store import upkeep
from backup.store.branches import pipe_of
from backup.store.git import Git, GitError
from backup.store.network import HEADS
from backup.store.objects import Objects
from backup.store.purge import drop_unreachable
from backup.store.refs import delete_refs, move_ref


class BranchFolders:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path)
        self._objects = Objects(self.git)

    @classmethod
    def at(cls, path: Path) -> "BranchFolders":
        """Our own working copy, which only one run uses at a time."""
        if not (path / "HEAD").is_file():
            upkeep.initialise(path)
            (path / "info/attributes").write_text("*.age -delta\n")
        upkeep.sweep(path, keep="")
        return cls(path)

    def close(self) -> None:
        self._objects.close()

    def branches(self) -> dict[str, str]:
        listing = self.git.run("for-each-ref", "--format=%(objectname) %(refname)", HEADS).decode(errors="replace")
        return {name: commit for commit, name in re.findall(rf"^(\w+) {HEADS}(\S+)$", listing, re.M)}

    def files(self, branch: str) -> dict[str, tuple[str, int]]:
        """Each file's blob and size, which is -1 where it cannot be read."""
        listing = self.git.run("ls-tree", "-l", "-z", HEADS + branch).decode(errors="replace")
        entries = re.findall(r"\d+ \w+ (\w+) +(\S+)\t([^\0]*)\0", listing)
        return {name: (blob, int(size) if size.isdigit() else -1) for blob, size, name in entries}

    def read(self, blob: str) -> bytes | None:
        return self._objects.read(blob)

    def commit(self, parent: str | None, files: Iterable[Path]) -> str:
        """A commit that adds these files. No branch moves."""
        with self.git.start("-c", "pack.compression=0", "fast-import", "--quiet", "--done", "--depth=0") as importer:
            out = pipe_of(importer.stdin)
            with contextlib.suppress(OSError):  # git says why below
                committer = f"Hansard <hansard@localhost> {int(time.time())} +0000"
                out.write(f"commit refs/draft\nmark :1\ncommitter {committer}\ndata 10\nAdd files\n".encode())
                out.write(f"from {parent}\n".encode() if parent else b"")
                for file in files:
                    with open(file, "rb") as data:
                        out.write(f"M 644 inline {file.name}\ndata {file.stat().st_size}\n".encode())
                        shutil.copyfileobj(data, out)
                out.write(b"\nget-mark :1\nreset refs/draft\n\ndone\n")
            output, errors = importer.communicate()
        if importer.returncode:
            raise GitError(self.path, errors)
        return output.decode().strip()

    def move(self, branch: str, commit: str) -> None:
        move_ref(self.git, HEADS + branch, commit)
        upkeep.repack_if_due(self.git)

    def delete(self, branches: Iterable[str]) -> None:
        delete_refs(self.git, (HEADS + branch for branch in branches))
        drop_unreachable(self.git)
