"""The record of a restore, written ahead of each change, and the copies of what it replaced.

Each restore has a numbered folder with `journal.jsonl` and those copies. Nothing else is needed to undo it.
"""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.disk_sync import Unsynced
from backup.errors import HansardError
from backup.files import from_json, remove_tree, sync_folder
from backup.paths import is_within
from backup.store.lock import locked
from backup.system import remove_file, replace_file, sync_file
from restore.entry import Entry
from restore.files.drafts import Signature
from restore.paths.destinations import check_no_link
from restore.paths.placements import Placements
from restore.records import Refused
from restore.sync.ledger import discard_ledger

VERSION = 1
KEPT_DAYS = 30  # the last one is kept however old
KEPT_SYNCS = 10  # each holds the earlier copy of every transcript that it extended, and they may come every few minutes
_FILE, _OF_SYNC = "journal.jsonl", "sync"
_OTHER_TAG = re.compile(rb'\A(\{"type":"(?:File|Rows))Record')  # as some versions after the first release spelt it


class _JournalLine(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each kind states its tag, which journals on disk have, so that renaming a class changes nothing there."""


class Started(_JournalLine, frozen=True, tag="Started"):
    version: int
    drafts: str  # how the names of its temporary files start
    folders: list[str]  # where it may write
    made: list[str]  # folders that were not there, outermost first
    placements: Placements


class FileRecord(_JournalLine, frozen=True, tag="FileChanged"):
    source: str
    conversation: str | None
    root: str
    path: str
    after: tuple[int, int] | None  # size and mtime, or None if it was removed
    saved: str | None  # the name of the copy of what was there
    is_database: bool = False
    # Behind a link, `path` is the real one and `root` its folder. This is then its path below the agent's root.
    linked_as: str | None = None
    memory: str | None = None  # of a memory or of instructions, the path by which a backup knows it
    is_handoff: bool = False  # It may go although it has changed, if no turn was added.


class RowsRecord(_JournalLine, frozen=True, tag="RowsChanged"):
    source: str
    conversation: str | None
    path: str
    owners: dict[str, str]  # by table, the column that names the conversation
    rows: list[tuple[str, list[Any], dict[str, Any] | None]]  # table, address, and what was there
    after: str  # a fingerprint
    removed: list[tuple[str, dict[str, Any]]] = []  # table and row


class Finished(_JournalLine, frozen=True, tag="Finished"):
    pass


Record = Started | FileRecord | RowsRecord | Finished


def undo_folder(context: Context) -> Path:
    return context.state_dir / "undo"


@contextmanager
def sole_restore(context: Context) -> Iterator[None]:
    context.state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with locked(context.state_dir / "restore.lock", "restore", 1.0):
        yield


def journals(context: Context) -> list[Path]:
    """Oldest first."""
    return sorted(path.parent for path in undo_folder(context).glob(f"[0-9]*/{_FILE}"))


def discard_all(context: Context) -> None:
    """Delete every journal and undo copy, and the sync's ledger, which may name what they held."""
    discard_ledger(context)
    if undo_folder(context).exists():
        with sole_restore(context):
            remove_tree(undo_folder(context))


def read_journal(folder: Path) -> list[Record]:
    records: list[Record] = []
    with open(folder / _FILE, "rb") as lines:
        for line in lines:
            with suppress(ValueError):  # cut short by a crash, before the change that it announces
                records.append(from_json(_OTHER_TAG.sub(rb"\1Changed", line), Record))  # type: ignore[arg-type]
    if any(isinstance(record, Started) and record.version > VERSION for record in records):
        raise HansardError("the last restore was made by a newer Hansard", "Nothing was changed. Upgrade Hansard.")
    return records


def is_unfinished(folder: Path) -> bool:
    with open(folder / _FILE, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 100, 0))
        return not file.read().endswith(_line(Finished()))


def remove_drafts(records: Iterable[Record]) -> None:
    for start in (record for record in records if isinstance(record, Started)):
        for folder in start.folders:
            with suppress(OSError):
                for draft in Path(folder).glob(f"{start.drafts}*.tmp"):
                    draft.unlink()


class Journal:
    """Needs `sole_restore`. It carries on an interrupted one, so that one undo takes back both."""

    def __init__(
        self, context: Context, folders: Iterable[str], placements: Placements, *, of_sync: bool = False
    ) -> None:
        earlier = journals(context)
        self.unsynced = Unsynced()  # also what the interrupted restore wrote
        self._is_new = not earlier or not is_unfinished(earlier[-1])
        if self._is_new:
            numbers = [int(path.name) for path in undo_folder(context).glob("[0-9]" * 6)]
            self.folder = undo_folder(context) / f"{max(numbers, default=0) + 1:06d}"
        else:
            self.folder = earlier.pop()
            remove_drafts(records := read_journal(self.folder))
            for record in records:
                self._note_unsynced(record)
        self._old = [one for one in earlier if (one / _FILE).stat().st_mtime < time.time() - KEPT_DAYS * 86400]
        undo_folder(context).mkdir(exist_ok=True, mode=0o700)
        self.folder.mkdir(exist_ok=True, mode=0o700)
        if of_sync and self._is_new:
            (self.folder / _OF_SYNC).touch()
            self._old += [one for one in earlier if (one / _OF_SYNC).exists()][: 1 - KEPT_SYNCS]
        self._file = open(self.folder / _FILE, "ab")  # noqa: SIM115
        self._numbers, self._changes = count(), 0
        self._present: set[str] = set()  # folders that have been seen or made
        self._run = os.urandom(4).hex()
        folders = sorted(set(folders))
        self._made = sorted({one for folder in folders for one in _missing(folder)})
        self._may_be_torn = True  # its last line, by an interrupted restore or a full disk
        self._start = Started(VERSION, f".hansard-{self._run}-", folders, self._made, placements)
        self.add(self._start, durable=True)
        self._changes = 0
        sync_folder(self.folder)

    def add(self, record: Record, *, durable: bool = False) -> None:
        self._note_unsynced(record)
        self._write([_line(record)], durable)

    def add_new_files(self, files: Iterable[tuple[Entry, str, Signature]]) -> None:
        """Announce, in one write, files of history that will replace nothing and lie behind no link."""
        records = [
            FileRecord(entry.source.id, entry.item.conversation, entry.root, path, after, None)
            for entry, path, after in files
        ]
        self.unsynced.files += (record.path for record in records)
        self._write(map(_line, records), durable=False)

    @contextmanager
    def together(self) -> Iterator[Callable[[Iterable[Record]], None]]:
        """For a transaction's records, which wait on disk, and are added durably if the block ends well."""
        with tempfile.TemporaryFile(dir=self.folder) as waiting:
            yield lambda records: waiting.writelines(map(_line, records))
            waiting.seek(0)
            self._write(waiting, durable=True)

    def draft_for(self, path: str) -> str:
        """A name beside a file, whose folder exists from now on."""
        if (folder := os.path.dirname(path)) not in self._present:
            for missing in reversed(list(_missing(folder))):
                with suppress(FileExistsError):
                    os.mkdir(missing, 0o700)
            self._present.add(folder)
        return os.path.join(folder, f"{self._start.drafts}{next(self._numbers)}.tmp")

    def remove_drafts(self) -> None:
        remove_drafts([self._start])

    def publish(self, entry: Entry, draft: str, path: str, *, is_database: bool = False) -> None:
        """Put a finished draft in its place."""
        status = os.stat(draft)
        saved = self._save(path) if os.path.lexists(path) else None
        after, conversation = (status.st_size, status.st_mtime_ns), None if is_database else entry.item.conversation
        record = FileRecord(entry.source.id, conversation, entry.root, path, after, saved, is_database)
        record = replace(record, memory=entry.location if entry.item.kind.is_text else None)
        self.add(with_real_path(record, entry.path), durable=saved is not None)
        replace_file(draft, path)

    def remove(self, entry: Entry, path: str) -> None:
        record = FileRecord(entry.source.id, entry.item.conversation, entry.root, path, None, self._save(path))
        record = replace(record, memory=path if entry.item.kind.is_text else None)
        self.add(with_real_path(record, entry.path), durable=True)
        remove_file(path)

    def finish(self) -> None:
        is_empty = self._is_new and not self._changes
        self.add(Finished(), durable=True)
        self.close()
        for folder in reversed(self._made):  # made for a file that then failed
            with suppress(OSError):
                os.rmdir(folder)
        for old in [self.folder] if is_empty else self._old:
            with suppress(OSError):
                remove_tree(old)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _note_unsynced(self, record: Record) -> None:
        if isinstance(record, Started):
            self.unsynced.folders.update(record.folders, map(os.path.dirname, record.made))
        elif isinstance(record, FileRecord):
            self.unsynced.folders.add(os.path.dirname(record.path))
            # A database is synced before it is published. Closing a handle on it could drop SQLite's locks.
            self.unsynced.files += [record.path] if record.after and not record.is_database else []

    def _write(self, lines: Iterable[bytes], durable: bool) -> None:
        if self._may_be_torn:
            self._file.write(b"\n")
        self._may_be_torn = True
        for line in lines:
            self._changes += 1
            self._file.write(line)
        self._file.flush()
        self._may_be_torn = False
        if durable:
            sync_file(self._file.fileno())

    def _save(self, path: str) -> str:
        name = f"{self._run}-{next(self._numbers)}"
        try:
            os.link(path, self.folder / name)
        except OSError:  # another disk, or one without hard links
            shutil.copy2(path, self.folder / name)
            with open(self.folder / name, "ab") as copy:
                sync_file(copy.fileno())
        sync_folder(self.folder)
        return name


def with_real_path(record: FileRecord, own_path: str) -> FileRecord:
    """An undo takes back the very file that was written, wherever the link leads by then."""
    if is_below := is_within(record.path, record.root):
        relative = os.path.relpath(record.path, record.root).replace(os.sep, "/")
        with suppress(Refused):
            check_no_link(record.root, relative)
            return record
    real = os.path.realpath(record.path)
    return replace(record, root=os.path.dirname(real), path=real, linked_as=relative if is_below else own_path)


def _line(record: Record) -> bytes:
    if isinstance(record, FileRecord):
        with suppress(UnicodeEncodeError):  # it is the faster, but cannot spell a lone surrogate, or a row's infinity
            return msgspec.json.encode(record) + b"\n"
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode() + b"\n"


def _missing(folder: str) -> Iterator[str]:
    while not os.path.lexists(folder):
        yield folder
        if folder == (folder := os.path.dirname(folder)):
            return
