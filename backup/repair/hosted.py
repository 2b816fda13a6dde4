"""Checking a remote at a git URL a slice at a time.

A round starts by fetching the commits and folders without any file, which checks those and lists the files. Each run
then fetches some of the files by their ids.
"""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.errors import Problem
from backup.files import load_state, save_state
from backup.remotes import layout
from backup.remotes.carriers import FOLDERS
from backup.remotes.carriers.git import TOP
from backup.remotes.keys import Cipher, own_keys
from backup.remotes.settings import Remote
from backup.remotes.state import cache_folder
from backup.repair import rounds
from backup.repair.rounds import Round
from backup.store import Store, branches, partial
from backup.store.network import GitServer, ServerDamaged

_MAX_BLOBS = 500  # in one fetch, whose command line must fit on Windows
_BATCH_BYTES = 16 << 20
_USUAL_SIZE = 64 << 10  # of a file that this store does not have
_COST_OF_ASKING = 1 << 10  # added to each file's size, so that many tiny files are paced too


class HostedFile(msgspec.Struct, frozen=True, array_like=True):
    blob: str
    size: int
    machine: str = ""
    path: str = ""  # of a file in an encrypted remote's epoch


class HostCheck:
    def __init__(self, context: Context, remote: Remote, work: Path) -> None:
        self._context, self._remote, self._work = context, remote, work
        self._server = GitServer(remote.place.address)
        self._list_file = cache_folder(context, remote) / "files-to-check.json"
        self._listed_now: set[str] | None = None

    def read_on(self, share: float, min_bytes: int, seconds: float) -> list[Problem]:
        """Read this share of the remote. Raises CannotSendBlobs if the host serves only whole branches."""
        was, deadline = rounds.load(self._context, self._remote.name), time.monotonic() + seconds
        files = load_state(self._list_file, list[HostedFile]) if was.started and was.last_part else None
        if files is None:
            was, files = replace(was, started=datetime.now(UTC), last_part=""), self._list()
            save_state(self._list_file, files)
        total = sum(file.size for file in files)
        credit = min(was.credit + max(int(total * share), min_bytes), total)
        rest, reached = [file for file in files if file.blob > was.last_part], was.last_part
        found: list[Problem] = []
        limit = _MAX_BLOBS
        while rest and credit > 0 and (reached == was.last_part or time.monotonic() < deadline):
            batch = list(_first_bytes(rest[:limit], min(credit, _BATCH_BYTES)))
            try:
                found += self._read(batch)
                limit = min(limit * 2, _MAX_BLOBS)
            except ServerDamaged:
                if len(batch) > 1:  # git does not always say which file it was
                    limit = len(batch) // 2
                    continue
                found += self._confirm_lost(batch[0])
            credit -= sum(file.size for file in batch)
            reached, rest = batch[-1].blob, rest[len(batch) :]
        if rest:
            now = replace(was, last_part=reached, credit=credit, only_ids=False)
        else:
            now = Round(checked=was.started, credit=min(credit, 0))
            self._list_file.unlink(missing_ok=True)
        rounds.save(self._context, self._remote.name, now)
        return found

    def _list(self) -> list[HostedFile]:
        """In the order of their ids."""
        with TemporaryDirectory(dir=self._work) as folder:
            outline = branches.scratch(Path(folder)).path
            ours = ("machines/",) if self._remote.plain else (f"{FOLDERS}/",)
            names = [name for name in self._server.branches(outline) if name.startswith(ours) or name == TOP]
            self._server.fetch_outline(outline, names)
            files = self._of_plain(outline, names) if self._remote.plain else _of_encrypted(outline, names)
            by_id = {file.blob: replace(file, size=file.size + _COST_OF_ASKING) for file in files}
        self._listed_now = set(by_id)
        return [by_id[blob] for blob in sorted(by_id)]

    def _of_plain(self, outline: Path, names: Sequence[str]) -> Iterator[HostedFile]:
        with Store.open(self._context.store_path) as store:
            for name in (name for name in names if name != TOP):
                blobs = partial.blobs_of_history(outline, name)
                sizes = partial.sizes_in(store, blobs)
                yield from (HostedFile(blob, sizes.get(blob, _USUAL_SIZE), name.partition("/")[2]) for blob in blobs)

    def _read(self, batch: Sequence[HostedFile]) -> list[Problem]:
        problems = []
        with partial.fetched(self._server, [file.blob for file in batch], self._work) as arrived:
            if encrypted := [file for file in batch if file.path]:
                ciphers = list(map(Cipher, own_keys(self._context)))
                for file in encrypted:
                    data = arrived.objects.read(file.blob) or b""
                    if ciphers and not any(cipher.decrypts_any([data]) for cipher in ciphers):
                        problems.append(Problem(file.machine, file.path, "it cannot be decrypted"))
        return problems

    def _confirm_lost(self, file: HostedFile) -> list[Problem]:
        """A `forget` or a new epoch takes files away on purpose, and a connection can break by chance."""
        if self._listed_now is None:
            self._list()
        if file.blob not in (self._listed_now or ()):
            return []
        try:
            return self._read([file])
        except ServerDamaged:
            return [Problem(file.machine, file.path or file.blob, "the host has lost this file, or cannot read it")]


def _of_encrypted(outline: Path, names: Sequence[str]) -> Iterator[HostedFile]:
    blobs: dict[str, str] = {}
    for branch in names:
        listed = partial.blobs_by_name(outline, branch)
        if branch == TOP:
            yield from (HostedFile(blob, 0) for blob in listed.values())
        else:
            blobs |= {f"{branch}/{name}": blob for name, blob in listed.items()}
    sizes = {path: int(size[1]) if (size := re.search(r"-(\d+)\.age$", path)) else 0 for path in blobs}
    for machine, epochs in layout.epochs_of(sizes).items():
        epoch = layout.current(epochs)
        for path in (f"{epoch.folder}/{layout.EPOCH_FILE}", *(part for one in epoch.chain for part in one.parts)):
            if path in blobs:
                yield HostedFile(blobs[path], sizes[path], machine, path)


def _first_bytes(files: Sequence[HostedFile], amount: int) -> Iterator[HostedFile]:
    for file in files:
        yield file
        if (amount := amount - file.size) <= 0:
            return
