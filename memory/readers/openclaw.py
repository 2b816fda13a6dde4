"""OpenClaw: pi's entries, once in files and now in rows, from which it moves old ones into archives."""

from collections.abc import Iterator

from memory.readers import omp
from memory.readers.base import Bundle, Conversation, File, Reader, Record, loads, picked, text_of
from memory.readers.base.chats import blob_file
from memory.readers.omp import PiForkSession, replayed

_EVENTS = "transcript_events"
_COLD = ("session_transcript_cold_archives", "session_transcript_cold_archive_chunks")


def read(bundle: Bundle) -> Iterator[Conversation]:
    if events := _events(bundle):
        conversation = replayed(bundle, _EVENTS, events, PiForkSession(Conversation(bundle.id or "")))
        for window in bundle.rows("session_windows"):
            conversation.title = conversation.title or window.get("display_name")
            conversation.scheduled = ":cron:" in text_of(window.get("session_key"))
            conversation.metadata |= picked(window, "session_key", "channel")  # it resumes by key, not by id
        yield conversation
    for row in bundle.rows(table := "session_transcript_archives"):
        archive = blob_file(table, row.get("archive_blob"), compressed=row.get("encoding") == "zstd")
        yield replayed(bundle, archive, bundle.records(archive), PiForkSession(Conversation(bundle.id or "")))
    for file in bundle.find("*.jsonl", "*.jsonl.reset.*", "*.jsonl.deleted.*"):
        if ".checkpoint." not in file.name:  # a copy from before a compaction, which the transcript still holds
            session = PiForkSession(Conversation(file.name.partition(".jsonl")[0], file.path))
            yield replayed(bundle, file, bundle.records(file), session)


def _events(bundle: Bundle) -> list[Record]:
    """The live rows and those in cold storage, in order."""
    events: dict[int, Record] = {}

    def add(row: Record) -> None:
        packed = row.get("event_zstd")
        event = bundle.document(blob_file(_EVENTS, packed, compressed=True)) if packed else loads(row["event_json"])
        events[int(row["seq"])] = event

    for archive in _cold_archives(bundle):
        rows = (record.get("row") for record in bundle.records(archive) if record.get("kind") == "event")
        bundle.feed(archive, rows, add)
    bundle.feed(_EVENTS, bundle.rows(_EVENTS), add)
    return [events[seq] for seq in sorted(events)]


def _cold_archives(bundle: Bundle) -> Iterator[File]:
    yield from bundle.find("*/cold/*.jsonl.zst")
    for table in _COLD:
        for row in bundle.rows(table):
            if row.get("archive_blob"):
                yield blob_file(table, row["archive_blob"], compressed=True)


READER = Reader(read, builds_on=omp.READER)
