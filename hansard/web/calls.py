"""How a tool call is laid out, in the app and in an export."""

import json

from hansard.wording.answers import arguments_of, in_project
from memory.index.records import IndexedCall, IndexedConversation

_GIST_ARGUMENTS = ("file_path", "path", "filePath", "pattern", "query", "url", "description", "prompt", "message")


def named_arguments(call: IndexedCall) -> list[tuple[str, str]]:
    """By name, with texts as they were meant rather than as JSON spells them."""
    if not isinstance(parsed := arguments_of(call), dict):
        return [("", call.arguments)] if call.arguments.strip() else []
    return [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in parsed.items()
    ]


def gist(call: IndexedCall, arguments: list[tuple[str, str]], conversation: IndexedConversation) -> str:
    """One line that tells a folded call from its neighbours."""
    named = dict(arguments)
    chosen = next((named[name] for name in _GIST_ARGUMENTS if name in named), arguments[0][1] if arguments else "")
    edited = ", ".join(in_project(edit.path, conversation) for edit in call.edits)
    return " ".join((call.command or edited or in_project(chosen[:200], conversation))[:200].split())
