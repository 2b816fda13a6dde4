"""`hansard key`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from backup.context import Context
from backup.remotes.keys import export_sheet, mark_exported, recovery_sheet
from hansard.cli.common import command_app, examples
from hansard.terminal import note
from hansard.wording.text import tilde

app = command_app("Export the key to encrypted remotes.")


@app.callback()
def key() -> None:
    pass  # with one command and no callback, typer would make no group


@app.command(
    "export", epilog=examples("hansard key export", "hansard key export --output /media/stick/hansard-key.txt")
)
def export_command(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a file that only you can read.")
    ] = None,
) -> None:
    """Print the recovery sheet: the key, with the locations and the restore command as comments.

    It is an age identity file. Keep it away from this machine, since without it no encrypted remote can be read.
    """
    context = Context.load()
    if output is None:
        sys.stdout.write(recovery_sheet(context))
        sys.stdout.flush()
        mark_exported(context)
    else:
        note(f"Wrote {tilde(export_sheet(context, output))}. Keep a copy away from this machine.")
