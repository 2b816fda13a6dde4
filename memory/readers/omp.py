"""omp and the other agents built on pi, which add titles, subagents and bookkeeping to its entries."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory.readers import pi
from memory.readers.base import Bundle, Chat, Conversation, File, Reader, Record

_SILENT = {"service_tier_change", "session_init", "mode_change", "session_state", "ttsr_injection"}


class PiForkSession(Chat, pi.PiSession):
    def entry(self, record: Record) -> None:
        conversation, kind = self.conversation, record.get("type")
        title = conversation.title
        if kind in ("title", "title_change"):
            title = record.get("title") or title
        # Bookkeeping is part of the tree too.
        super().entry({**record, "type": "custom"} if kind in (*_SILENT, "title", "title_change") else record)
        if kind in ("session", "title", "title_change"):
            conversation.title = title or conversation.title
        if kind == "session" and record.get("rlmDepth") and conversation.parent:
            conversation.relation = "subagent"

    def message(self, message: Record, id: str | None, time: Any) -> None:
        if message["role"] != "developer":
            super().message(message, id, time)


def replayed(bundle: Bundle, where: File | str, entries: Iterable[Record], session: PiForkSession) -> Conversation:
    bundle.feed(where, entries, session.entry)
    return session.finish()


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = PiForkSession(Conversation(bundle.id or file.stem, file.path))
        conversation = replayed(bundle, file, bundle.records(file), session)
        # A subagent's file is in a folder that is named like its parent's, `<time>_<id>`.
        session.descends_from(file.folder.rpartition("/")[2].partition("Z_")[2], "subagent")
        yield conversation


READER = Reader(read, builds_on=pi.READER)
