"""Conversations as JSON, alike in `conversations`, `show` and `export`."""

from hansard.wording.answers import arguments_of
from hansard.wording.text import instant
from memory.archive import LoadedConversation
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage, Tokens


def conversation_json(conversation: IndexedConversation) -> dict[str, object]:
    first = ("id", "source", "title", "parent", "relation")
    rest = ("gone", "scheduled", "machines", "model", "prompts", "replies", "tool_calls", "cost")
    return {
        **{name: getattr(conversation, name) for name in first},
        "project": conversation.project_stored,
        "project_here": conversation.project_here,
        "started": instant(conversation.started),
        "updated": instant(conversation.updated),
        **{name: getattr(conversation, name) for name in rest},
        "tokens": tokens_json(conversation.tokens),
        "not_understood": bool(conversation.not_understood),
    }


def tokens_json(tokens: Tokens) -> dict[str, int]:
    return {**tokens._asdict(), "total": tokens.total}


def transcript_json(shown: LoadedConversation) -> dict[str, object]:
    return {
        **conversation_json(shown.conversation),
        "children": [child.id for child in shown.children],
        "files": [file._asdict() for file in shown.files],
        "commits": [{"hash": one.hash, "branch": one.branch, "subject": one.subject} for one in shown.commits],
        "skipped": [{"path": one.path, "reason": one.reason, "count": one.times} for one in shown.skipped],
        "metadata": shown.metadata,
        "messages": list(map(_message_json, shown.messages)),
    }


def _message_json(message: IndexedMessage) -> dict[str, object]:
    return {
        "number": message.position + 1,
        **{name: getattr(message, name) for name in ("id", "role", "text", "reasoning", "model", "removed", "copied")},
        "time": instant(message.time),
        "tokens": message.tokens and tokens_json(message.tokens),
        "cost": message.cost,
        "tool_calls": list(map(_call_json, message.calls)),
    }


def _call_json(call: IndexedCall) -> dict[str, object]:
    return {**call._asdict(), "arguments": arguments_of(call), "edits": [edit._asdict() for edit in call.edits]}
