"""Blame's answer, in the words that the command line, the app and MCP share."""

from hansard.wording.answers import in_project
from memory.blame.records import Evidence, Link
from memory.index.records import IndexedConversation
from memory.recall.quoting import one_line


def certainty(link: Link) -> str:
    return "recorded" if link.is_recorded else "inferred"


def what_it_did(link: Link, conversation: IndexedConversation | None = None) -> str:
    """A path is shown from the conversation's project, if that is given, and otherwise whole."""
    if link.evidence is Evidence.COMMIT:
        return f"commit {(link.commit or '')[:7]} {one_line(link.subject or '', 100)}"
    if link.evidence is Evidence.COMMAND:
        return f"command {one_line(link.command or '', 120)}"
    path = link.path or ""
    return f"{link.evidence} {one_line(in_project(path, conversation) if conversation else path, 200)}"
