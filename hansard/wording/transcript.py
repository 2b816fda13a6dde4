"""What the terminal and Markdown both say of a conversation and its messages."""

from collections.abc import Iterator

from hansard.wording.answers import in_project, local, marks_of
from hansard.wording.text import counted, money, plain, tilde
from memory.archive import LoadedConversation
from memory.index.records import IndexedMessage

SPEAKERS = {"prompt": "Prompt", "reply": "Reply", "summary": "Compacted", "note": "Note"}


def facts_of(shown: LoadedConversation) -> Iterator[tuple[str, list[str]]]:
    one, tokens = shown.conversation, shown.conversation.tokens
    yield "Id", [one.id]
    gone = ["gone: only the store still has it"] * one.gone
    yield "Source", [", ".join(filter(None, [one.source, one.model, *["scheduled"] * one.scheduled, *gone]))]
    yield "Project", [tilde(one.project_here)] if one.project_here else []
    yield "Machines", [", ".join(shown.machines)] if shown.machines else []
    yield "Time", [" to ".join(dict.fromkeys([local(one.started), local(one.updated)]))]
    counts = (
        counted(one.prompts, "prompt"),
        counted(one.replies, "reply", "replies"),
        counted(one.tool_calls, "tool call"),
    )
    yield "Length", [", ".join(counts)]
    parts = {
        "input": tokens.input,
        "cache read": tokens.cache_read,
        "cache write": tokens.cache_write,
        "output": tokens.output,
    }
    spent = [f"{count:,} {name}" for name, count in parts.items() if count] + [money(one.cost)] * bool(one.cost)
    yield "Tokens", [", ".join(spent)] if spent else []
    yield "Parent", [f"{one.parent} (this is its {one.relation or 'child'})"] if one.parent else []
    yield "Children", [f"{child.id} ({', '.join(marks_of(child)) or 'child'})" for child in shown.children]
    yield "Edited", [in_project(file.path, one) for file in shown.files if file.edits]
    yield "Read", [in_project(file.path, one) for file in shown.files if not file.edits]
    yield "Commits", [f"{commit.hash} {commit.subject}" for commit in shown.commits]


def about(message: IndexedMessage) -> str:
    marks = ["removed from the agent's history"] * message.removed + ["copied from the parent"] * message.copied
    return ", ".join(filter(None, [local(message.time) if message.time else "", message.model, *marks]))


def lines_of(text: str) -> list[str]:
    return plain(text.replace("\r\n", "\n").strip("\n"), keep="\n\t").split("\n") if text.strip() else []
