"""`hansard usage`."""

import csv
import sys
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import UsageError
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered, fitted, nothing_found
from hansard.export.as_json import tokens_json
from hansard.terminal import Styled, note, print_json, print_table
from hansard.wording.cost import cost_remarks, marked_cost
from hansard.wording.text import plain, tilde
from memory.archive import FilterOptions
from memory.index import usage as index
from memory.index.conversations import by_number, machine_labels, short_id
from memory.index.usage import PERIODS, Spend, UsageKey
from memory.prices import PriceList

app = command_app()
EXAMPLES = examples(
    "hansard usage --since 30d",
    "hansard usage --by model --project . --json",
    "hansard usage --by week,source --since 2026-12 --csv",
)
_HEADINGS = ("replies", "input", "cache read", "cache write", "output", "total", "cost")
_BY_HELP = f"What each row adds up: {', '.join(UsageKey)}. Takes several, with commas. By default, day."
_TITLE_WIDTH = 40
Names = dict[str, str | None]


@app.command(epilog=EXAMPLES)
def usage(
    by: Annotated[list[str] | None, typer.Option("--by", metavar="KEY", help=_BY_HELP)] = None,
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    store: flags.Store = None,
) -> None:
    """Add up tokens and their cost, which is estimated where an agent reports none.

    A reply counts once, however many forks, files and machines hold it. Days are local, and weeks start on Monday.
    """
    if as_json and as_csv:
        raise UsageError("--json and --csv do not go together", "Choose one.")
    keys, context = _keys(by), Context.load(store)
    prices = PriceList.load(context)

    def ask(db: Connection) -> tuple[list[tuple[Names, Spend]], Spend, str]:
        only = FilterOptions(source, project, machine, since, until).parse(context, db)
        rows, total = index.usage(db, keys, prices, only)
        remark = "" if rows else nothing_found(db, "usage", only)
        if 0 < limit < len(rows):
            remark = f"Showing {limit:,} of {len(rows):,}. Use --limit 0 for all."
            rows = rows[-limit:] if keys[0] in PERIODS else rows[:limit]
        return [(_names(db, keys, row, is_short=not (as_json or as_csv)), row) for row in rows], total, remark

    rows, total, remark = answered(context, ask)
    if as_json:
        print_json([_json(*row) for row in rows])
    elif as_csv:
        _print_csv(keys, rows, total)
    elif rows:
        _print_table(rows, total)
        print("", *map(plain, cost_remarks(total)), sep="\n")
        if any(total.unpriced_models):
            note(f'To give one, put input and output under [prices."MODEL"] in {tilde(context.config_file)}.')
    if remark:
        note(remark)


def _keys(typed: list[str] | None) -> list[UsageKey]:
    names = " ".join(typed or ()).replace(",", " ").lower().split()
    if unknown := [name for name in names if name not in tuple(UsageKey)]:
        raise UsageError(f"--by does not know `{unknown[0]}`", f"The keys are {', '.join(UsageKey)}.")
    return [UsageKey(name) for name in dict.fromkeys(names)] or [UsageKey.DAY]


def _columns(keys: list[UsageKey]) -> list[str]:
    """An id alone says little, so a conversation comes with its agent and title."""
    return list(dict.fromkeys([*map(str, keys), *(("source", "title") if UsageKey.CONVERSATION in keys else ())]))


def _names(db: Connection, keys: list[UsageKey], row: Spend, *, is_short: bool) -> Names:
    """What a row is about, by column."""
    names: Names = dict.fromkeys(_columns(keys)) | dict(zip(map(str, keys), row.group, strict=True))
    if ids := names.get("machine"):
        labels = machine_labels(db)
        unique = {id: label for id, label in labels.items() if list(labels.values()).count(label) == 1}
        names["machine"] = " + ".join(sorted(unique.get(id) or f"{labels.get(id)} ({id[:8]})" for id in ids.split()))
    if UsageKey.CONVERSATION in keys:
        one = by_number(db, min(row.conversations))
        names |= {"source": one.source, "title": one.title}
        if is_short:
            names |= {"conversation": short_id(db, one.id), "title": fitted(plain(one.title), _TITLE_WIDTH)}
    return names


def _json(names: Names, row: Spend) -> dict[str, object]:
    counts = {"conversations": len(row.conversations), "replies": row.replies, "tokens": tokens_json(row.tokens)}
    costs = ("cost", "estimated_cost", "total_cost", "priced_replies", "unpriced_models")
    return {**names, **counts, **{name: getattr(row, name) for name in costs}}


def _print_table(rows: list[tuple[Names, Spend]], total: Spend) -> None:
    columns = list(rows[0][0])
    table = [[*(tilde(name or "unknown") for name in names.values()), *_figures(row)] for names, row in rows]
    table.append([Styled(cell, "bold") for cell in ("Total", *[""] * (len(columns) - 1), *_figures(total))])
    print_table(table, (*columns, *_HEADINGS), right=range(len(columns), len(columns) + len(_HEADINGS)))


def _figures(row: Spend) -> list[str]:
    tokens = row.tokens
    numbers = row.replies, tokens.input, tokens.cache_read, tokens.cache_write, tokens.output, tokens.total
    return [*(f"{number:,}" for number in numbers), marked_cost(row) or "-"]


def _print_csv(keys: list[UsageKey], rows: list[tuple[Names, Spend]], total: Spend) -> None:
    # With all text in quotes, a spreadsheet that splits at `;` cannot make a new cell of a part of it.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_columns(keys), *_csv_figures(total)])
    for names, row in rows:
        writer.writerow([*map(_as_text, names.values()), *_csv_figures(row).values()])


def _csv_figures(row: Spend) -> dict[str, object]:
    return {
        "conversations": len(row.conversations),
        "replies": row.replies,
        **{f"{name}_tokens": count for name, count in tokens_json(row.tokens).items()},
        **{name: getattr(row, name) for name in ("cost", "estimated_cost", "total_cost", "priced_replies")},
        "unpriced_models": _as_text(", ".join(model or "unknown" for model in row.unpriced_models)),
    }


def _as_text(text: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = plain(text or "")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else text
