"""The archive's answers, in the words that the command line, the app and MCP share."""

from typing import TYPE_CHECKING

from backup.paths import is_within
from hansard.wording.text import counted, tilde
from memory.index.records import Counts, Fallback, IndexedConversation

if TYPE_CHECKING:
    from memory.index.search import Ranking


def conversation_count(counts: Counts) -> str:
    subagents = f" (and {counted(counts.subagents, 'subagent')})" if counts.subagents else ""
    return counted(counts.conversations, "conversation") + subagents


def fallback_remark(ranking: "Ranking") -> str:
    """Empty if the matches have all the words."""
    if not (ranking and ranking.fallback):
        return ""
    have = f": {ranking.query}" if ranking.fallback is Fallback.FEWER_WORDS else " some of them."
    return f"Nothing has all of those words. These have{have}"


def in_project(path: str, conversation: IndexedConversation) -> str:
    project = (conversation.project or "").rstrip("/\\")
    return (project and is_within(path, project) and path[len(project) + 1 :]) or tilde(path)
