"""MiniMax Code. A session's history comes from the first of its stores that has one.

A store that is malformed rejects the session: the next one is an older mirror, and would pass for the truth.
"""

import re
from collections.abc import Iterator, Sequence

from memory.model import Found, Memory
from memory.readers.base import Bundle, Conversation, File, Reader, Record, Rejected, loads, moment, text_of
from memory.readers.minimax_code.history import whole_history
from memory.readers.minimax_code.legacy import LedgerState, display_rows, history_rows, replay_ledger
from memory.readers.minimax_code.messages import MiniMaxSession
from memory.readers.minimax_code.record import describe, session_record
from memory.readers.minimax_code.usage import charges

_SESSION_FOLDER_DEPTH = len(("v2", "sessions", "YYYY", "MM", "DD", "session"))
_REPORT = re.compile(r"reports[/\\]([\w./\\-]{0,300}\w)")
_LARGEST_REPORT = 8 << 20
_SHOWN = "local_runtime_message_rows"
_NESTED_CALL = "parent_tool_call_id"


def read(bundle: Bundle) -> Iterator[Found]:
    if bundle.id is None:
        return
    session = MiniMaxSession(Conversation(bundle.id))
    conversation = session.conversation
    ledger_record: Record = {}
    if copies := _named(bundle.files, "messages.jsonl"):
        _read_files(bundle, session, copies)
    else:
        ledger_record = _read_older_stores(bundle, session)
    _add_spilled_output(bundle, session)
    conversation.charges = charges(bundle.rows("local_runtime_token_usage"), session.mirrors)
    record = session_record(bundle, ledger_record)
    if not record and (manifests := _named(bundle.files, "manifest.json")):
        manifest = bundle.document(manifests[0])
        conversation.started = moment(manifest.get("createdAtMs")) if isinstance(manifest, dict) else None
    describe(conversation, record, bundle)
    if not conversation.messages:  # usage rows outlive a side chat
        times = [charge.time for charge in conversation.charges if charge.time]
        conversation.updated = max(times, default=None)
    if conversation.path or conversation.messages or conversation.charges or record:
        yield conversation
    for row in bundle.rows("local_runtime_v2_memory_session_states"):
        if text := text_of(row.get("content")):
            name = f"memories/scopes/{row.get('scope_key')}/sessions/{bundle.id}.md"
            yield Memory(name, text, conversation.project, moment(row.get("captured_at_ms")))


def _named(files: Sequence[File], name: str) -> list[File]:
    """That file of each folder that the session has, the one in use first. Deeper ones are staged rewinds."""
    named = (file for file in files if file.name == name and file.path.count("/") == _SESSION_FOLDER_DEPTH)
    return sorted(named, key=lambda file: (file.gone, -(file.mtime or 0)))


def _read_files(bundle: Bundle, session: MiniMaxSession, copies: list[File]) -> None:
    active, *others = copies
    session.conversation.path = active.path
    bundle.feed(active, whole_history(bundle, active), session.envelope)
    for other in others:  # left by a move, or in a legacy root that the agent has set aside
        try:
            envelopes = whole_history(bundle, other)
        except Rejected as flaw:
            bundle.skip(other, f"an older copy in which {flaw}")
            continue
        for envelope in envelopes:
            envelope.removed = True
        bundle.feed(other, envelopes, session.envelope)
    shown = (row for row in bundle.rows(_SHOWN) if _NESTED_CALL in text_of(row.get("data_json")))
    bundle.feed(_SHOWN, shown, lambda row: session.complete_nested_calls(loads(row["data_json"])))


def _add_spilled_output(bundle: Bundle, session: MiniMaxSession) -> None:
    """A long result is only a preview, which names the report that has all of it."""
    reports = {file.path.partition("/reports/")[2]: file for file in bundle.find("*/reports/*")}
    for call in session.calls.values() if reports else ():
        for name in _REPORT.findall(call.result or ""):
            file = reports.pop(re.sub(r"\\+", "/", name), None)
            if file and len(call.result or "") < file.size <= _LARGEST_REPORT:
                call.result = bundle.text(file)


def _read_older_stores(bundle: Bundle, session: MiniMaxSession) -> Record:
    """Returns the session's record as the ledger has it."""
    conversation = session.conversation
    file = next(iter(_named(bundle.files, "ledger.jsonl")), None)
    snapshot = next(iter(_named(bundle.files, "snapshot.json")), None)
    ledger = replay_ledger(bundle, conversation.id, file, snapshot)
    file = file or snapshot
    rows = [] if ledger.authoritative else history_rows(bundle)
    if (
        file is None
        and not rows
        and (early := bundle.find("v2/chats/ledgers/*.jsonl", "local-runtime/ledgers/*.jsonl"))
    ):
        file = max(early, key=lambda file: file.size)
        ledger = replay_ledger(bundle, conversation.id, file, None)
    if rows:
        bundle.feed("local_runtime_pi_history_rows", rows, session.envelope)
    elif not ledger.authoritative and (shown := display_rows(bundle)):
        bundle.feed(_SHOWN, shown, session.displayed)
    elif file is not None:
        _read_ledger(bundle, session, file, ledger)
    return ledger.record


def _read_ledger(bundle: Bundle, session: MiniMaxSession, file: File, ledger: LedgerState) -> None:
    session.conversation.path = file.path
    if ledger.authoritative:
        bundle.feed(file, ledger.history(), session.envelope)
    else:
        bundle.feed(file, ledger.display.values(), session.displayed)
    if ledger.deleted:
        session.conversation.metadata["deleted"] = True


def _mirrors(files: Sequence[File]) -> tuple[bytes, ...]:
    return (b'{"table":"local_runtime_message_rows"',) if _named(files, "messages.jsonl") else ()


READER = Reader(read, version=3, ignored_rows=_mirrors, needed_rows=(_NESTED_CALL.encode(),), texts=("scratchpads/*",))
