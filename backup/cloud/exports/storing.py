"""Adding to a snapshot what an export has that is new. Nothing is marked gone, and nothing older replaces anything."""

import json
import os
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from msgspec.structs import replace

from backup.agents.declaration import Root, Source, history
from backup.agents.roots import FoundRoot
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.file_items import FileJob, save_file
from backup.cloud import CLOUD_NAMES
from backup.cloud.exports.declaration import AccountExport, ConversationFacts, Text
from backup.cloud.exports.files import ExportFile
from backup.store import DamagedStore, Item, Kind, Store, StoredItem
from backup.store.chunks import digest_of
from backup.store.coverage import content_of_file
from backup.store.layout import folder_of

_ROOT = Root("export")
_CONVERSATIONS, _ATTACHMENTS = "conversations", "attachments"
_MAX_NAME = 200


class Outcome(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    OLDER = "older"  # than what the store has
    FORGOTTEN = "forgotten"


class ExportWriter:
    def __init__(self, store: Store, draft: SnapshotDraft, source: str, export: AccountExport, work: Path) -> None:
        """`work` is a private folder, through which each thing passes."""
        self._store, self._draft, self._source, self._export = store, draft, source, export
        self._found = FoundRoot(Source(source, CLOUD_NAMES[source], (_ROOT,)), _ROOT, export.origin, export.origin)
        self._file = work / "item"
        self._file.touch(0o600)
        self._entries = {entry.path: entry for entry in draft.entries[source].values()}
        self._copies: defaultdict[str | None, list[str]] = defaultdict(list)  # the paths of each conversation
        for path, entry in self._entries.items():
            if path.startswith(_CONVERSATIONS):
                self._copies[entry.conversation].append(path)
        self._uncommitted: set[str] = set()

    def add_conversation(self, id: str, facts: ConversationFacts, data: bytes) -> Outcome:
        if self._draft.forgotten.cover_conversation(self._source, id):
            return Outcome.FORGOTTEN
        item = self._item(Kind.HISTORY, f"{_CONVERSATIONS}/{id}.json", id)
        old = self._stored(item.path)
        if not old or (before := self._read(old)) is None:
            self._entries.pop(item.path, None)  # what is damaged starts afresh
            self._save(item, data, facts.updated)
            return Outcome.NEW
        if before == data:
            return Outcome.UNCHANGED
        if _nanoseconds(facts.updated) > old.item.mtime_ns:
            self._save(item, data, facts.updated, only_grew=self._messages_in(before) <= facts.messages)
        elif not facts.messages <= self._all_messages(id):
            # An export that is no newer can still have messages that the other left out, so it is kept beside that.
            self._save(replace(item, path=f"{_CONVERSATIONS}/{id}.{digest_of(data)[:8]}.json"), data, facts.updated)
        else:
            return Outcome.OLDER if _nanoseconds(facts.updated) < old.item.mtime_ns else Outcome.UNCHANGED
        return Outcome.CHANGED

    def add_attachment(self, conversation: str, file: ExportFile, time: float) -> Outcome:
        """A file never changes under its id. Each conversation has its own item, and git keeps the bytes once."""
        item = self._item(Kind.HISTORY, f"{_ATTACHMENTS}/{conversation}/{_safe(file.base_name)}", conversation)
        old = self._stored(item.path)
        if old and old.item.size >= file.size:  # a smaller one comes from unpacking that was cut short
            return Outcome.UNCHANGED
        self._save(item, file, time)
        return Outcome.CHANGED if old else Outcome.NEW

    def add_text(self, text: Text, export_time: float) -> Outcome:
        data, time = text.content.encode(errors="replace"), text.updated or export_time
        item = replace(self._item(text.kind, "/".join(map(_safe, text.path))), size=len(data))
        if self._draft.coverage.covering_kind(item, lambda: content_of_file([data])):
            return Outcome.FORGOTTEN
        if old := self._stored(item.path):
            if self._read(old) == data:
                return Outcome.UNCHANGED
            # The time of an export is only an estimate, so a text that has been replaced once stays replaced.
            if _nanoseconds(time) < old.item.mtime_ns or (not text.updated and data in self._versions(old)):
                return Outcome.OLDER
        self._save(item, data, time)
        return Outcome.CHANGED if old else Outcome.NEW

    def commit(self) -> None:
        self._draft.commit()
        self._uncommitted.clear()

    def _item(self, kind: Kind, path: str, conversation: str | None = None) -> Item:
        return Item(kind, self._source, _ROOT.slot, self._export.origin, path, conversation=conversation)

    def _stored(self, path: str) -> StoredItem | None:
        if path in self._uncommitted:  # two exports are being read in one run
            self.commit()
        return self._draft.stored(self._entries.get(path))

    def _read(self, stored: StoredItem, generation: int | None = None) -> bytes | None:
        with suppress(DamagedStore):
            return self._store.read(stored, generation)
        return None

    def _versions(self, stored: StoredItem) -> list[bytes | None]:
        with suppress(DamagedStore):
            return [self._read(one) for _, one in self._store.versions(self._draft.writer.parent or "", stored.folder)]
        return []

    def _all_messages(self, id: str) -> set[str]:
        known: set[str] = set()
        for stored in filter(None, map(self._stored, self._copies[id])):
            for generation in stored.item.generations:
                known |= self._messages_in(self._read(stored, generation.number) or b"")
        return known

    def _messages_in(self, data: bytes) -> frozenset[str]:
        with suppress(ValueError, AttributeError, RecursionError):
            # Decoded as `json_list` does, so that the ids compare.
            if facts := self._export.conversation(json.loads(data.decode("latin-1"), strict=False)):
                return facts.messages
        return frozenset()

    def _save(self, item: Item, content: bytes | ExportFile, time: float, *, only_grew: bool = False) -> None:
        """The item's mtime is when the service last changed it, by which a later import tells older from newer."""
        with open(self._file, "wb") as out:
            if isinstance(content, bytes):
                out.write(content)
            else:
                with content.open() as stream:
                    shutil.copyfileobj(stream, out)
        os.utime(self._file, ns=(_nanoseconds(time),) * 2)
        job = FileJob(
            self._found, history(rewritten=only_grew), item, self._entries.get(item.path), str(self._file), ""
        )
        save_file(self._draft, job)
        if item.path.startswith(_CONVERSATIONS) and item.path not in self._copies[item.conversation]:
            self._copies[item.conversation].append(item.path)
        self._entries[item.path] = CatalogEntry.of(folder_of(item), item)
        self._uncommitted.add(item.path)


def _nanoseconds(time: float) -> int:
    """In whole seconds, which every file system keeps exactly."""
    return int(time) * 10**9


def _safe(name: str) -> str:
    """A name from an export as one step of a path."""
    safe = re.sub(r"[/\\\x00-\x1f\x7f\ud800-\udfff]", "_", name)
    if len(safe) > _MAX_NAME:
        safe = f"{digest_of(safe.encode())[:8]}-{safe[-_MAX_NAME:]}"
    return safe if safe.strip(".") else f"_{safe}"
