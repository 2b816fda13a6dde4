"""What a newcomer to a conversation needs to know, worked out without a model."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from hansard.handoff.cleaning import as_object
from hansard.handoff.fitting import shortened
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage
from memory.recall.quoting import one_line, tokens_in
from memory.replay.actions import commits_in

_TODO_TOOL = re.compile(r"(?i)todo|update_?plan")
_TODO_LISTS = ("todos", "plan", "items", "tasks")
_TODO_TEXTS = ("subject", "content", "step", "description", "title", "text")
_CLOSED = {"completed", "complete", "done", "cancelled", "canceled", "deleted"}
_CHECKBOX = re.compile(r"(?m)^\s*(?:[-*] )?\[[ -]\] (.+)$")
_MOST_SUMMARIES = 8
_MOST_LISTED = 200


class BriefingFacts:
    """Collects from the messages that pass through `watching`."""

    def __init__(self) -> None:
        self.goal = ""
        self.summaries: deque[IndexedMessage] = deque(maxlen=_MOST_SUMMARIES)
        self.files: dict[str, None] = {}  # The one that was changed last comes last.
        self.commits: deque[str] = deque(maxlen=_MOST_LISTED)
        self.open_todos: dict[str, str] = {}  # by the number that the agent gave each

    def watching(self, messages: Iterable[IndexedMessage]) -> Iterator[IndexedMessage]:
        for message in messages:
            if not message.removed:
                self._note(message)
            yield message

    def _note(self, message: IndexedMessage) -> None:
        if message.role == "prompt" and not self.goal:
            self.goal = message.text
        elif message.role == "summary" and message.text:
            self.summaries.append(message)
        for call in message.calls:
            for edit in call.edits:
                self.files.pop(edit.path, None)
                self.files[edit.path] = None
            self.commits += (f"{hash} {subject}" for hash, _, subject in commits_in(call.command, call.result))
            if not call.failed:
                self._note_todos(call)

    def _note_todos(self, call: IndexedCall) -> None:
        """Most agents write the whole list each time. Some create and update one task at a time."""
        name = call.name.replace("_", "").lower()
        if name == "taskcreate" and (number := re.search(r"#(\d+)", call.result or "")):
            self.open_todos[number[1]] = _todo_text(as_object(call.arguments))
        elif name == "taskupdate" and _is_closed(arguments := as_object(call.arguments)):
            self.open_todos.pop(str(arguments.get("taskId")), None)
        elif _TODO_TOOL.search(name) and (todos := _open_todos(as_object(call.arguments))) is not None:
            self.open_todos = {f"item {place}": todo for place, todo in enumerate(todos)}


def briefing(one: IndexedConversation, facts: BriefingFacts, budget: int, unbroken_from: int | None) -> str:
    """At most `budget` tokens of Markdown. The messages from position `unbroken_from` on follow it in full."""
    rest = f"## The rest\n{_how_to_read(one, unbroken_from)}"
    room = budget - tokens_in(rest) - 40  # for the headings
    sections = {
        "Goal": shortened(facts.goal, room // 5),
        "Summaries that the agent wrote": "",  # These get what the others leave.
        "Files changed, latest first": _listed(reversed(facts.files), room // 6),
        "Commits, latest first": _listed(reversed(facts.commits), room // 10),
        "Open to-dos": _listed(facts.open_todos.values(), room // 6),
    }
    room -= sum(map(tokens_in, sections.values()))
    earlier = [summary.text for summary in facts.summaries if summary.position < (unbroken_from or 0)]
    sections["Summaries that the agent wrote"] = _newest_that_fit(earlier, room)
    return "\n\n".join([*(f"## {heading}\n{text}" for heading, text in sections.items() if text), rest])


def show_command(one: IndexedConversation) -> str:
    return f"hansard show {shlex.quote(one.id)} --source {shlex.quote(one.source)}"


def _how_to_read(one: IndexedConversation, unbroken_from: int | None) -> str:
    first = (unbroken_from or 0) + 1
    missing = f"The messages before number {first} are left out here. " if first > 1 else ""
    return (
        f"{missing}`{show_command(one)} --from N --limit 20` prints any part of the conversation, "
        "and `hansard search WORDS` finds a message."
    )


def _listed(entries: Iterable[str], room: int) -> str:
    lines = [f"- {one_line(entry, 300)}" for entry in entries if entry]
    for place, line in enumerate(lines):
        room -= tokens_in(line) + 1
        if room < 10:
            return "\n".join([*lines[:place], f"- and {len(lines) - place:,} more"])
    return "\n".join(lines)


def _newest_that_fit(summaries: list[str], room: int) -> str:
    """Each summary builds on those before it, so the newest matters most."""
    kept = [shortened(summary, room) for summary in summaries[-1:]]
    for summary in reversed(summaries[:-1]):
        if tokens_in("\n\n".join([summary, *kept])) > room:
            break
        kept.insert(0, summary)
    return "\n\n".join(kept)


def _open_todos(arguments: dict[str, Any]) -> list[str] | None:
    """None if the call does not give a list, as when it only reads one."""
    for name in _TODO_LISTS:
        if isinstance(todos := arguments.get(name), list):
            return [_todo_text(todo) for todo in todos if isinstance(todo, dict) and not _is_closed(todo)]
    checklist = arguments.get("todos") or arguments.get("content")
    return _CHECKBOX.findall(checklist) if isinstance(checklist, str) else None


def _todo_text(todo: dict[str, Any]) -> str:
    return next((todo[name] for name in _TODO_TEXTS if isinstance(todo.get(name), str)), "")


def _is_closed(todo: dict[str, Any]) -> bool:
    return str(todo.get("status")).lower() in _CLOSED
