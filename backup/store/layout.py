"""Names inside a snapshot, and the way from a tree's entries to an item."""

import hashlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from backup.files import from_json, to_json
from backup.store.chunks import MAX_CHUNK
from backup.store.records import ROWS, Chunk, Item, Kind, Snapshot, StoredItem, Summary

BRANCHES = "refs/heads/machines/"
HEADER_FILE = "hansard.json"
ITEM_FILE = "item.json"
TEXT_FILE = "content.md"
ITEM_DEPTH = 5  # kind, source, two digits, the item's folder

_FOLDER = re.compile(r"[\w./-]+", re.ASCII)
_NOT_PLAIN = re.compile(r"[^a-z0-9]+")
_CHUNK = re.compile(r"(\d{6,18})-(\d{13})-([0-9a-f]{32})\.zst", re.ASCII)
_COMMIT = re.compile(rb"tree (\w{40})\n(?:parent (\w{40})\n)?.*?^committer [^\n]* (\d{1,11}) \S+\n\n(.*)", re.S | re.M)


def folder_of(item: Item) -> str:
    """Where an item lives. Real paths would clash with each other and with git's own rules."""
    conversation = item.conversation if item.part == ROWS else None
    identity = "\0".join((item.root, item.path, item.part or "", conversation or ""))
    key = hashlib.sha256(identity.encode("utf-8", "surrogatepass")).hexdigest()[:20]
    readable = _NOT_PLAIN.sub("-", (conversation or item.part or item.path.rpartition("/")[2]).lower())
    return f"{item.kind}/{item.source}/{key[0]}/{key[1]}/{readable[:20].strip('-') or 'item'}-{key}"


def chunk_name(chunk: Chunk) -> str:
    return f"{chunk.generation:06d}-{chunk.offset:013d}-{chunk.digest}.zst"


def stored_item(folder: str, tree: str, entries: Mapping[str, str], description: bytes) -> StoredItem:
    """Check an item's folder against its description. Raises ValueError where they disagree."""
    item = _item_of(folder, description)
    starts: dict[int, list[tuple[int, str, str]]] = {}
    for name, blob in entries.items():
        if match := _CHUNK.fullmatch(name):
            starts.setdefault(int(match[1]), []).append((int(match[2]), match[3], blob))
    chunks: list[Chunk] = []
    for generation in item.earlier if TEXT_FILE in entries else item.generations:
        found = sorted(starts.get(generation.number, ()))
        edges = [*(offset for offset, _, _ in found), generation.size]
        row = [Chunk(generation.number, at, edges[n + 1] - at, *rest) for n, (at, *rest) in enumerate(found)]
        if edges[0] != 0 or not all(0 < chunk.size <= MAX_CHUNK for chunk in row):
            raise ValueError(f"the chunks of generation {generation.number} do not add up to its size")
        chunks += row
    return StoredItem(item, folder, tree, tuple(chunks), entries.get(TEXT_FILE))


def _item_of(folder: str, description: bytes) -> Item:
    item = from_json(description, Item)
    # A rewrite gives the folder's name to fast-import, in which a line break would start a command.
    if not _FOLDER.fullmatch(folder) or folder.split("/")[:2] != [item.kind, item.source]:
        raise ValueError("its description belongs in another folder")
    if (item.kind == Kind.TABLE) != (item.part is not None):
        raise ValueError("its kind and its part disagree")
    for mark in (item.gone, item.shrunk):
        if mark and not 1970 < mark.since.year < 3000:  # the years that every system can show
            raise ValueError("it has an impossible date")
    # A file can be given any time, but most systems cannot take one beyond 64 bits.
    return item if abs(item.mtime_ns) < 2**63 else replace(item, mtime_ns=0)


def commit_message(summary: Summary) -> bytes:
    subject = f"Snapshot {summary.number}: {summary.new} new, {summary.changed} changed, {summary.gone} gone"
    return subject.encode() + b"\n\n" + to_json(summary).replace(b",\n", b", ")


def commit_of(tree: str, parent: str | None, time: datetime, summary: Summary) -> bytes:
    who = f"Hansard <hansard@localhost> {int(time.timestamp())} +0000"
    lines = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {who}", f"committer {who}"]
    return "\n".join(lines).encode() + b"\n\n" + commit_message(summary)


def snapshot_of(commit: str, data: bytes) -> Snapshot:
    if not (match := _COMMIT.match(data)):
        raise ValueError("it is not a snapshot")
    summary = from_json(match[4].partition(b"\n\n")[2], Summary)
    parent = match[2].decode() if match[2] else None
    return Snapshot(commit, match[1].decode(), parent, datetime.fromtimestamp(int(match[3]), UTC), summary)


README = b"""# A Hansard store

Each branch under `machines/` is one machine, each commit a snapshot, and each folder with an `item.json` one
stored thing. `item.json` says where it came from (`root`, `path`).

With Hansard: `hansard restore --from THIS-REPOSITORY`. Without it, `git` and `zstd` are enough:

    git clone THIS-REPOSITORY recovered && cd recovered
    git grep -l 'PART-OF-A-PATH' -- '*/item.json'     # find an item's folder
    cat FOLDER/content.md                             # a memory or instructions; `git log -p` has every version
    cat FOLDER/000001-*.zst | zstd -d > FILE          # anything else; the highest number is the newest generation

Items under `table/` are database rows as JSON Lines, in which the last line for a table and key wins.
"""
