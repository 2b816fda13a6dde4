"""Reading single files of a repository on a git host, and giving back those that it has lost."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from backup.store import branches
from backup.store.branch_folders import BranchFolders
from backup.store.network import HEADS, GitServer, ServerDamaged
from backup.store.store import Store


def is_object_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", text) is not None


def blobs_of_history(outline: Path, branch: str) -> list[str]:
    """The files of every commit, in a repository that was fetched without them."""
    listing = Store(outline).git.run("rev-list", "--objects", "--quiet", "--missing=print", HEADS + branch, "--")
    return sorted(re.findall(r"^\?(\w+)$", listing.decode(errors="replace"), re.M))


def blobs_by_name(outline: Path, branch: str) -> dict[str, str]:
    """The files at the top of a branch's newest commit."""
    listing = Store(outline).git.run("ls-tree", "-z", HEADS + branch).decode(errors="replace")
    return {name: blob for blob, name in re.findall(r"\d+ blob (\w+)\t([^\0]*)\0", listing)}


def sizes_in(store: Store, blobs: Iterable[str]) -> dict[str, int]:
    """Of those that the store has."""
    listing = store.git.run("cat-file", "--buffer", "--batch-check", given="".join(f"{b}\n" for b in blobs).encode())
    return {blob: int(size) for blob, size in re.findall(r"^(\w+) blob (\d+)$", listing.decode(), re.M)}


@contextmanager
def fetched(server: GitServer, blobs: Sequence[str], work: Path) -> Iterator[Store]:
    """A repository of just these. Git names what arrives by its hash, so each is exactly what was pushed."""
    with TemporaryDirectory(dir=work) as folder, branches.scratch(Path(folder)) as store:
        server.fetch_blobs(store.path, blobs)
        yield store


def unreadable_among(server: GitServer, blobs: Sequence[str], work: Path, halvings: int = 3) -> list[str]:
    """Each fetch is a connection, so after a few halvings a group that fails counts as a whole."""
    try:
        with fetched(server, blobs, work):
            return []
    except ServerDamaged:
        if len(blobs) == 1 or not halvings:
            return list(blobs)
    halves = blobs[: len(blobs) // 2], blobs[len(blobs) // 2 :]
    return [blob for half in halves for blob in unreadable_among(server, half, work, halvings - 1)]


def send_again(server: GitServer, store: Store, blobs: Iterable[str], branch: str, work: Path) -> None:
    """Push these files on a branch of their own, and delete it. The host keeps them, as its other branches need them.

    They come from a repository that knows none of the host's commits, or git would take the host to have them.
    """
    with TemporaryDirectory(dir=work) as folder, closing(BranchFolders.at(Path(folder, "repair.git"))) as repository:
        files = []
        for blob in blobs:
            if (data := store.objects.read(blob)) is not None:
                files.append(Path(folder, blob))
                files[-1].write_bytes(data)
        if files:
            server.push(repository.path, {branch: repository.commit(None, files)})
            server.push(repository.path, {branch: ""})
