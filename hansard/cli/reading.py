"""What the commands that read the index share: their filters, and how they name a conversation."""

import sqlite3
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.projects import project_path
from backup.times import parse_time
from hansard.cli.current_index import answered as answered
from hansard.terminal import width_of
from hansard.wording.text import when
from memory.index.conversations import count_conversations, find_conversations, machine_labels
from memory.index.filters import EVERYTHING, Filter
from memory.index.records import IndexedConversation, Tokens

SinceOption = Annotated[
    str | None, typer.Option("--since", metavar="WHEN", help="Only from then on: 12h, 30d, 2026-03-01 or all.")
]
UntilOption = Annotated[str | None, typer.Option("--until", metavar="WHEN", help="Only up to then, that day included.")]


class Choices(NamedTuple):
    """The filter options, as typed."""

    sources: list[str] | None = None
    project: str | None = None
    machine: str | None = None
    since: str | None = None
    until: str | None = None

    def filter(self, context: Context, db: sqlite3.Connection) -> Filter:
        since, until = time_limit(self.since), time_limit(self.until, end=True)
        if since and until and until <= since:
            raise UsageError("--until is before --since", "Swap them.")
        project = self.project
        if project and (project in (".", "..", "~") or "/" in project or "\\" in project):
            project = project_path(project)
        sources, machine = _sources(context, db, self.sources or []), _machine(db, self.machine)
        start, end = (time.timestamp() if time else None for time in (since, until))
        return Filter(sources, project, machine, start, end)


def time_limit(text: str | None, *, end: bool = False) -> datetime | None:
    return None if text is None or text.strip().lower() == "all" else parse_time(text, end=end)


def one_conversation(db: sqlite3.Connection, id: str, only: Filter = EVERYTHING) -> IndexedConversation:
    found = find_conversations(db, id, only, limit=11)
    if not found:
        hint = "`hansard conversations` lists them, and `hansard import --explain-skips` says what was left out."
        raise HansardError(f"no conversation has an id that starts with `{id}`", hint)
    if len(found) > 1:
        lines = [f"{one.id}  {one.source}  {fitted(one.title, 50)}" for one in found[:10]] + ["..."] * (len(found) > 10)
        way_out = "Choose with --source:" if found[0].id == found[1].id else "Type more of it:"
        raise UsageError(f"`{id}` could be any of several conversations", way_out, lines)
    return found[0]


def nothing_found(db: sqlite3.Connection, what: str, only: Filter) -> str:
    if not count_conversations(db):
        return "The store has no conversations yet. `hansard import --explain-skips` looks for some."
    if only == EVERYTHING:
        return f"Found no {what}."
    return f"Found no {what} within these filters. `hansard import --explain-skips` says what was left out."


def conversation_json(conversation: IndexedConversation) -> dict[str, object]:
    first = ("id", "source", "project", "title", "parent", "relation")
    rest = ("gone", "scheduled", "machines", "model", "prompts", "replies", "tool_calls", "cost")
    return {
        **{name: getattr(conversation, name) for name in first},
        "started": instant(conversation.started),
        "updated": instant(conversation.updated),
        **{name: getattr(conversation, name) for name in rest},
        "tokens": tokens_json(conversation.tokens),
    }


def tokens_json(tokens: Tokens) -> dict[str, int]:
    return {**tokens._asdict(), "total": tokens.total}


def marks_of(conversation: IndexedConversation) -> list[str]:
    marks = conversation.relation, conversation.scheduled and "scheduled", conversation.gone and "gone"
    return [mark for mark in marks if mark]


def instant(time: float | None) -> datetime | None:
    return datetime.fromtimestamp(time, UTC) if time and time > 0 else None


def local(time: float | None) -> str:
    return when(moment) if (moment := instant(time)) else "undated"


def money(cost: float | None) -> str:
    return "" if cost is None else f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def folder_name(project: str | None) -> str:
    return (project or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or project or ""


def fitted(text: str, width: int) -> str:
    """Cut to a number of the terminal's columns."""
    if width_of(text) <= width:
        return text
    text = text[:width]
    while width_of(text) >= width:
        text = text[:-1]
    return text.rstrip() + "…"


def _sources(context: Context, db: sqlite3.Connection, names: list[str]) -> tuple[str, ...]:
    indexed = [source for (source,) in db.execute("SELECT source FROM readers")]
    if set(names) <= set(indexed):
        return tuple(names)
    from backup.sources import all_sources, source_ids

    return tuple(source_ids(names, dict.fromkeys([*all_sources(context), *indexed])))


def _machine(db: sqlite3.Connection, name: str | None) -> str | None:
    labels = machine_labels(db)
    if name and not any(id.startswith(name) or label.lower() == name.lower() for id, label in labels.items()):
        known = ", ".join(f"{label} ({id})" for id, label in labels.items())
        raise UsageError(f"the store has no machine `{name}`", f"It has: {known}.")
    return name
