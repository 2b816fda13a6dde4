"""Storing one file: deciding whether it is the same, continued or rewritten."""

import os
import stat
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from backup.agents.declaration import Files
from backup.agents.roots import FoundRoot
from backup.capture.bulk import Read
from backup.capture.catalog import CatalogEntry
from backup.capture.content import Cutting, FileChanged, cut_whole, fill_gaps, find_again, has_moved, holds
from backup.capture.draft import SnapshotDraft
from backup.files import open_regular
from backup.store import Chunk, DamagedStore, Item, Shrunk, StoredItem
from backup.store.chunks import MAX_CHUNK
from backup.store.packed_items import Content

_ATTEMPTS = 3
_TOO_SMALL_TO_MISS = 32


class FileJob(Struct, frozen=True, gc=False):
    found: FoundRoot
    rule: Files
    item: Item  # as far as it is known without reading the file
    entry: CatalogEntry | None
    elsewhere: str | None  # a link's target or a filtered copy, to be read in the file's place
    signature: str
    reached: Callable[[int], None] = lambda offset: None  # told how far the reading has come

    @property
    def path(self) -> str:
        return self.elsewhere or self.item.location

    @property
    def size(self) -> int:
        return self.item.size

    @property
    def suits_workers(self) -> bool:
        """Whether it is new history that is stored as it is, and can be held in memory whole."""
        is_special = self.rule.only_fields or self.rule.shared or self.rule.companion or self.item.kind.is_text
        return not self.entry and not is_special and self.item.size <= MAX_CHUNK

    def reader(self) -> Read:
        return partial(_read_new_file, self.item, self.path, Cutting.of(self.rule))


def save_file(draft: SnapshotDraft, job: FileJob) -> None:
    """Bring an item up to date from its file. Raises OSError if that cannot be read."""
    old = draft.stored(job.entry)
    for attempts_left in reversed(range(_ATTEMPTS)):
        with open_regular(job.path) as file:
            item = _as_opened(job.item, file, old.item.shrunk if old else None)
            save = _save_text if item.kind.is_text and item.size <= MAX_CHUNK else _save_chunks
            try:
                save(draft, job, item, old, file)
                return
            except FileChanged:
                if not attempts_left:
                    raise


def _read_new_file(item: Item, path: str, cutting: Cutting) -> Content | None:
    try:
        with open_regular(path, buffered=False) as file:
            item = _as_opened(item, file)
            data = file.read(min(item.size, MAX_CHUNK))
            if len(data) != item.size or has_moved(file, item):
                return None
    except OSError:
        return None
    return item, list(cut_whole(data, cutting))


def _as_opened(item: Item, file: BinaryIO, shrunk: Shrunk | None = None) -> Item:
    status = os.fstat(file.fileno())
    mode = stat.S_IMODE(status.st_mode)
    return replace(item, size=status.st_size, mtime_ns=status.st_mtime_ns, mode=mode, shrunk=shrunk)


def _save_text(draft: SnapshotDraft, job: FileJob, item: Item, old: StoredItem | None, file: BinaryIO) -> None:
    text = file.read(item.size)
    if len(text) != item.size or has_moved(file, item):
        raise FileChanged
    is_same = old is not None and old.item.size == item.size and _stored_text(draft, old) == text
    item = item if is_same else _next_version(draft, item, old)
    item = draft.memories.present(item, old, text, in_project=job.found.root.in_projects)
    if old and is_same:
        draft.keep(old, item, job.signature)
    else:
        draft.save(job.found, item, old, (), job.signature, text)


def _save_chunks(draft: SnapshotDraft, job: FileJob, item: Item, old: StoredItem | None, file: BinaryIO) -> None:
    before = old.chunks_of() if old else ()
    kept = find_again(file, item.size, before) if old else _from_relatives(draft, item, file)
    continued = old is not None and not old.text and tuple(kept) == before
    if old and continued and item.size == old.item.size:
        draft.keep(old, item, job.signature)
        return
    chunks = fill_gaps(draft.writer, file, item.size, kept, job.rule, job.reached)
    # An append meanwhile does no harm, but what was read must not mix two states of the file.
    if has_moved(file, item) and not all(holds(file, chunk.offset, chunk) for chunk in chunks):
        raise FileChanged
    if old and continued:
        item = replace(item, generation=old.item.generation, earlier=old.item.earlier)
    elif old and item.kind.is_text:
        item = _next_version(draft, item, old)
    elif old:
        # A list that is rewritten all the time would fill the snapshot with its forms. One that lost bytes matters.
        worth_keeping = not job.rule.rewritten or (item.size < old.item.size and not job.rule.derived)
        earlier = old.item.generations if worth_keeping else old.item.earlier
        item = replace(item, generation=old.item.generation + 1, earlier=earlier)
    numbers = {generation.number for generation in item.earlier}
    older = [chunk for chunk in old.chunks if chunk.generation in numbers] if old else []
    current = [Chunk(item.generation, *chunk[1:]) for chunk in chunks]
    draft.save(job.found, item, old, older + current, job.signature)


def _from_relatives(draft: SnapshotDraft, item: Item, file: BinaryIO) -> list[Chunk]:
    shared = (find_again(file, item.size, relative.chunks_of()) for relative in draft.relatives(item))
    return max(shared, key=lambda chunks: sum(chunk.size for chunk in chunks), default=[])


def _next_version(draft: SnapshotDraft, item: Item, old: StoredItem | None) -> Item:
    if old is None:
        return item
    was, shrunk = old.item, old.item.shrunk
    if shrunk and item.size * 2 >= shrunk.size:
        shrunk = None
    if not shrunk and is_stump(was, item.size):
        last = was.gone.last_snapshot if was.gone else draft.number
        shrunk = Shrunk(draft.now, last, was.generation, was.size)
    return replace(item, generation=was.generation + 1, shrunk=shrunk)


def is_stump(was: Item, size: int) -> bool:
    """Whether a memory of this size has lost more than half of what it had."""
    return size * 2 < max(was.size * (was.size >= _TOO_SMALL_TO_MISS), was.shrunk.size if was.shrunk else 0)


def _stored_text(draft: SnapshotDraft, old: StoredItem) -> bytes | None:
    try:
        return draft.store.read(old) if draft.store else None
    except DamagedStore:
        return None
