"""`hansard usage`."""

from enum import StrEnum
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered, nothing_found
from hansard.export.as_json import tokens_json
from hansard.terminal import Styled, note, print_json, print_table
from hansard.wording.text import money, tilde
from memory.archive import FilterOptions
from memory.index import usage as index
from memory.index.records import Spend

app = command_app()
EXAMPLES = examples("hansard usage --since 30d", "hansard usage --by model --project . --json")
_HEADINGS = ("replies", "input", "cache read", "cache write", "output", "total", "cost")


class UsageKey(StrEnum):
    DAY = "day"
    MODEL = "model"
    PROJECT = "project"
    SOURCE = "source"


@app.command(epilog=EXAMPLES)
def usage(
    by: Annotated[UsageKey, typer.Option("--by", case_sensitive=False, help="What each row adds up.")] = UsageKey.DAY,
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Add up tokens, and the cost where an agent reports one.

    A reply counts once, however many forks, files and machines hold it. Days are local.
    """
    context = Context.load(store)

    def ask(db: Connection) -> tuple[list[Spend], list[Spend], str]:
        only = FilterOptions(source, project, machine, since, until).parse(context, db)
        rows = index.usage(db, by, only)
        return rows, index.usage(db, None, only), "" if rows else nothing_found(db, "usage", only)

    rows, total, remark = answered(context, ask)
    if 0 < limit < len(rows):
        remark = f"Showing {limit:,} of {len(rows):,}. Use --limit 0 for all."
        rows = rows[-limit:] if by is UsageKey.DAY else rows[:limit]
    if as_json:
        print_json([_json(by, row) for row in rows])
    elif rows:
        table = [_cells(tilde(row.group or "unknown"), row) for row in rows]
        table += [[Styled(cell, "bold") for cell in _cells("Total", row)] for row in total]
        print_table(table, (by, *_HEADINGS), right=range(1, 8))
    if remark:
        note(remark)


def _json(by: UsageKey, row: Spend) -> dict[str, object]:
    counts = {"conversations": row.conversations, "replies": row.replies}
    return {by.value: row.group, **counts, "tokens": tokens_json(row.tokens), "cost": row.cost}


def _cells(name: str, row: Spend) -> list[str]:
    tokens = row.tokens
    numbers = row.replies, tokens.input, tokens.cache_read, tokens.cache_write, tokens.output, tokens.total
    return [name, *(f"{number:,}" for number in numbers), money(row.cost) or "-"]
