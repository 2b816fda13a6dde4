"""What the database says about a session: its title, project, parent and schedule."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Conversation, Record, maybe_json, moment

_COLUMNAR = 3
_TASK_PURPOSES = ("local-task:", "local-background-task:", "team-plan:")
_METADATA = (
    *("agent_name", "runtime", "session_type", "session_kind", "status", "archived", "visibility", "purpose"),
    *("origin_cron_id", "workspace_dir", "error_message"),
    *("appMode", "interactionMode", "effectiveModel", "effectiveModelVariant", "effectiveModelContextWindow"),
    "runLocation",
)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[/\\]")
_OWN_FOLDER = re.compile(r"/\.(?:minimax|mavis)[^/]*/")
_INSIDE_A_PROJECT = {"src", "lib", "test", "tests", "docs", "pkg", "cmd", "internal", "packages", "scripts"}


def session_record(bundle: Bundle, from_ledger: Record) -> Record:
    """The session's fields under their column names, and its extra data under its own."""
    rows = bundle.rows("local_runtime_sessions")
    row = max(rows, key=lambda row: moment(row.get("updated_at_ms")) or 0, default={})
    if row.get("columnar_version") == _COLUMNAR:
        # Beside these columns `record_json` is a decoy, which hides the session from older builds.
        return _object(row.get("extra_data_json")) | row
    record = _object(row.get("record_json")) or from_ledger
    return record | {re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key): record[key] for key in record}


def describe(conversation: Conversation, record: Record, bundle: Bundle) -> None:
    kind = _kind(record)
    conversation.title = record.get("title")
    conversation.started = moment(record.get("created_at_ms")) or conversation.started
    conversation.metadata |= {key: record[key] for key in _METADATA if record.get(key) not in (None, "")}
    if parent := record.get("parent_session_id"):
        conversation.parent, conversation.relation = parent, "subagent" if kind == "task" else "fork"
    runs = bundle.rows("local_runtime_v2_cron_runs") or bundle.rows("local_runtime_cron_session_history")
    conversation.scheduled |= kind == "cron" or bool(runs)
    workspace = record.get("workspace_dir")
    if not record.get("is_default_workspace"):
        checkout = _object(record.get("runLocation")).get("parentRepoDir")
        conversation.project = record.get("project_workspace_dir") or checkout or workspace
    conversation.project = conversation.project or _where_it_worked(conversation, scratch=workspace)


def _kind(record: Record) -> str:
    purpose, stored = str(record.get("purpose") or ""), record.get("session_kind")
    delegated = bool(record.get("parent_session_id")) and purpose.startswith(_TASK_PURPOSES)
    if delegated and record.get("visibility") == "hidden":
        return "task"
    if stored and stored != "unknown":
        return str(stored)
    if record.get("origin_cron_id") or purpose.startswith("cron:"):
        return "cron"
    return "task" if delegated else "conversation"


def _where_it_worked(conversation: Conversation, scratch: Any) -> str | None:
    """Follow most of the files down from the top, to the first folder that looks like the top of a project."""
    paths = {path: path.replace("\\", "/") for path in _absolute_paths(conversation)}
    outside = (scratch.replace("\\", "/").rstrip("/") + "/",) if isinstance(scratch, str) and scratch else ()
    files = [(path.split("/"), raw) for raw, path in paths.items() if not path.startswith(outside)]
    files = [(parts, raw) for parts, raw in files if not _OWN_FOLDER.search(paths[raw])]
    depth = 0
    while folders := Counter(parts[depth] for parts, _ in files if len(parts) > depth + 1):
        name, votes = folders.most_common(1)[0]
        here = len(files) - folders.total()
        if depth > _home_depth(files[0][0]) and (here or name in _INSIDE_A_PROJECT or 2 * votes <= len(files)):
            break
        files = [(parts, raw) for parts, raw in files if len(parts) > depth + 1 and parts[depth] == name]
        depth += 1
    if not files or depth <= _home_depth(files[0][0]):
        return None
    parts, raw = files[0]
    return raw[: len("/".join(parts[:depth]))]


def _home_depth(parts: list[str]) -> int:
    """How many leading parts can never name a project: the root, and a home folder."""
    return 3 if parts[1] in ("home", "Users") else 2 if parts[1] in ("root", "tmp", "etc", "usr") else 1


def _absolute_paths(conversation: Conversation) -> Iterator[str]:
    for message in conversation.messages:
        for call in message.calls:
            if call.name in ("read", "write", "edit") and isinstance(call.arguments, dict):
                path = call.arguments.get("path") or call.arguments.get("file_path")
                if isinstance(path, str) and len(path) <= 4096 and _ABSOLUTE.match(path):
                    yield path


def _object(value: Any) -> Record:
    value = maybe_json(value)
    return value if isinstance(value, dict) else {}
