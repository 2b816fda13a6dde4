"""Shapes what a reader found into the index's rows. Numbers here count from the conversation's first."""

import hashlib
import json
import posixpath
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from backup.fork_ids import fork_family, is_fork
from backup.paths import is_absolute, joined
from backup.store import Damage
from memory.handoff_marker import recognise_handoff
from memory.index.filters import storable
from memory.index.schema import CALL_BITS, MAX_CALLS, MAX_MESSAGES
from memory.index.terms import call_text, message_words, searchable
from memory.model import Conversation, Message, ToolCall, Usage
from memory.readers.base import Skip, loads
from memory.replay.actions import commits_in, complete
from memory.replay.bundles import UnitContent
from memory.replay.cleaning import MAX_MESSAGE, RECALLED, Cleaner, encoded, is_recall, without_recall
from memory.replay.forks import sides_of
from memory.replay.id_collisions import told_apart
from memory.replay.merge import Merged, merged
from memory.replay.units import Unit

Row = tuple[Any, ...]
MESSAGE_TABLES = ("messages", "texts", "text_words", "calls", "call_words", "files", "commits", "secrets")
# Python takes longer to bind None or a bool than SQLite takes to insert the row, so the writer makes NULL of this.
NULL = ""
_NO_USAGE = (NULL,) * 6
_PIECE_MESSAGES = 1000
_PIECE_CALLS = 100  # whose rows can be far larger
_MOST_BRACKETS = 200  # in metadata, which others must be able to parse and print
_UNIQUE_ID = 16  # characters; a shorter one, such as "3", means something only in its conversation
_pack = msgspec.msgpack.Encoder().encode


@dataclass(slots=True)
class Piece:
    """The rows of a stretch of messages, by table."""

    stale: list[int] = field(default_factory=list)  # the positions whose old rows must go
    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in MESSAGE_TABLES})


@dataclass(slots=True)
class ConversationRows:
    columns: dict[str, Any]
    metadata: str | None
    secrets: list[Row]  # outside the messages
    pieces: Iterable[Piece]  # made as they are asked for, so that a huge conversation is in memory only once


@dataclass(slots=True)
class UnitRows:
    number: int
    source: str
    conversations: list[ConversationRows]
    labels: set[Row]
    memories: list[tuple[dict[str, Any], list[Row]]]  # each with its secrets
    skips: list[Row]
    neighbours: list[str]
    damage: list[Damage]


def unit_rows(unit: Unit, reading: UnitContent) -> UnitRows:
    conversations = []
    for suffix, one in conversations_in(reading):
        conversation = one.conversation
        where = reading.locations[one.path]
        if _cut_to_size(one):
            reading.skips[Skip(where, "more messages or calls than the index has room for", True)] += 1
        if conversation.messages or conversation.charges or (conversation.title and conversation.project):
            known = unit.digests.get(conversation.id + suffix, [])
            conversations.append(_conversation_rows(unit.source, one, suffix, known))
        else:
            reading.skips[Skip(where, "a conversation without messages", False)] += 1
    skips = [
        (storable(skip.path), Cleaner().line(storable(skip.reason), 300), skip.serious, times)
        for skip, times in reading.skips.items()
    ]
    neighbours = sorted(set(map(storable, reading.neighbours)))
    labels, memories = _labels(reading), _memories(reading)
    return UnitRows(unit.number, unit.source, conversations, labels, memories, skips, neighbours, reading.damage)


def conversations_in(reading: UnitContent) -> Iterator[tuple[str, Merged]]:
    """Each with its suffix, and with its messages at the positions that they have in the index."""
    for suffix, one in _merged(reading):
        recognise_handoff(one.conversation)
        one.conversation.messages = _without_recalled(one.conversation.messages)
        yield suffix, one


def _merged(reading: UnitContent) -> Iterator[tuple[str, Merged]]:
    forked = {fork_family(id) for id in reading.copies if is_fork(id)}
    while reading.copies:
        id = next(iter(reading.copies))
        if fork_family(id) in forked:
            relatives = [one for one in reading.copies if fork_family(one) == fork_family(id)]
            groups = [("", [copy for one in relatives for copy in reading.copies.pop(one)])]
        else:
            groups = list(told_apart(id, reading.copies.pop(id)))
        for suffix, copies in groups:
            for parent, side in sides_of(copies):
                one = merged(side)
                if parent:
                    one.conversation.parent, one.conversation.relation = parent, "fork"
                yield suffix, one


def _labels(reading: UnitContent) -> set[Row]:
    """The last word on each conversation."""
    last: dict[str, Row] = {}
    for label in reading.labels:
        _, title, project, started = last.get(label.conversation, (None,) * 4)
        title = Cleaner().line(label.title or "") or title
        last[label.conversation] = label.conversation, title, label.project or project, label.started or started
    return set(last.values())


def _memories(reading: UnitContent) -> list[tuple[dict[str, Any], list[Row]]]:
    rows = []
    for machine, stored, memory in reading.memories:
        item, cleaner, project = stored.item, Cleaner(), memory.project and storable(memory.project)
        columns = {
            "source": item.source,
            "kind": item.kind.value if item.kind.is_text else "memory",
            "root": storable(item.root if item.kind.is_text else item.location),
            "path": storable(memory.name),
            "project": project,
            "places": json.dumps([(machine, memory.project)]),
            "machines": machine,
            "gone": bool(item.gone),
            "updated": memory.updated or item.mtime_ns / 1e9,
            "text": cleaner.text(memory.text, MAX_MESSAGE),
        }
        rows.append((columns, _secrets(cleaner)))
    return rows


def _without_recalled(messages: list[Message]) -> list[Message]:
    for message in messages:
        message.text = without_recall(message.text)
    return [message for message in messages if message.text or message.calls or message.role in ("reply", "summary")]


def _cut_to_size(one: Merged) -> bool:
    conversation = one.conversation
    lists: list[tuple[list[Any], int]] = [(conversation.messages, MAX_MESSAGES // 2)]
    lists += [(conversation.charges, MAX_MESSAGES // 2)]
    lists += [(message.calls, MAX_CALLS) for message in conversation.messages if len(message.calls) > MAX_CALLS]
    cut = any(len(entries) > most for entries, most in lists)
    for entries, most in lists:
        del entries[most:]
    return cut


def _conversation_rows(source: str, one: Merged, suffix: str, known: list[int]) -> ConversationRows:
    conversation, cleaner = one.conversation, Cleaner()
    conversation.project = conversation.project and storable(conversation.project)
    metadata = _metadata(conversation.metadata, cleaner)
    columns = _columns(source, one, cleaner) | {"suffix": suffix}
    return ConversationRows(columns, metadata, _secrets(cleaner), _pieces(source, conversation, suffix, known))


def _pieces(source: str, conversation: Conversation, suffix: str, known: list[int]) -> Iterator[Piece]:
    rows = Piece()
    charges = [
        Message("note", id=charge.id, time=charge.time, model=charge.model, usage=charge.usage)
        for charge in conversation.charges
    ]
    seed = zlib.crc32((conversation.project or "").encode())  # relative paths depend on it
    keys: set[int] = set()
    numbered: list[tuple[int, Message]] = []
    calls = 0
    for position, message in enumerate([*conversation.messages, *charges]):
        role, tokens = message.role if position < len(conversation.messages) else "charge", _tokens(message.usage)
        identity = _pack((source, role, message.text[:200], _identity(message, conversation, suffix)))
        key = _hashed(identity)
        if key in keys:  # a repeat within one conversation is no copy
            key = _hashed(identity + b"%d" % position)
        keys.add(key)
        digest = key ^ _checksum(message, tokens, seed)
        if position < len(known):
            if known[position] == digest:
                continue
            rows.stale.append(position)
        number = position << CALL_BITS
        head = number, key, digest, role, message.time or NULL, message.model or NULL, int(message.removed)
        rows.tables["messages"].append((*head, *tokens, message.id or NULL, message.images, message.sequence or NULL))
        numbered.append((number, message))
        calls += len(message.calls)
        if len(numbered) == _PIECE_MESSAGES or calls >= _PIECE_CALLS:
            yield _with_content(rows, numbered, conversation.project)
            rows, numbered, calls = Piece(), [], 0
    rows.stale += range(len(conversation.messages) + len(charges), len(known))
    yield _with_content(rows, numbered, conversation.project)


def _with_content(piece: Piece, messages: list[tuple[int, Message]], project: str | None) -> Piece:
    """Each step is done for all the messages before the next, which suits the processor's caches."""
    tables = piece.tables
    for number, message in messages:
        _add_content(tables, number, message, project)
    tables["text_words"] = [(number, message_words(text, reasoning)) for number, text, reasoning in tables["texts"]]
    tables["call_words"] = [(call[0], searchable(call_text(call[1], *call[-2:]))) for call in tables["calls"]]
    return piece


def _columns(source: str, one: Merged, cleaner: Cleaner) -> dict[str, Any]:
    conversation = one.conversation
    messages = conversation.messages
    replies = [message for message in messages if message.role == "reply"]
    prompts = [message for message in messages if message.role == "prompt"]
    times = [message.time for message in messages if message.time]
    usages = [reply.usage for reply in messages if reply.usage] + [charge.usage for charge in conversation.charges]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    updated = max([*times, conversation.updated or 0]) or one.mtime or conversation.started
    return {
        "source": source,
        "id": conversation.id,
        "own_id": conversation.id,
        "own_project": conversation.project,
        "own_title": cleaner.line(conversation.title or "") or None,
        "own_parent": conversation.parent,
        "own_relation": conversation.relation,
        "parent_source": conversation.parent_source or source,
        "carried": conversation.carried,
        "forked_at": conversation.forked_at,
        "own_started": conversation.started or min(times, default=updated),
        "opening": Cleaner().line((prompts or messages)[0].text, 100) if messages else "(no messages)",
        "updated": updated,
        "gone": one.gone,
        "scheduled": bool(conversation.scheduled),
        "not_understood": conversation.not_understood,
        "fallback": bool(conversation.fallback),
        "machines": " ".join(one.machines),
        "places": json.dumps(list(one.places.items())),
        "path": storable(one.path),
        "model": next((reply.model for reply in reversed(replies) if reply.model), None),
        "prompts": len(prompts),
        "replies": len(replies),
        "tool_calls": sum(len(reply.calls) for reply in replies),
        "messages": len(messages),
        "input": sum(usage.input for usage in usages),
        "output": sum(usage.output for usage in usages),
        "cache_read": sum(usage.cache_read for usage in usages),
        "cache_write": sum(usage.cache_write for usage in usages),
        "reasoning_tokens": sum(usage.reasoning for usage in usages),
        "cost": round(sum(costs), 9) if costs else None,
    }


def _metadata(metadata: dict[str, Any], cleaner: Cleaner) -> str | None:
    text = cleaner.json(metadata) if metadata else ""
    try:
        return text if text.count("[") + text.count("{") < _MOST_BRACKETS and isinstance(loads(text), dict) else None
    except ValueError:  # clipping or redaction left no JSON
        return None


def _add_content(tables: dict[str, list[Row]], number: int, message: Message, project: str | None) -> None:
    cleaner = Cleaner()
    if message.text or message.reasoning:
        text, reasoning = cleaner.text(message.text, MAX_MESSAGE), cleaner.text(message.reasoning, MAX_MESSAGE)
        tables["texts"].append((number, text, reasoning))
    for place, call in enumerate(message.calls):
        _add_call(tables, number + place, call, project, cleaner)
    if cleaner.findings:
        tables["secrets"] += [(number, *secret) for secret in _secrets(cleaner)]


def _add_call(tables: dict[str, list[Row]], number: int, call: ToolCall, project: str | None, cleaner: Cleaner) -> None:
    complete(call)
    arguments, command = cleaner.json(call.arguments), call.command and cleaner.text(storable(call.command))
    result = call.result and (RECALLED if is_recall(call.name, command, call.arguments) else cleaner.text(call.result))
    head = number, call.name, call.id or NULL, int(call.failed), call.child or NULL, command or NULL
    tables["calls"].append((*head, arguments, result))
    touched = [(path, "read", "") for path in call.files] + [(edit.path, "edit", edit.diff) for edit in call.edits]
    for path, action, diff in touched:
        if path := _absolute(cleaner.text(storable(path)), project):
            name = path.replace("\\", "/").rpartition("/")[2]
            tables["files"].append((number, name, path, action, cleaner.text(storable(diff))))
    tables["commits"] += [(number, *commit) for commit in commits_in(command, result)]


def _absolute(path: str, project: str | None) -> str:
    if not path or not project or path.startswith("~") or is_absolute(path):
        return path
    path = joined(project, posixpath.normpath(path))
    return posixpath.normpath(path) if path.startswith("/") else path


def _tokens(usage: Usage | None) -> Row:
    if usage is None:
        return _NO_USAGE
    cost = NULL if usage.cost is None else usage.cost
    return usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning, cost


def _secrets(cleaner: Cleaner) -> list[Row]:
    return [(finding.kind, finding.masked, finding.fingerprint) for finding in cleaner.findings.values()]


def _identity(message: Message, conversation: Conversation, suffix: str) -> object:
    """What a copy in another conversation shares with it, beside its role and text."""
    if message.key:
        return message.key
    if message.time:
        return message.time, message.id or (conversation.project, _tokens(message.usage))
    return message.id if len(message.id or "") >= _UNIQUE_ID else (fork_family(conversation.id) + suffix, message.id)


def _hashed(identity: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest(), signed=True)


def _checksum(message: Message, tokens: Row, seed: int) -> int:
    calls = [
        (call.name, call.id, call.result, call.failed, call.child, call.command, call.files, call.edits)
        for call in message.calls
    ]
    rest = message.id, message.time, message.text, message.reasoning, message.model, message.removed, tokens, calls
    seed = zlib.crc32(_pack(rest), seed)
    for call in message.calls:
        seed = zlib.crc32(encoded(call.arguments).encode(), seed)
    return seed
