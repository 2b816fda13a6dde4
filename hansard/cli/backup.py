"""`hansard backup`, which is also `hansard memory backup`."""

from typing import Annotated

import typer

from backup.capture import BackupOptions
from hansard.cli import flags
from hansard.cli.backup_report import back_up_and_report
from hansard.cli.common import command_app, examples, kinds_of

app = command_app()
EXAMPLES = examples("hansard backup", "hansard backup --source minimax-code --only memory --dry-run")


@app.command(epilog=EXAMPLES)
def backup(
    source: flags.Source = None,
    only: flags.Only = None,
    full: Annotated[bool, typer.Option("--full", help="Read every file and row, whatever their times say.")] = False,
    dry_run: flags.DryRun = False,
    explain_skips: Annotated[bool, typer.Option("--explain-skips", help="Say what is left out, and why.")] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Take a snapshot of every agent's conversations, memories and instructions.

    The first run makes the store. Exits with 3 if something could not be read: it is named, and the rest is saved.
    """
    options = BackupOptions(tuple(source or ()), kinds_of(only), full=full, dry_run=dry_run, explain=explain_skips)
    back_up_and_report(options, store, as_json=as_json)
