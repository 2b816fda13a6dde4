"""`hansard sync`."""

import os
from typing import Annotated

import typer
from msgspec.structs import replace

from backup.context import Context
from backup.errors import UsageError
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, examples, kinds_of
from hansard.cli.sync_report import sync_and_report
from hansard.terminal import PARTIAL
from restore.sync.records import SyncRequest

app = command_app()


@app.command(epilog=examples("hansard sync", "hansard sync --only memory --dry-run"))
def sync(
    source: flags.Source = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="KIND", help="Only memory, instructions or history. Repeatable."),
    ] = None,
    maps: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Another machine's OLD is NEW here. Repeatable."),
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option("--search", metavar="DIR", help="Look for clones here, besides the home. Repeatable."),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last sync or restore.")] = False,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Back up, exchange snapshots with your other machines, and bring the agents here up to date.

    Memories are merged and conversations extended. Exits with 3 if a conflict or a failure is left: it is named.
    """
    context, asks = Context.load(store), not yes and not dry_run and can_ask()
    if undo:
        from hansard.cli.restore import undo_and_report

        if source or only or maps or search:
            raise UsageError("--undo takes back the whole of the last sync", "Leave out the options that choose what.")
        raise SystemExit(0 if undo_and_report(context, dry_run=dry_run, asks=asks, as_json=as_json) else PARTIAL)
    request = _request(context, source or [], only, maps or [], search or [])
    sync_and_report(context, request, yes=yes, dry_run=dry_run, as_json=as_json)


def _request(
    context: Context, sources: list[str], only: list[str] | None, maps: list[str], search: list[str]
) -> SyncRequest:
    request = SyncRequest.of(context, tuple(sources), kinds_of(only))
    if not maps and not search:
        return request
    from hansard.cli.restore import parse_pair

    folders = tuple(os.path.abspath(os.path.expanduser(folder)) for folder in search)
    for folder in folders:
        if not os.path.isdir(folder):
            raise UsageError(f"--search {folder} is not a folder", "Name the folder that holds your clones.")
    return replace(request, maps=tuple(map(parse_pair, maps)), search=folders)
