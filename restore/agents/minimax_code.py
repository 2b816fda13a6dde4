"""MiniMax Code opens a session from its rows, and checks its snapshots by hash. So no session's file is changed."""

import base64
import glob
import hashlib
import json
import os
import posixpath
import re
import sqlite3
import unicodedata
from collections.abc import Iterator

from backup.sources.copilot_cli import yaml_text
from backup.store import Value
from restore.entry import Entry
from restore.files.content import Content, of_bytes
from restore.fixes import Fixes, Values, matches, whole
from restore.forking import Forking, Renaming
from restore.paths.mapping import PathMap
from restore.records import ITEM_ERRORS

_ = "local_runtime_"
LIVE_DATABASE = "v2/sqlite/runtime-state.sqlite"
_MIGRATED = f"{_}pi_history_file_migrations"
_SEARCHED = ("session_id", "agent_name", "title", "workspace_dir", "purpose", "status", "session_type")
_DEFINITION = ("definition_json.project.workspaceDir",)
_HEADER = re.compile(r"\ufeff?---\r?\n.*?^---", re.DOTALL | re.MULTILINE)
_DEFAULT_WORKSPACE = re.compile(
    r"""^[ \t]+defaultWorkspaceDir:[ \t]+("(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'|\S.*?)(?:[ \t]+#.*|[ \t\r]*)$""",
    re.MULTILINE,
)


class MiniMaxCode(Fixes):
    def root(self, path: str) -> str:
        """Of `.minimax` and its legacy twin, the one with data: filling the other would get that one shelved."""
        folder, name = os.path.split(path)
        if match := re.fullmatch(r"\.(minimax|mavis)(-.+)?", name):
            twin = os.path.join(folder, f".{'mavis' if match[1] == 'minimax' else 'minimax'}{match[2] or ''}")
            if match[1] == "mavis" and os.path.realpath(path) == os.path.realpath(twin):
                return twin
            return twin if _has_data(twin) and not _has_data(path) else path
        return path

    def path(self, entry: Entry) -> str | None:
        """The agent reads a predecessor of its database if it finds one, but never makes one to merge into."""
        path = entry.item.path
        return None if entry.item.part and path != LIVE_DATABASE and not os.path.exists(entry.location) else path

    def identity(self, path: str) -> str:
        return LIVE_DATABASE if path.endswith("/local-runtime.sqlite") else path

    def content(self, entry: Entry, raw: Content) -> Content:
        if not entry.map or not matches(("agents/*/agent.md",), entry.item.path):
            return raw
        try:
            text = whole(raw).decode("utf-8", "surrogateescape")
        except ITEM_ERRORS:
            return raw  # reported when it is written
        mapped = _with_default_workspace(text, entry.map)
        return raw if mapped == text else of_bytes(mapped.encode("utf-8", "surrogateescape"))

    def archived(self, entry: Entry) -> Iterator[str]:
        if posixpath.basename(entry.path) == "messages.jsonl":
            folder = os.path.join(os.path.dirname(entry.location), "snapshots")
            yield from (os.path.join(folder, name) for name in glob.glob("g*.jsonl", root_dir=folder))

    def complete(self, entry: Entry, rows: dict[str, list[Values]]) -> None:
        """It refuses a session that has `messages.jsonl` without this row, or this row without the file."""
        session = entry.item.conversation or ""
        if entry.path != LIVE_DATABASE or not (sessions := rows.get(f"{_}sessions")):
            return
        if not any(posixpath.basename(path) == "messages.jsonl" for path in entry.files_of(session)):
            rows.pop(_MIGRATED, None)
        elif not rows.get(_MIGRATED):
            rows[_MIGRATED] = [file_migration_row(session, sessions[0].get("updated_at_ms", 0))]

    def reindex(self, db: sqlite3.Connection, conversation: str) -> None:
        """No trigger fills its search index."""
        keys, index = f"{_}session_fts_keys", f"{_}sessions_fts"
        known = {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (index,))}
        if not known >= {"session_id", *(f"{name}_terms" for name in _SEARCHED)}:
            return
        db.execute(
            f"DELETE FROM {index} WHERE rowid IN (SELECT fts_rowid FROM {keys} WHERE session_id = ?)", (conversation,)
        )
        query = f"SELECT {', '.join(_SEARCHED)} FROM {_}sessions WHERE session_id = ?"
        if not (session := db.execute(query, (conversation,)).fetchone()):
            db.execute(f"DELETE FROM {keys} WHERE session_id = ?", (conversation,))
            return
        db.execute(f"INSERT INTO {keys} (session_id) VALUES (?) ON CONFLICT DO NOTHING", (conversation,))
        columns, slots = ", ".join(f"{name}_terms" for name in _SEARCHED), ", ?" * len(_SEARCHED)
        db.execute(
            f"INSERT INTO {index} (rowid, session_id, {columns}) SELECT fts_rowid, session_id{slots} FROM {keys}"
            " WHERE session_id = ?",
            (*(_terms(str(value or "")) for value in session), conversation),
        )


def file_migration_row(session: str, time_ms: Value) -> Values:
    """Says that the session's history is in `messages.jsonl`. The agent does not compare its figures with the file."""
    revision = f"sha256:{hashlib.sha256(b'[]').hexdigest()}"
    empty: Values = {"source": "empty", "message_count": 0, "target_revision": revision}
    return {"session_id": session, "migrated_at_ms": time_ms, **empty}


class MiniMaxForking(Forking):
    def path(self, path: str, renaming: Renaming) -> str:
        old, new = (base64.urlsafe_b64encode(id.encode()).decode().rstrip("=") for id in (renaming.old, renaming.new))
        return super().path(path, renaming).replace(f"session_{old}", f"session_{new}")

    def row(self, table: str, values: Values, renaming: Renaming) -> Values:
        values = super().row(table, values, renaming)
        if isinstance(folder := values.get("history_relative_dir"), str):
            values["history_relative_dir"] = self.path(folder, renaming)
        return values


def _with_default_workspace(definition: str, mapping: PathMap) -> str:
    """A custom agent's `agent.md`, with the folder in its YAML header mapped and quoted as it was."""
    header = _HEADER.match(definition)
    found = header and _DEFAULT_WORKSPACE.search(definition, 0, header.end())
    if not found or (new := mapping(old := yaml_text(found[1]))) == old:
        return definition
    if found[1].startswith("'"):
        new = "'" + new.replace("'", "''") + "'"
    elif found[1].startswith('"') or re.search(r": | #|[,\[\]{}]|[: ]$", new):
        new = json.dumps(new, ensure_ascii=False)
    return definition[: found.start(1)] + new + definition[found.end(1) :]


def _has_data(root: str) -> bool:
    try:
        return any(name != "workspace" or os.listdir(os.path.join(root, name)) for name in os.listdir(root))
    except OSError:
        return False


def _terms(text: str) -> str:
    return " ".join(f"c{ord(character):x}" for character in unicodedata.normalize("NFKC", text).strip().lower())


FIXES = MiniMaxCode(
    columns={
        f"{_}sessions": (
            "workspace_dir",
            "project_workspace_dir",
            "record_json.workspaceDir",
            "extra_data_json.runLocation.resolvedDir",
            "extra_data_json.runLocation.parentRepoDir",
            "extra_data_json.scratchpadPath",
        ),
        f"{_}message_rows": ("data_json.attachments.file_path", "data_json.attachments.desktop_path"),
        f"{_}session_agent_definitions": _DEFINITION,
        f"{_}task_session_bindings": _DEFINITION,
        f"{_}session_assets": ("path",),
        f"{_}turn_diffs": ("workspace_dir",),
        f"{_}v2_memory_session_states": ("workspace_dir",),
    },
    parents={f"{_}sessions": "parent_session_id"},
    whole_lines=("v2/sessions/**/messages.jsonl",),
    forking=MiniMaxForking(
        # Not `messages.jsonl` or its snapshots, which hold no session's id and are checked by hash.
        files=("**/{manifest,history-catalog,snapshot,latest}.json", "**/{ledger,display}.jsonl"),
        row_ids={
            f"{_}turn_diffs": ("change_set_id",),
            f"{_}thread_goals": ("goal_id",),
            f"{_}v2_goals": ("goal_id",),
            f"{_}communication_messages": ("message_id",),
            f"{_}canvas_documents": ("canvas_id",),
            f"{_}legacy_migrations": ("legacy_session_id",),
        },
        titles={f"{_}sessions": "title"},
    ),
    can_offload=True,  # only a session that has no rows: it lists any other, and then fails to open it
    read_by_forks=("v2/{assets,session-assets}/**", "v2/sessions/**/reports/**"),
    sign_in="mcode",
)
