"""`hansard push`."""

from collections.abc import Sequence
from typing import Annotated

import typer
from msgspec.structs import asdict

from backup.context import Context
from backup.errors import HansardError, Remedy
from backup.remotes.keys import key_needs_export
from backup.remotes.push import Pushed, push_all
from backup.remotes.pusher import IN_STORE
from backup.remotes.settings import named_remotes
from backup.repair.report import RepairReport
from hansard.cli import flags
from hansard.cli.backup_report import warn_of_repair
from hansard.cli.before_push import warn_before_push
from hansard.cli.common import command_app, examples
from hansard.cli.remote import EXPORT_ADVICE
from hansard.terminal import PARTIAL, note, print_json, progress_bar, show_error, warn, warn_of
from hansard.wording.remedies import hint_of
from hansard.wording.repair import new_id_note
from hansard.wording.text import counted, plain, size

app = command_app()

NO_REMOTE = HansardError("there is no remote", remedy=Remedy.ADD_REMOTE)

NamesArgument = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, every remote.")]


@app.command(epilog=examples("hansard push", "hansard push nas"))
def push_command(
    names: NamesArgument = None, dry_run: flags.DryRun = False, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """Send the remotes the snapshots that they lack. An interrupted push resumes.

    Exits with 1 if every remote failed, and with 3 if some did.
    """
    context = Context.load(store)
    warn_before_push(context, named_remotes(context, names or ()))
    repairs: list[RepairReport] = []
    with progress_bar("Pushing") as progress:
        results = push_all(
            context, names or (), dry_run=dry_run, progress=lambda sent: progress(sent, 0), on_repair=repairs.append
        )
    for report in repairs:
        warn_of_repair(report)
    if not results:
        raise NO_REMOTE
    if as_json:
        warn_of_pushes(results)
        print_json({"remotes": [push_json(result) for result in results], "dry_run": dry_run})
    else:
        show_pushes(results, dry_run=dry_run)
    if key_needs_export(context):
        note(EXPORT_ADVICE)
    if all(result.error for result in results):
        raise SystemExit(1)
    if any(result.error or result.problems for result in results):
        raise SystemExit(PARTIAL)


def push_json(result: Pushed) -> dict[str, object]:
    error = result.error
    return asdict(result) | {"error": error.message if error else None, "hint": hint_of(error) if error else ""}


def show_pushes(results: Sequence[Pushed], *, dry_run: bool = False) -> None:
    for result in (result for result in results if not result.error):
        amount = counted(result.snapshots, "snapshot")
        sent = f"would send {amount}" if dry_run else f"sent {amount}, {size(result.sent_bytes)}"
        print(plain(f"{result.remote}: {sent if result.snapshots else 'up to date'}"))
    warn_of_pushes(results)


def warn_of_pushes(results: Sequence[Pushed]) -> None:
    for result in results:
        if result.error:
            show_error(f"{result.remote}: {result.error.message}", hint_of(result.error))
        here = [problem for problem in result.problems if problem.source == IN_STORE]
        warn_of(here, f"{result.remote}: another machine's snapshots were not sent, as this store is damaged at")
        if there := [problem for problem in result.problems if problem not in here]:
            warn_of(there, f"{result.remote}: this machine cannot repair the damage at")
            note("`hansard status` names the way out.")
        if result.new_id:
            note(new_id_note(result.new_id))
        if result.unagreed:
            warn(f"{result.remote}: another machine forgot things that this store may hold. Run `hansard pull`")
