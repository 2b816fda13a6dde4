"""A branch's history without what was forgotten. Numbers, times and everything else stay as they were.

The result depends only on the history and the tombstones, so machines that share a remote arrive at the same one.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import msgspec

from backup.files import sync_folder, to_json
from backup.store import layout
from backup.store import tombstones as marks
from backup.store.chunks import LEVEL, compress
from backup.store.coverage import Coverage
from backup.store.git import GitError, abandon
from backup.store.objects import tree_entries
from backup.store.records import Header, Item, Kind, Snapshot, StoredItem
from backup.store.scrub import Scrubber
from backup.store.store import Store
from backup.store.tombstones import Tombstones
from backup.store.walk import fail, read_items

IsLog = Callable[[Item], bool]
_KINDS = tuple(Kind)


class _Step(NamedTuple):
    snapshot: Snapshot
    changes: dict[str, str | None]  # each item's folder that differs from the snapshot before, with its tree


class Rewrite:
    """Looks first, so that what it would remove can be shown before it does."""

    def __init__(self, store: Store, tip: str, tombstones: Tombstones, is_log: IsLog) -> None:
        self._store, self._tombstones = store, tombstones
        self._steps: list[_Step] = []
        self._logs: dict[str, StoredItem] = {}  # by tree
        # An item may have been labelled only once it had grown, so its last covered state takes earlier ones along.
        self._covered_until: dict[str, int] = {}
        self._scrubber = Scrubber(store, tombstones)
        self._coverage = Coverage.of_branch(store, tip, tombstones)
        self.removed: dict[str, Item] = {}  # by folder, each in its last state
        self.blobs: set[str] = set()  # what they held, in any snapshot
        self.lines: dict[str, int] = {}  # how many each shared log loses, by its location

        self._find_items(tip, is_log)
        self._find_lines()

    def _find_items(self, tip: str, is_log: IsLog) -> None:
        first_seen: dict[str, dict[str, int]] = {}  # by folder, each blob's position
        in_doubt: list[tuple[int, str, str]] = []  # states whose content will tell
        logs: list[tuple[int, StoredItem]] = []
        for position, snapshot in enumerate(reversed(list(self._store.snapshots(tip)))):
            self._steps.append(step := _Step(snapshot, {}))
            for folder, stored in self._store.changed(snapshot.parent, snapshot.commit):
                step.changes[folder] = stored.tree if stored else None
                if stored is None:
                    continue
                item, seen = stored.item, first_seen.setdefault(folder, {})
                seen.update(dict.fromkeys(blobs_of(stored) - seen.keys(), position))
                if self._tombstones.cover_conversation(item.source, item.conversation):
                    self._covered_until[folder], self.removed[folder] = position, item
                elif self._coverage.could_cover(item):
                    in_doubt.append((position, folder, stored.tree))
                if item.conversation is None and is_log(item):
                    logs.append((position, msgspec.structs.replace(stored, chunks=())))
        for position, folder, tree in reversed(in_doubt):  # newest first, which spares reading the rest
            if not self._goes(folder, position):
                state = self._read(folder, tree)
                if self._coverage.covers_stored(self._store, state):
                    self._covered_until[folder], self.removed[folder] = position, state.item
        for folder in self.removed:
            self.blobs.update(blob for blob, position in first_seen[folder].items() if self._goes(folder, position))
        self._logs = {log.tree: log for position, log in logs if not self._goes(log.folder, position)}

    def _goes(self, folder: str, position: int) -> bool:
        return position <= self._covered_until.get(folder, -1)

    def _find_lines(self) -> None:
        # Newest first: a line that an older snapshot holds torn is known by its whole form.
        for tree in reversed(list(self._logs)):
            log = self._log(tree)
            if scrubbed := self._scrubber.scrubbed(log):
                self.lines.setdefault(log.item.location, scrubbed.lines)
                self.blobs |= scrubbed.dropped
            else:
                del self._logs[tree]

    def write(self) -> str:
        """Add the new history to the store's objects and return its tip. No branch moves."""
        with tempfile.TemporaryFile() as errors:
            arguments = ("fast-import", "--quiet", "--done", "--depth=0")
            importer = self._store.git.start(*arguments, errors=errors.fileno())
            try:
                output = self._feed(importer)
            except BaseException:
                abandon(importer)
                importer.communicate()
                raise
            if importer.returncode:
                errors.seek(0)
                raise GitError(self._store.path, errors.read())
        sync_folder(self._store.path / "objects/pack")
        return output.decode().strip()

    def _feed(self, importer: "subprocess.Popen[bytes]") -> bytes:
        out = importer.stdin
        assert out
        try:
            self._write_commits(out)
        except OSError:  # git has died, and says why
            return importer.communicate()[0]
        # The reset keeps fast-import from moving any ref itself.
        return importer.communicate(b"get-mark :1\nreset refs/draft\n\ndone\n")[0]

    def _write_commits(self, out: IO[bytes]) -> None:
        top: dict[str, str] = {}
        frames: dict[str, str] = {}
        for position, (snapshot, changes) in enumerate(self._steps):
            lines: list[bytes] = []
            for folder, tree in changes.items():
                if self._goes(folder, position):
                    continue
                if tree in self._logs:
                    lines += self._log_lines(self._log(tree), frames, out)
                else:
                    lines.append(f"M 040000 {tree} {folder}\n".encode() if tree else f"D {folder}\n".encode())
            lines += self._top_lines(snapshot, top)
            if position == 0:
                lines.append(_inline(marks.FILE, self._tombstones.text()))
            message = (self._store.objects.read(snapshot.commit) or b"").partition(b"\n\n")[2]
            committer = f"Hansard <hansard@localhost> {snapshot.time.timestamp():.0f} +0000"
            out.write(f"commit refs/draft\nmark :1\ncommitter {committer}\ndata {len(message)}\n".encode() + message)
            out.writelines([*lines, b"\n"])

    def _top_lines(self, snapshot: Snapshot, before: dict[str, str]) -> Iterator[bytes]:
        """Carry over all that is not an item, whatever a later release keeps there."""
        folders, files = tree_entries(self._store.objects.read(snapshot.tree) or b"")
        now = {name: f"040000 {tree}" for name, tree in folders.items() if name not in _KINDS}
        now |= {name: f"644 {blob}" for name, blob in files.items() if name != marks.FILE}
        for name in sorted(before.keys() | now.keys()):
            if before.get(name) == now.get(name):
                continue
            if name == layout.HEADER_FILE and (header := self._header(snapshot)):
                yield _inline(name, to_json(header))
            else:
                quoted = "".join(f"\\{byte:03o}" for byte in name.encode())
                yield (f'M {now[name]} "{quoted}"\n' if name in now else f'D "{quoted}"\n').encode()
        before.clear()
        before.update(now)

    def _header(self, snapshot: Snapshot) -> Header | None:
        header = self._store.header(snapshot.commit)
        return cleaned if (cleaned := self._coverage.cleaned(header)) != header else None

    def _log(self, tree: str) -> StoredItem:
        # Read again each time: thousands of states of a log, each with thousands of chunks, would not fit in memory.
        return self._read(self._logs[tree].folder, tree)

    def _read(self, folder: str, tree: str) -> StoredItem:
        return next(read_items(self._store.objects, [(folder, tree)], fail))

    def _log_lines(self, log: StoredItem, frames: dict[str, str], out: IO[bytes]) -> Iterator[bytes]:
        scrubbed = self._scrubber.scrubbed(log)
        assert scrubbed
        yield f"D {log.folder}\n".encode()
        for chunk in scrubbed.chunks:
            if not chunk.blob and chunk.digest not in frames:
                frame = compress(self._scrubber.content(chunk.digest), LEVEL)
                frames[chunk.digest] = f":{len(frames) + 2}"
                out.write(f"blob\nmark {frames[chunk.digest]}\ndata {len(frame)}\n".encode() + frame)
            yield f"M 644 {chunk.blob or frames[chunk.digest]} {log.folder}/{layout.chunk_name(chunk)}\n".encode()
        yield _inline(f"{log.folder}/{layout.ITEM_FILE}", to_json(scrubbed.item))


def rewritten(store: Store, tip: str, tombstones: Tombstones, is_log: IsLog) -> str:
    """The tip of this history once it honours these tombstones too."""
    honoured = marks.of_branch(store, tip)
    return tip if tombstones <= honoured else Rewrite(store, tip, honoured.joined(tombstones), is_log).write()


def blobs_of(stored: StoredItem) -> set[str]:
    return {chunk.blob for chunk in stored.chunks} | ({stored.text} if stored.text else set())


def _inline(path: str, data: bytes) -> bytes:
    return f"M 644 inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
