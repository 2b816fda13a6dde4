"""Codex resumes in the folder that a rollout names, lists by its `threads` rows, and forks by a byte offset."""

import glob
import io
import os
import posixpath
import re
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

from backup.agents.databases import quoted
from backup.agents.roots import candidate_roots
from backup.context import Context
from backup.sources.codex import SOURCE
from restore.entry import Entry
from restore.files.content import BLOCK, Comparison, Content, compare, edit_lines, line_heads, of_file
from restore.files.json_fields import change_fields, read_field
from restore.fixes import Fixes, Values, path_change
from restore.forking import Forking, Renaming
from restore.records import Cause, Refused
from restore.rows.sql import Busy, open_to_write

_PATHS = tuple(
    f"payload.{holder}{name}" for holder in ("", "thread_settings.") for name in ("cwd", "runtime_workspace_roots")
)
_SETTINGS = b'"thread_settings_applied"'
_ORDINAL = re.compile(rb'"ordinal"\s*:\s*(\d{1,18})')
_ROLLOUT = re.compile(r"(?:^|/)(rollout-[^/]*\.jsonl)(?:\.zst)?$")
_TABLES_BY_THREAD = """SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c
    WHERE m.type = 'table' AND c.name = 'thread_id'"""
_BELOW_ROOT = re.compile(r"[\\/](?:archived_)?sessions[\\/](?:\d+[\\/])*rollout-[^\\/]*$")
_MAX_FORK_DEPTH = 100

_walk = threading.local()


class Codex(Fixes):
    def path(self, entry: Entry) -> str | None:
        """The number in a database's name is its schema's generation, and the agent reads only its own."""
        if entry.item.part and (match := re.fullmatch(r"([a-z]+)_\d+\.sqlite", entry.item.path)):
            return entry.planning.once((self, entry.root, match[1]), lambda: _newest(entry.root, match[1])) or match[0]
        return entry.item.path

    def identity(self, path: str) -> str:
        """Archiving moves a rollout, and packing renames it."""
        return match[1] if (match := _ROLLOUT.search(path)) else path

    def needs(self, path: str, content: Content) -> Collection[str]:
        if not _ROLLOUT.search(path):
            return ()
        first_line, _ = next(line_heads(_unpacked(path, content)()), (b"", 0))
        parent = read_field(first_line, "payload.history_base.thread_id")
        return [parent] if isinstance(parent, str) else []

    def content(self, entry: Entry, raw: Content) -> Content:
        path = entry.item.path
        if entry.precedence and _ROLLOUT.search(path) and path.endswith(".zst") != entry.path.endswith(".zst"):
            # One machine has packed it, and the other has continued it.
            text = partial(_edited, entry, _unpacked(path, raw))
            return (lambda: _packed(text())) if entry.path.endswith(".zst") else text
        if not _ROLLOUT.search(path) or not (entry.map or (entry.planning.anything_moves and self.needs(path, raw))):
            return raw
        plain = _unpacked(path, raw)
        edited = partial(_edited, entry, plain)
        if plain is raw:
            return edited
        return lambda: raw() if compare(edited, plain)[0] == Comparison.SAME else _packed(edited())

    def row(self, entry: Entry, table: str, values: Values) -> Values:
        """A sync leaves a rollout where this machine has it, though another may have archived or packed its own."""
        values = super().row(entry, table, values)
        if table == "threads" and entry.precedence and isinstance(old := values.get("rollout_path"), str):
            here = next(filter(_ROLLOUT.search, entry.files_of(entry.key[1])), None)
            if here and (match := _BELOW_ROOT.search(old)):
                separator = match[0][0]
                return {**values, "rollout_path": old[: match.start()] + separator + here.replace("/", separator)}
        return values

    def after_write(self, context: Context, written: Collection[str], rewritten: Collection[str]) -> None:
        root = next(found.path for found in candidate_roots(context, SOURCE) if found.root.databases)
        # Its copy of each thread holds byte offsets. It rebuilds what is missing.
        if rewritten and (name := _newest(root, "thread_history")):
            with suppress(sqlite3.Error, Busy), closing(open_to_write(os.path.join(root, name), SOURCE.name)) as db:
                for (table,) in db.execute(_TABLES_BY_THREAD).fetchall():
                    db.executemany(f"DELETE FROM {quoted(table)} WHERE thread_id = ?", ([one] for one in rewritten))
                db.execute("COMMIT")
        # It looks for rollouts that have no row only until it has once finished doing so.
        if written and (name := _newest(root, "state")):
            with suppress(sqlite3.Error, Busy), closing(open_to_write(os.path.join(root, name), SOURCE.name)) as db:
                if set(written) - {thread for (thread,) in db.execute("SELECT id FROM threads")}:
                    db.execute("UPDATE backfill_state SET status = 'pending', last_watermark = NULL")
                    db.execute("COMMIT")


class CodexForking(Forking):
    def is_read_by_others(self, root: str, conversation: str, offset: int) -> bool:
        for path, content in _rollouts_in(root, "*").items():
            with suppress(Refused, OSError):
                first_line, _ = next(line_heads(_unpacked(path, content)()), (b"", 0))
                if read_field(first_line, "payload.history_base.thread_id") == conversation:
                    end = read_field(first_line, "payload.history_base.end_byte_offset")
                    if not isinstance(end, int) or end > offset:
                        return True
        return False

    def content(self, path: str, raw: Content, renaming: Renaming) -> Content:
        renamed = super().content(path, _unpacked(path, raw), renaming)
        return (lambda: _packed(renamed())) if path.endswith(".zst") else renamed


def _edited(entry: Entry, plain: Content) -> Iterator[bytes]:
    return edit_lines(plain(), partial(_edited_line, entry), (_SETTINGS,))


def _edited_line(entry: Entry, line: bytes) -> bytes:
    if not (read_field(line[:400], "type") == "session_meta" or _SETTINGS in line[:400]):
        return line
    changes = dict.fromkeys(_PATHS, path_change(entry))
    if b'"history_base"' in line:
        parent, end = (
            read_field(line, f"payload.history_base.{name}") for name in ("thread_id", "end_ordinal_exclusive")
        )
        if isinstance(parent, str) and isinstance(end, int) and (offset := _offset(entry, parent, end)):
            changes["payload.history_base.end_byte_offset"] = lambda _: offset
    return change_fields(line, changes)


def _offset(entry: Entry, parent: str, end: int) -> int | None:
    """The size that the parent's lines before an ordinal will have. Left stale, it drops turns silently."""

    def measure() -> int | None:
        # A sync plans only what has changed, which the parent may not have.
        for path, content in (entry.files_of(parent) or _rollouts_in(entry.root, glob.escape(parent))).items():
            if _ROLLOUT.search(path):
                size = 0
                for head, line_end in line_heads(_unpacked(path, content)(), 200):
                    if (ordinal := _ORDINAL.search(head)) and int(ordinal[1]) >= end:
                        break
                    size = line_end if ordinal else size
                return size
        return None

    _walk.depth = getattr(_walk, "depth", 0) + 1
    try:
        if _walk.depth > _MAX_FORK_DEPTH:
            raise Refused(f"it is a fork of a fork more than {_MAX_FORK_DEPTH} times over, or of itself")
        return entry.planning.once((entry.source.id, parent, end), measure)
    finally:
        _walk.depth -= 1


def _rollouts_in(root: str, thread_pattern: str) -> dict[str, Content]:
    paths = glob.glob(f"*sessions/**/rollout-*-{thread_pattern}.jsonl*", root_dir=root, recursive=True)
    return {path.replace(os.sep, "/"): of_file(os.path.join(root, path)) for path in paths}


def _newest(root: str, kind: str) -> str | None:
    names = (re.fullmatch(rf"{kind}_(\d+)\.sqlite", name) for name in glob.glob(f"{kind}_*.sqlite", root_dir=root))
    return max(((int(match[1]), match[0]) for match in names if match), default=(0, None))[1]


def _unpacked(path: str, content: Content) -> Content:
    if posixpath.splitext(path)[1] != ".zst":
        return content

    def blocks() -> Iterator[bytes]:
        import zstandard

        try:
            with zstandard.ZstdDecompressor().stream_reader(_BlockReader(content()), read_across_frames=True) as reader:
                yield from iter(partial(reader.read, BLOCK), b"")
        except zstandard.ZstdError as error:
            raise Refused(f"it does not decompress ({error})", cause=Cause.CANNOT_ADAPT) from None

    return blocks


def _packed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    import zstandard

    packer = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    yield from map(packer.compress, blocks)
    yield packer.flush()


class _BlockReader(io.BytesIO):
    """Blocks as a file, for a reader that takes whatever it is given."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)

    def read(self, size: int | None = -1) -> bytes:
        return next(self._blocks, b"")


FIXES = Codex(
    columns={"threads": ("rollout_path", "cwd"), "project_roots": ("path",)},
    parents={"thread_spawn_edges": "parent_thread_id"},
    forking=CodexForking(files=("**/rollout-*",), row_ids={"thread_attachments": ("id",)}, titles={"threads": "name"}),
    can_offload=True,
    hides_rows_without_files=True,
    sign_in="codex login",
)
