"""`hansard allow`."""

from typing import Annotated

import typer

from backup.agents.addition_requests import AdditionRequest, Verdict, additions_at, location_here, request_addition
from backup.agents.additions import Addition, load_additions, save_additions
from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.sources import enabled_sources
from backup.status.findings import FindingKind
from backup.status.unknown import load_notes, note_added, unknown_things
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.terminal import note, print_json, print_table, warn
from hansard.wording.text import plain, quoted, tilde

app = command_app("Back up a path or a table that this version does not know yet.")

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="A file, a folder or a database of an agent. It may hold `*`.")
]
Tables = Annotated[
    list[str] | None,
    typer.Option("--table", metavar="NAME", help="A table of the database at PATH. Repeatable.", show_default=False),
]

_REFUSALS = {
    Verdict.NO_AGENT: (
        "is not in the folder of any agent",
        "Declare another folder under [custom] in the configuration.",
    ),
    Verdict.TOO_WIDE: ("is all of an agent's folder", "Name the folder or the files that hold the history."),
    Verdict.CREDENTIAL: ("may hold a credential", "Logins and settings are never backed up."),
    Verdict.NEVER_STORED: ("is never stored", "It is known to hold no history."),
    Verdict.NEEDS_INCLUDE: ("is off by default", 'Put `include = ["{detail}"]` in the configuration.'),
    Verdict.NEEDS_TABLE: ("is a database, and those are never copied whole", "Name its tables with --table."),
    Verdict.NO_DATABASE: ("is not in a SQLite database", "Leave out --table."),
}


@app.command(
    epilog=examples(
        "hansard allow add ~/.claude/transcripts",
        "hansard allow add ~/.local/share/opencode/opencode.db --table message_v2",
    )
)
def add(paths: Paths, table: Tables = None, dry_run: flags.DryRun = False) -> None:
    """Add paths or tables to this machine's allowlist, for backup and for restore.

    Known credentials and settings are refused, and stay out even inside a folder that is added.
    """
    context = Context.load()
    names = [name.strip() for name in table or ()]
    if not all(name and name.isprintable() for name in names):
        raise UsageError("--table needs the name of a table", "Nothing was changed.")
    tables: list[str | None] = [*names] or [None]
    requests = [request_addition(context, path, name) for path in paths for name in tables]
    for request in requests:
        if request.verdict in _REFUSALS:
            what, hint = _REFUSALS[request.verdict]
            subject = _named(request.location, request.table)
            raise HansardError(f"{subject} {what}", f"Nothing was changed. {hint.format(detail=request.detail)}")
    new = [request.addition for request in requests if request.verdict is Verdict.NEW and request.addition]
    if new and not dry_run:
        save_additions(context.additions_file, [*load_additions(context.additions_file), *new])
        note_added(context, [(request.location, request.table) for request in requests])
    for request in requests:
        _show(context, request, dry_run=dry_run)
    if new and not dry_run:
        print("From now on `hansard backup` stores it, and `hansard restore` brings it back.")


@app.command("list", epilog=examples("hansard allow list"))
def list_additions(as_json: flags.Json = False) -> None:
    """List what was added here, and the unknown things that the last backup took for history."""
    context = Context.load()
    added = [(one, location_here(context, one)) for one in load_additions(context.additions_file)]
    unknown = [thing for thing in unknown_things(load_notes(context)) if thing.kind is not FindingKind.VANISHED_TABLES]
    if as_json:
        print_json(
            {
                "added": [{"source": one.source, "path": path, "table": one.table} for one, path in added],
                "unknown": [{"source": one.source, "path": one.location, "tables": one.tables} for one in unknown],
            }
        )
        return
    print_table(
        (one.source, _named(path or one.pattern, one.table), "" if path else "no such agent or folder")
        for one, path in added
    )
    print(plain(f"These are in {tilde(context.additions_file)}." if added else "Nothing has been added."))
    if unknown:
        print("\nUnknown at the last backup, and not stored:")
        print_table((one.source, tilde(one.location), ", ".join(one.tables)) for one in unknown)


@app.command(epilog=examples("hansard allow remove ~/.claude/transcripts"))
def remove(paths: Paths, table: Tables = None, dry_run: flags.DryRun = False) -> None:
    """Take additions back. What the store has of them stays, until `hansard forget` removes it."""
    context = Context.load()
    going: dict[Addition, str] = {}
    for path in paths:
        at_path = additions_at(context, path)
        for name in table or [""]:
            found = [one for one in at_path if not name or (one.table or "").lower() == name.strip().lower()]
            if not found:
                hint = "Nothing was changed. `hansard allow list` shows the additions."
                raise HansardError(f"{_named(path, name)} has not been added", hint)
            going |= dict.fromkeys(found, path)
    if not dry_run:
        save_additions(
            context.additions_file, (one for one in load_additions(context.additions_file) if one not in going)
        )
    for one, path in going.items():
        print(plain(f"{'Would take' if dry_run else 'Took'} {_named(path, one.table)} off the allowlist."))
    if not dry_run:
        print("What the store has of it stays, until `hansard forget` removes it.")


def _show(context: Context, request: AdditionRequest, *, dry_run: bool) -> None:
    assert request.addition
    subject, source = _named(request.location, request.addition.table), request.addition.source
    if request.verdict is not Verdict.NEW:
        print(plain(f"Nothing to change: {subject} is on the allowlist already."))
        return
    print(plain(f"{'Would add' if dry_run else 'Added'} {subject} to the allowlist of {source}."))
    if not request.exists:
        note(f"There is no {subject} here yet.")
    if request.is_shared:
        warn("none of its columns names a conversation, so excluding or forgetting a project does not reach its rows")
    if source not in enabled_sources(context):
        warn(f"{source} is off. To back it up: hansard config sources enable {quoted(source)}")


def _named(path: str, table: str | None) -> str:
    return f"table {table} of {tilde(path)}" if table else tilde(path)
