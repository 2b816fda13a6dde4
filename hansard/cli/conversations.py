"""`hansard conversations`."""

import shutil
import sys
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.projects import folder_name
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered, fitted, nothing_found
from hansard.export.as_json import conversation_json
from hansard.terminal import Styled, is_terminal, note, print_json, print_table, width_of
from hansard.wording.answers import conversation_count, local, marks_of
from memory.archive import FilterOptions
from memory.index.conversations import count_conversations, list_conversations, short_id
from memory.index.records import IndexedConversation

app = command_app()
EXAMPLES = examples("hansard conversations --project . --since 7d", "hansard conversations --source codex --json")
_SCREENFUL = 50
_HEADINGS = ("id", "updated", "source", "project", "prompts", "title")

LimitOption = Annotated[
    int | None,
    typer.Option(
        "--limit", "-n", metavar="N", min=0, help=f"Show at most this many; 0 for all. A table has {_SCREENFUL}."
    ),
]


@app.command(epilog=EXAMPLES)
def conversations(
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: LimitOption = None,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """List conversations, newest first, with subagents and those that only the store still has (gone)."""
    context = Context.load(store)
    most = _SCREENFUL if limit is None and not as_json else limit

    def ask(db: Connection) -> tuple[list[IndexedConversation], list[str], str]:
        only = FilterOptions(source, project, machine, since, until).parse(context, db)
        found, counts = list_conversations(db, only, limit=most or None), count_conversations(db, only)
        remark = f"{conversation_count(counts)}." if counts.subagents and not as_json else ""
        if counts.total > len(found):
            remark = f"{remark} Showing {len(found):,} of {counts.total:,}. Use --limit 0 for all.".lstrip()
        ids = [] if as_json else [short_id(db, one.id) for one in found]
        return found, ids, remark if found else nothing_found(db, "conversations", only)

    found, ids, remark = answered(context, ask)
    if as_json:
        print_json([conversation_json(one) for one in found])
    elif found:
        _show(found, ids)
    if remark:
        note(remark)


def _show(found: list[IndexedConversation], ids: list[str]) -> None:
    rows = [
        (
            Styled(id, "cyan"),
            local(one.updated),
            one.source,
            fitted(folder_name(one.project_here), 24),
            f"{one.prompts:,}",
        )
        for id, one in zip(ids, found, strict=True)
    ]
    taken = sum(max(map(width_of, column)) + 2 for column in zip(_HEADINGS[:-1], *rows, strict=True))
    room = max(shutil.get_terminal_size().columns - taken, 24) if is_terminal(sys.stdout) else 200
    titles = (fitted("".join(f"[{mark}] " for mark in marks_of(one)) + one.title, room) for one in found)
    print_table([(*row, title) for row, title in zip(rows, titles, strict=True)], _HEADINGS, right=(4,))
