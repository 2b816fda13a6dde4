"""`messages.jsonl`, and the chain of snapshots that its compactions left."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memory.readers.base import Bundle, File, Record, Rejected, loads
from memory.readers.minimax_code.revision import has_revision

MESSAGE_ID = re.compile(r"msg-.+|[0-9]+")
_SUBMITTED = "msg-user-v1-"
_BOM = b"\xef\xbb\xbf"


@dataclass(slots=True)
class Envelope:
    id: str
    turn: str
    message: Record  # as `Bundle.hold` gave it
    removed: bool = False


@dataclass(frozen=True, slots=True)
class _MiniMaxGeneration:
    number: int
    parent: Record | None
    envelopes: list[Envelope]


def whole_history(bundle: Bundle, active: File) -> list[Envelope]:
    """Every generation that can be verified, oldest first. A message that survived a compaction appears again."""
    folder = f"{active.folder}/snapshots"
    unlinked = {file.name: file for file in bundle.find("*.jsonl") if (file.root, file.folder) == (active.root, folder)}
    chain = [_parse(bundle, active)]
    submitted = _submitted(chain[0])
    while (link := chain[-1].parent) is not None:
        name = f"g{link['generation']:012}--{link['compactionId']}.jsonl"
        if (snapshot := unlinked.pop(name, None)) is None:
            reason = f"the snapshot of generation {link['generation']} is missing, and with it the turns before"
            bundle.skip(active, reason, serious=True)
            break
        try:
            chain.append(_verified(bundle, snapshot, link, submitted))
        except Rejected as flaw:
            bundle.skip(snapshot, f"a snapshot that is kept raw, because {flaw}", serious=True)
            break
    why = "that no compaction links to" if link is None else "that cannot be verified past a break in the chain"
    for orphan in unlinked.values():
        bundle.skip(orphan, f"a snapshot {why}, kept raw")
    return [envelope for generation in reversed(chain) for envelope in generation.envelopes]


def _verified(
    bundle: Bundle, file: File, link: Record, submitted: dict[str, tuple[int, Envelope]]
) -> _MiniMaxGeneration:
    if not has_revision(lambda: (line for _, line in _filled_lines(bundle, file)), link["revision"]):
        raise Rejected("its content is not what the compaction recorded")
    generation = _parse(bundle, file)
    if generation.number != link["generation"]:
        raise Rejected("it states another generation than its name")
    own = _submitted(generation)
    for id, (number, envelope) in own.items():
        if id in submitted and submitted[id] != (number + 1, envelope):
            raise Rejected("a prompt in it contradicts a later generation")
    submitted.update(own)
    return generation


def _submitted(generation: _MiniMaxGeneration) -> dict[str, tuple[int, Envelope]]:
    return {each.id: (generation.number, each) for each in generation.envelopes if each.id.startswith(_SUBMITTED)}


def _filled_lines(bundle: Bundle, file: File) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(bundle.lines(file), 1):
        if (line := line.removeprefix(_BOM)) and not line.isspace():
            yield number, line


def _parse(bundle: Bundle, file: File) -> _MiniMaxGeneration:
    envelopes: dict[str, Envelope] = {}
    generation: tuple[int, Record | None] = (0, None)
    for number, line in _filled_lines(bundle, file):
        try:
            record = loads(line)
        except (ValueError, RecursionError):
            if line.endswith(b"\n"):
                raise Rejected(f"line {number} of {file.name} is not valid JSON", file.path) from None
            bundle.skip(file, "an unfinished last line")
            break
        try:
            envelope = _envelope(record)
            if envelope.id in envelopes:
                raise Rejected("repeats a message id")
            if not envelopes:
                generation = _link(record)
        except Rejected as flaw:
            raise Rejected(f"line {number} of {file.name} {flaw}", file.path) from None
        if not envelope.id.startswith(_SUBMITTED):  # Those are compared between generations.
            envelope.message = bundle.hold(envelope.message)
        envelopes[envelope.id] = envelope
    return _MiniMaxGeneration(*generation, list(envelopes.values()))


def _envelope(record: Any) -> Envelope:
    """Keys that a later release may add are let through, although today's runtime refuses them."""
    if not isinstance(record, dict):
        raise Rejected("is not a JSON object")
    id, turn, message = record.get("message_id"), record.get("turn_id"), record.get("message")
    if not isinstance(id, str) or not MESSAGE_ID.fullmatch(id):
        raise Rejected("has no valid message_id")
    if not isinstance(turn, str) or not turn.strip():
        raise Rejected("has no turn_id")
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        raise Rejected("has no message with a role")
    if type(message.get("timestamp")) not in (int, float) and message["role"] != "compactionSummary":
        raise Rejected("has no numeric timestamp")
    if isinstance(content := message.get("content"), list):
        for block in content:
            if isinstance(block, dict):
                block.pop("data", None)  # an inline image, which would stay in memory until the last generation is read
    return Envelope(id, turn, message)


def _link(first: Record) -> tuple[int, Record | None]:
    """The generation that a file's first line states, and the snapshot that it continues."""
    marker = first.get("history_artifact")
    if marker is None:
        marker = first["message"].get("archonCompaction")
        if not isinstance(marker, dict) or marker.get("schemaVersion") != 2:
            return 0, None
    match marker:
        case {
            "generation": int(number),
            "parentSnapshot": {"generation": int(before), "compactionId": str(), "revision": str()} as parent,
        } if 0 <= before == number - 1:
            return number, parent
    raise Rejected("has a compaction marker that does not name the generation before it")
