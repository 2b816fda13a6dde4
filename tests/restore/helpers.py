import json
from datetime import UTC, datetime

from msgspec.structs import replace

from backup.store import FORMAT, Header, Item, Kind, Store, StoredRoot, Summary
from backup.store.rows import LiveRow, LogUpdate
from backup.store.writer import SnapshotWriter
from fixtures.script import Turn

OPENCODE = ".local/share/opencode/opencode.db"
OPENCODE_TABLES = ("project", "session", "message", "part", "todo")


def turns(count):
    return [Turn(f"Question {number}", f"Answer {number}.") for number in range(count)]


def actions(report):
    return {step["action"] for step in report["steps"]}


def advice(report):
    return "\n".join(f"{one['text']} {one['line']}" for one in report["advice"])


def agents_files(home):
    """Every file but Hansard's own and the databases, whose bytes say little."""
    return {
        path: data
        for path, data in home.files().items()
        if "/hansard/" not in path and not any(ending in path for ending in (".sqlite", ".db"))
    }


def jsonl(*records):
    return "".join(json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n" for record in records).encode()


def rows_log(*rows):
    """Each row is a table, a key and its values."""
    return b"".join(LogUpdate([]).changes(LiveRow(*row) for row in rows))


def item(source, root, path, *, kind=Kind.HISTORY, slot="data", **fields):
    return Item(kind, source, slot, root, path, **fields)


def forge(path, contents, *, home="/home/mallory", places=(), projects=None, machine="forged"):
    """A store of whatever items and bytes, as another system or a stranger could make it."""
    roots = tuple(StoredRoot(one.source, one.slot, one.root, place) for one, place in places)
    with Store.open_or_create(path) as store, store.locked("test"), SnapshotWriter(store, machine, None) as writer:
        for one, data in contents:
            writer.put(
                replace(one, size=one.size or len(data)), None, list(writer.add_chunks(filter(None, [data]), 1, 0))
            )
        writer.commit(
            Header(FORMAT, machine, machine, home, "linux", roots, projects or {}), Summary(1), datetime.now(UTC)
        )
    return path
