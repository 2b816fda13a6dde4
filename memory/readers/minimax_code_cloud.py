"""MiniMax Code's cloud sessions, from the service's own answers as the import stored them."""

import re
from collections.abc import Iterator

from memory.readers import minimax_code
from memory.readers.base import Bundle, Conversation, Reader, Record, loads, moment, picked
from memory.readers.minimax_code.messages import MiniMaxSession


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json-seq"):
        # RFC 7464: a record separator stands before each answer. The first describes the session.
        _, described, *pages = bundle.text(file).split("\x1e")
        session = MiniMaxSession(Conversation(bundle.id or file.stem, file.path, fallback=True))
        _describe(session.conversation, _parsed(described))
        messages: dict[str, Record] = {}
        for page in map(_parsed, pages):
            for message in map(_snake_case, page.get("messages") or ()):
                messages.setdefault(message["msg_id"], message)
        # The service promises no order, within a page or between them.
        in_order = sorted(messages.values(), key=lambda message: moment(message.get("timestamp")) or 0)
        bundle.feed(file, in_order, session.displayed)
        yield session.conversation


def _parsed(answer: str) -> Record:
    return {**loads(answer.removeprefix("\ufeff"))}


def _describe(conversation: Conversation, answer: Record) -> None:
    session = _snake_case(answer["session"])
    conversation.title, conversation.parent = session.get("title"), session.get("parent_session_id")
    conversation.started, conversation.updated = moment(session.get("created_at")), moment(session.get("updated_at"))
    conversation.metadata |= picked(session, "agent_name", "archived")


def _snake_case(record: Record) -> Record:
    return {re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key): value for key, value in record.items()}


READER = Reader(read, builds_on=minimax_code.READER)
