"""The archive's answers, in the words that the command line, the app and MCP share."""

from typing import TYPE_CHECKING

from backup.paths import is_within, path_within
from hansard.wording.text import counted, tilde
from memory.index.records import ConversationCounts, Fallback, IndexedCall, IndexedConversation

if TYPE_CHECKING:
    from memory.index.search import Ranking


def conversation_count(counts: ConversationCounts) -> str:
    subagents = f" (and {counted(counts.subagents, 'subagent')})" if counts.subagents else ""
    return counted(counts.conversations, "conversation") + subagents


def fallback_remark(ranking: "Ranking") -> str:
    """Empty if the matches have all the words."""
    if not (ranking and ranking.fallback):
        return ""
    have = f": {ranking.query}" if ranking.fallback is Fallback.FEWER_WORDS else " some of them."
    return f"Nothing has all of those words. These have{have}"


def arguments_of(call: IndexedCall) -> object:
    """Parsed, if they are JSON and not nested more deeply than an encoder can take."""
    from memory.readers.base import maybe_json

    return maybe_json(call.arguments) if call.arguments.count("[") + call.arguments.count("{") < 200 else call.arguments


def in_project(path: str, conversation: IndexedConversation) -> str:
    """A conversation that went from one machine to another has paths of both."""
    projects = filter(None, (conversation.project, conversation.project_here))
    return next((path_within(path, one) for one in projects if is_within(path, one)), "") or tilde(path)
