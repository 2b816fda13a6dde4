"""Where a session's history is when it has no `messages.jsonl`: an event ledger, or database rows."""

import base64
import hashlib
import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from memory.readers.base import Bundle, File, Record, Rejected, loads, moment
from memory.readers.minimax_code.history import MESSAGE_ID, Envelope

_CHANGES_HISTORY = {
    "message.pi_history_appended",
    "message.pi_history_replaced",
    "message.turn_retracted",
    "message.state_deleted",
    "session.deleted",
}


@dataclass(slots=True)
class LedgerState:
    """The state that a ledger's events lead to."""

    authoritative: bool = False  # the ledger states the history, even if that is empty
    deleted: bool = False
    record: Record = field(default_factory=dict)
    display: dict[str, Record] = field(default_factory=dict)
    live: list[Envelope] = field(default_factory=list)
    dropped: list[Envelope] = field(default_factory=list)

    def history(self) -> list[Envelope]:
        """The live messages, and among them those that were retracted, replaced or deleted."""
        # A replacement writes its survivors anew, and those without an id of their own get another.
        known = {key for envelope in self.live for key in _identities(envelope)} if self.dropped else set()
        removed = []
        for envelope in self.dropped:
            if known.isdisjoint(identities := _identities(envelope)):
                known.update(identities)
                removed.append(Envelope(envelope.id, envelope.turn, envelope.message, removed=True))
        removed.sort(key=_time)
        return list(heapq.merge(removed, self.live, key=_time))

    def apply(self, event: Record) -> None:
        kind = event["kind"]
        if kind in _CHANGES_HISTORY:
            self.authoritative = True
            if kind != "message.pi_history_appended":
                self.dropped += self.live
                self.live = []
        if kind in ("message.state_deleted", "session.deleted"):
            self.display.clear()
            self.deleted |= kind == "session.deleted"
        elif kind in _CHANGES_HISTORY:
            turn = event.get("turnId") or f"legacy-event-{event['seq']}"
            for index, item in enumerate(_list(event.get("messages"))):
                id = _own_id(item) or _hashed_id(f"event:{event['eventId']}:{index}", item)
                self.live.append(_wrapped(item, id, turn, event.get("createdAtMs")))
        elif kind in ("session.created", "session.metadata_updated") and isinstance(event.get("record"), dict):
            self.record, self.deleted = event["record"], False
        elif kind == "message.display_upserted" and isinstance(message := event.get("message"), dict):
            self.display[str(message.get("msg_id"))] = message


def replay_ledger(bundle: Bundle, session: str, ledger: File | None, snapshot: File | None) -> LedgerState:
    try:
        return _replay(bundle, session, ledger, snapshot)
    except Rejected as flaw:
        file = ledger or snapshot
        raise Rejected(str(flaw), file.path if file else "") from None


def _replay(bundle: Bundle, session: str, ledger: File | None, snapshot: File | None) -> LedgerState:
    """From the snapshot and the events after it. Where those do not fit together, from the first event."""
    if snapshot is not None:
        try:
            state, watermark = _restored(bundle.document(snapshot), session)
            offset, last = watermark.get("byteOffset"), watermark["lastSeq"]
            return _replayed(state, _events(bundle, ledger, session, offset if type(offset) is int else 0), last)
        except Rejected as flaw:
            state = _replayed(LedgerState(), _events(bundle, ledger, session, 0), 0)
            if not state.authoritative:
                raise
            bundle.skip(snapshot, f"the whole ledger was read instead, because {flaw}")
            return state
    return _replayed(LedgerState(), _events(bundle, ledger, session, 0), 0)


def history_rows(bundle: Bundle) -> list[Envelope]:
    """The model's history from the table of rows, else from the older table that holds it as one array."""
    if rows := bundle.rows("local_runtime_pi_history_rows"):
        items = ((row, column_json(row, "data_json")) for row in sorted(rows, key=lambda row: row["id"]))
        return [
            _wrapped(item, _own_id(item) or str(row["id"]), f"legacy-row-{row['id']}", row.get("created_at_ms"))
            for row, item in items
        ]
    return [
        _wrapped(item, _own_id(item) or f"msg-legacy-blob-{number}", f"legacy-blob-{number}", None)
        for row in bundle.rows("local_runtime_messages")
        for number, item in enumerate(_list(column_json(row, "pi_history_json")), 1)
    ]


def display_rows(bundle: Bundle) -> list[Record]:
    """What the interface showed, which is the last resort."""
    if rows := bundle.rows("local_runtime_message_rows"):
        return [
            {"msg_id": row["msg_id"], "role": row.get("role"), "created_at": row.get("created_at_ms")}
            | {"turn_id": row.get("turn_id")}
            | _object(column_json(row, "data_json"))
            for row in sorted(rows, key=lambda row: row["id"])
        ]
    blobs = (column_json(row, "display_messages_json") for row in bundle.rows("local_runtime_messages"))
    return [_object(message) for blob in blobs for message in _list(blob)]


def column_json(row: Record, column: str) -> Any:
    try:
        return loads(row[column])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise Rejected(f"the column {column} does not hold valid JSON") from None


def _restored(snapshot: Any, session: str) -> tuple[LedgerState, Record]:
    match snapshot:
        case {"sessionId": str(owner), "watermark": {"lastSeq": int()} as watermark, "piHistory": list(items)} if (
            owner == session and not (snapshot.get("deleted") and items)
        ):
            deleted = bool(snapshot.get("deleted"))
            state = LedgerState(bool(items or deleted or snapshot.get("piHistoryFacts")), deleted)
            for index, item in enumerate(items):
                id = _own_id(item) or _hashed_id(f"snapshot:{session}:{index}", item)
                state.live.append(_wrapped(item, id, f"legacy:{session}:{index}", snapshot.get("createdAtMs")))
            for message in map(_object, _list(snapshot.get("displayMessages") or [])):
                state.display[str(message.get("msg_id"))] = message
            return state, watermark
    raise Rejected("snapshot.json is malformed")


def _events(bundle: Bundle, ledger: File | None, session: str, offset: int) -> Iterator[Record]:
    if ledger is None:
        return
    end = 0
    for number, line in enumerate(bundle.lines(ledger), 1):
        start, end = end, end + len(line)
        if start < offset < end:
            raise Rejected("snapshot.json points into the middle of a ledger line")
        if end <= offset or not line.removeprefix(b"\xef\xbb\xbf").strip():
            continue
        try:
            event = loads(line)
        except (ValueError, RecursionError):
            if not line.endswith(b"\n"):
                bundle.skip(ledger, "an unfinished last line")
                return
            event = None
        match event:
            case {"sessionId": str(owner), "seq": int(), "eventId": str(), "kind": str()} if owner == session:
                yield event
            case _:
                raise Rejected(f"line {number} of the ledger is not an event of this session")
    if end < offset:
        raise Rejected("snapshot.json points past the end of the ledger")


def _replayed(state: LedgerState, events: Iterable[Record], last: int) -> LedgerState:
    previous, ids = None, set()
    for event in sorted((event for event in events if event["seq"] > last), key=lambda event: event["seq"]):
        if event == previous:
            continue
        if event["seq"] == last or event["eventId"] in ids:
            raise Rejected(f"the ledger has conflicting events at seq {event['seq']}")
        if event["seq"] != last + 1:
            raise Rejected(f"the ledger lacks the event with seq {last + 1}")
        state.apply(event)
        ids.add(event["eventId"])
        previous, last = event, event["seq"]
    return state


def _wrapped(item: Record, id: str, turn: Any, written: Any) -> Envelope:
    """An item is a whole envelope or a bare message."""
    message = item["message"] if isinstance(item.get("message"), dict) else item
    if not isinstance(message.get("role"), str):
        raise Rejected("a stored message has no role")
    if moment(message.get("timestamp")) is None:
        message = message | {"timestamp": written}
    return Envelope(id, str(item.get("turn_id") or turn), message)


def _own_id(item: Any) -> str | None:
    item = _object(item)
    id = next((item[key] for key in ("message_id", "msg_id", "id", "messageId") if key in item), None)
    return id if isinstance(id, str) and MESSAGE_ID.fullmatch(id) else None


def _hashed_id(seed: str, item: Record) -> str:
    """The id that the runtime gives this message when it converts the session."""
    text = f"{seed}\0{json.dumps(item, ensure_ascii=False, separators=(',', ':'))}"
    digest = hashlib.sha256(text.encode("utf-8", "backslashreplace")).digest()
    return "msg-legacy-" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _identities(envelope: Envelope) -> tuple[str, str]:
    parts = ("role", "content", "summary", "toolCallId")
    return envelope.id, json.dumps([envelope.message.get(part) for part in parts], sort_keys=True)


def _time(envelope: Envelope) -> float:
    return moment(envelope.message.get("timestamp")) or 0


def _object(value: Any) -> Record:
    if not isinstance(value, dict):
        raise Rejected("a stored message is not a JSON object")
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise Rejected("the stored messages are not a list")
    return value
