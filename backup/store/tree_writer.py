"""Making a snapshot's trees from those of the one before, and the files that have changed since."""

import re
from collections.abc import Callable

from backup.store.objects import Objects, object_id
from backup.store.pack_writer import PackEntry, PackWriter
from backup.store.records import DamagedStore

_ENTRY = re.compile(rb"((\d+) ([^\0]*)\0.{20})", re.S)


class FolderChanges:
    """What differs in a folder and below it."""

    __slots__ = ("files", "finished", "folders", "starts_empty")

    def __init__(self) -> None:
        self.files: dict[str, str | bytes | None] = {}  # each one's blob, its content, or None to remove it
        self.folders: dict[str, FolderChanges] = {}
        self.finished: dict[str, tuple[PackEntry, PackEntry]] = {}  # new items' folders: a description and a tree
        self.starts_empty = False  # whatever it held is dropped unread

    def below(self, path: str) -> "FolderChanges":
        folder = self
        for name in path.split("/"):
            folder = folder.folders.get(name) or folder.folders.setdefault(name, FolderChanges())
        return folder


def file_entry(name: bytes, blob: bytes) -> bytes:
    return b"100644 %s\0%s" % (name, blob)


def _folder_entry(name: bytes, tree: bytes) -> bytes:
    return b"40000 %s\0%s" % (name, tree)


class TreeWriter:
    """Items' descriptions are packed here too, beside their trees, so that listing a snapshot reads one stretch."""

    def __init__(self, objects: Objects, pack: PackWriter, blob_id: Callable[[str], bytes]) -> None:
        self._objects, self._pack, self._blob_id = objects, pack, blob_id

    def write(self, changes: FolderChanges, old: bytes | None, path: str = "") -> bytes:
        """The id of the tree `old` with these changes made."""
        entries = self._entries(old, path) if old and not changes.starts_empty else {}
        for name, blob in changes.files.items():
            key = name.encode()
            entries.pop(key + b"/", None)
            if blob is None:
                entries.pop(key, None)
            else:
                blob_id = self._blob_id(blob) if isinstance(blob, str) else self._pack.add(b"blob", blob)
                entries[key] = file_entry(key, blob_id)
        for name, (description, finished) in changes.finished.items():
            key = name.encode()
            entries.pop(key, None)
            self._pack.add_entry(*description)
            entries[key + b"/"] = _folder_entry(key, self._pack.add_entry(*finished))
        for name, inner in changes.folders.items():
            key = name.encode()
            entries.pop(key, None)
            was = entries.get(key + b"/")
            entries[key + b"/"] = _folder_entry(key, self.write(inner, was and was[-20:], f"{path}{name}/"))
        tree = b"".join([entries[key] for key in sorted(entries)])
        new = object_id(b"tree", tree)
        return new if new == old and not changes.starts_empty else self._pack.add(b"tree", tree, new)

    def _entries(self, tree: bytes, path: str) -> dict[bytes, bytes]:
        """Each by the key that git sorts it by: its name and, for a folder, a slash."""
        if (data := self._objects.read(tree.hex())) is None:
            raise DamagedStore(path.rstrip("/") or "the top folder", "a folder cannot be read")
        return {name + b"/" if mode == b"40000" else name: entry for entry, mode, name in _ENTRY.findall(data)}
