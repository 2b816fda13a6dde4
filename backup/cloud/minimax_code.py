"""Puts MiniMax Code's cloud sessions into the store.

A session is one item: the service's answers as they came, in a JSON text sequence (RFC 7464).
"""

import json
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from backup.agents.declaration import Root, Source, history
from backup.agents.roots import FoundRoot
from backup.capture.catalog import Catalog
from backup.capture.draft import SnapshotDraft
from backup.capture.file_items import FileJob, save_file
from backup.capture.report import BackupReport
from backup.cloud import CLOUD_NAMES, MINIMAX_CODE_CLOUD
from backup.cloud.minimax_code_client import Client, NotFetched, field
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy
from backup.store import DamagedStore, Item, Kind, Store

_SEPARATOR = b"\x1e"  # which no JSON text can hold
_ROOT = Root("cloud")
_SOURCE = Source(MINIMAX_CODE_CLOUD, CLOUD_NAMES[MINIMAX_CODE_CLOUD], (_ROOT,))


class CloudSession(msgspec.Struct, frozen=True):
    id: str
    pages: int
    messages: int
    state: Literal["new", "changed", "unchanged"]


class CloudReport(msgspec.Struct, frozen=True):
    sessions: tuple[CloudSession, ...]
    problems: tuple[Problem, ...]  # the path of each is a session's id


def import_sessions(context: Context, session_ids: Sequence[str]) -> CloudReport:
    """Store each session that can be fetched whole. Raises if that is none of them."""
    ids = list(dict.fromkeys(session_ids))
    client = Client(context.environ)
    sessions, failures = [], {}
    for id in ids:
        try:
            # Fetched first: a slow service must not hold up a scheduled backup.
            sessions.append(_store(context, client.origin, id, client.fetch(id)))
        except NotFetched as failure:
            failures[id] = failure
    if not sessions:
        first = failures[ids[0]]
        message, hint = f"could not import {ids[0]}: {first.message}", f"Nothing was stored. {first.hint}".strip()
        raise HansardError(message, hint, first.choices, remedy=first.remedy, **first.facts)
    problems = (Problem(MINIMAX_CODE_CLOUD, id, failure.message) for id, failure in failures.items())
    return CloudReport(tuple(sessions), tuple(problems))


def _store(context: Context, origin: str, id: str, answers: list[bytes]) -> CloudSession:
    data = b"".join(_SEPARATOR + answer + b"\n" for answer in answers)
    content = _content(data)
    item = Item(Kind.HISTORY, _SOURCE.id, _ROOT.slot, origin, f"{quote(id, safe='')}.json-seq", conversation=id)
    with (
        Store.open_or_create(context.store_path) as store,
        store.locked("import"),
        closing(Catalog(context.cache_dir, keep=False)) as catalog,
        closing(SnapshotDraft(context, store, catalog, BackupReport(), dry_run=False)) as draft,
    ):
        if draft.forgotten.cover_conversation(item.source, id):
            raise NotFetched("it was forgotten", remedy=Remedy.STAYS_FORGOTTEN)
        entry = draft.entries[item.source].get((item.root, item.path, None, None))
        try:
            before = _content(store.read(old)) if (old := draft.stored(entry)) else {}
        except DamagedStore:
            entry, before = None, {}
        # Not by bytes: cursors and trace ids may differ from one request to the next.
        if content != before:
            only_grew = all(content.get(key) == message for key, message in before.items() if key)
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "answers")).touch(0o600)
                file.write_bytes(data)
                found = FoundRoot(_SOURCE, _ROOT, origin, origin)
                save_file(draft, FileJob(found, history(rewritten=only_grew), item, entry, str(file), ""))
            draft.commit()
    counts = len(answers) - 1, len(content) - 1
    return CloudSession(id, *counts, "unchanged" if content == before else "changed" if before else "new")


def _content(data: bytes) -> dict[str, Any]:
    """Each message by its id, and under the empty key the session's description."""
    described, *pages = (json.loads(answer) for answer in data.split(_SEPARATOR)[1:])
    messages = {field(message, "msg_id"): message for page in pages for message in page.get("messages") or ()}
    return {"": described["session"], **messages}
