"""`hansard watch`."""

import os
import signal
import sys
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import UsageError
from backup.schedule import job as jobs
from backup.schedule.watcher import runs
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.detach import spawn_routine
from hansard.terminal import note, warn
from hansard.wording.text import counted

app = command_app()


@app.command(epilog=examples("hansard watch", "hansard watch --debounce 60"))
def watch(
    debounce: Annotated[
        float, typer.Option("--debounce", metavar="SECONDS", help="Wait for this long a pause in the changes.")
    ] = 10,
    store: flags.Store = None,
) -> None:
    """Back up, index and push whenever files change, until stopped. For containers and servers.

    It pushes at most every five minutes, and runs once an hour in any case. SIGTERM ends it after a last run.
    """
    if not 0.1 <= debounce <= jobs.WATCH_EVERY:
        raise UsageError(f"--debounce must be from 0.1 to {jobs.WATCH_EVERY} seconds")
    context, stopping = Context.load(store), []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    try:
        for number, due in enumerate(runs(lambda: Context.load(context.store_path), debounce, lambda: bool(stopping))):
            if number == 0:
                note(f"Watching {counted(due.folders, 'folder')}. Ctrl-C stops it.")
                if due.left_out:
                    warn(f"{due.left_out:,} older folders are not watched. Their changes are saved by the next run.")
            jobs.note_watching(context, watching=True)
            _run(context, push=due.push)
    except KeyboardInterrupt:  # the user knows, so it is no failure for `status` to report
        jobs.note_watching(context, watching=False)
        raise


def _run(context: Context, *, push: bool) -> None:
    """In another process, which has no terminal to ask on, and gives its memory back."""
    with spawn_routine(context.store_path, push=push) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            if sys.platform == "win32":
                process.terminate()
            elif process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            raise
