"""The archive's answers, in the words that the command line, the app and MCP share."""

from typing import TYPE_CHECKING

from backup.paths import is_within, path_within
from hansard.wording.remedies import hint_of
from hansard.wording.text import counted, instant, tilde, when
from memory.index.records import ConversationCounts, Fallback, Hit, IndexedCall, IndexedConversation, Skipped

if TYPE_CHECKING:
    from memory.index.search import Ranking
    from memory.meaning.service import MeaningState

_MAX_REASONS = 4


def conversation_count(counts: ConversationCounts) -> str:
    subagents = f" (and {counted(counts.subagents, 'subagent')})" if counts.subagents else ""
    return counted(counts.conversations, "conversation") + subagents


def fallback_remark(ranking: "Ranking") -> str:
    """Empty if all the hits have all the words."""
    if not (ranking and ranking.fallback):
        return ""
    if ranking.exact:
        return f"After {counted(ranking.exact, 'hit')} with all the words come the closest in meaning."
    return (
        "Nothing has all of those words. "
        + {
            Fallback.FEWER_WORDS: f"These have: {ranking.query}",
            Fallback.BEST_MATCH: "These have some of them, best match first.",
            Fallback.MEANING: "These are the closest in meaning.",
        }[ranking.fallback]
    )


def meaning_remark(meaning: "MeaningState") -> str:
    if meaning.error:
        return f"Searched by words alone: {meaning.error.message}. {hint_of(meaning.error)}"
    return "" if meaning.is_current else "Embedding is under way, so older conversations are found by words alone."


def match_count(hit: Hit) -> str:
    """In every face, a match is a message that has the words. One match goes without saying."""
    if hit.approximate or hit.matches < 2:
        return ""
    return "at least " * hit.has_more_matches + counted(hit.matches, "match", "matches")


def omission_remark(conversation: IndexedConversation, skipped: list[Skipped]) -> str:
    """What a reader of this conversation should know is missing from it, if anything."""
    if conversation.not_understood:
        return "Hansard did not understand this conversation, so this is the text of its files as they are."
    if not skipped:
        return ""
    reasons = [skip.reason + f" ({skip.times:,} times)" * (skip.times > 1) for skip in skipped]
    listed = "; ".join(reasons[:_MAX_REASONS] + ["and more"] * (len(reasons) > _MAX_REASONS))
    return f"Parts of this transcript were skipped, and are only in the store: {listed}."


def arguments_of(call: IndexedCall) -> object:
    """Parsed, if they are JSON and not nested more deeply than an encoder can take."""
    from memory.readers.base import maybe_json

    return maybe_json(call.arguments) if call.arguments.count("[") + call.arguments.count("{") < 200 else call.arguments


def in_project(path: str, conversation: IndexedConversation) -> str:
    """A conversation that went from one machine to another has paths of both."""
    projects = filter(None, (conversation.project, conversation.project_here))
    return next((path_within(path, one) for one in projects if is_within(path, one)), "") or tilde(path)


def marks_of(conversation: IndexedConversation) -> list[str]:
    marks = conversation.relation, conversation.scheduled and "scheduled", conversation.gone and "gone"
    return [mark for mark in marks if mark] + ["not understood"] * conversation.not_understood


def local(time: float | None) -> str:
    return when(moment) if (moment := instant(time)) else "undated"
