"""`hansard import`."""

from typing import Annotated

import typer

from backup.capture import BackupOptions, back_up
from backup.cloud import MINIMAX_CODE_CLOUD as CLOUD
from backup.context import Context
from backup.errors import UsageError
from backup.sources import all_sources, source_ids
from hansard.cli import flags
from hansard.cli.backup_report import backup_json, show_backup, warn_of_backup
from hansard.cli.common import command_app, examples
from hansard.cli.replay import ExplainOption
from hansard.cli.replay_report import outcome_json, replayed, show_outcome
from hansard.terminal import PARTIAL, print_json, print_table, progress_bar, warn_of
from hansard.wording.text import counted
from memory.archive import time_limit

app = command_app()
EXAMPLES = examples("hansard import --source minimax-code --since 30d", f"hansard import {CLOUD} --session ID")


@app.command(epilog=EXAMPLES)
def import_(
    cloud: Annotated[str | None, typer.Argument(metavar=CLOUD, help="Fetch sessions from MiniMax's servers.")] = None,
    source: flags.Source = None,
    since: Annotated[
        str, typer.Option("--since", metavar="WHEN", help="Only conversations active since: all, 30d or a date.")
    ] = "all",
    session: Annotated[
        list[str] | None, typer.Option("--session", metavar="ID", help="A cloud session to fetch. Repeatable.")
    ] = None,
    explain_skips: ExplainOption = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Back up, then bring the index up to date. Repeating it adds nothing twice.

    A cloud import needs MINIMAX_CODE_ACCESS_TOKEN. Exits with 3 if something could not be read.
    """
    context = Context.load(store)
    if cloud is None and not session and CLOUD not in (source or ()):
        _import_local(
            context, BackupOptions(tuple(source or ()), since=time_limit(since), explain=explain_skips), as_json
        )
    elif cloud is not None and cloud.lower() != CLOUD:
        raise UsageError(
            f"`{cloud}` is not a cloud source", f"For an agent here, use --source. The cloud one is {CLOUD}."
        )
    elif cloud is None or not session or source or since != "all":
        raise UsageError(
            "a cloud import takes --session, and neither --source nor --since",
            f"Run `hansard import {CLOUD} --session ID`.",
        )
    else:
        _import_cloud(context, session, explain=explain_skips, as_json=as_json)


def _import_local(context: Context, options: BackupOptions, as_json: bool) -> None:
    with progress_bar("Backing up") as progress:
        report = back_up(context, options, progress)
    warn_of_backup(report)
    if not as_json:
        show_backup(context, options, report)
    outcome = replayed(context, sources=tuple(source_ids(options.sources, all_sources(context))))
    if as_json:
        print_json({"backup": backup_json(context, options, report), "replay": outcome_json(outcome)})
    else:
        show_outcome(outcome, explain=options.explain)
    if report.problems or outcome.report.problems:
        raise SystemExit(PARTIAL)


def _import_cloud(context: Context, sessions: list[str], *, explain: bool, as_json: bool) -> None:
    from backup.cloud.minimax_code import import_sessions
    from backup.cloud.minimax_code_client import is_session_id

    sessions = [typed.strip() for typed in sessions]
    if not all(map(is_session_id, sessions)):
        raise UsageError("--session needs the id of a cloud session", "Copy it from the session in MiniMax Code.")
    report = import_sessions(context, sessions)
    warn_of(report.problems, "could not import")
    outcome = replayed(context, sources=(CLOUD,))
    if as_json:
        print_json({"sessions": report.sessions, "problems": report.problems, "replay": outcome_json(outcome)})
    else:
        print_table(((one.id, counted(one.messages, "message"), one.state) for one in report.sessions), right=(1,))
        show_outcome(outcome, explain=explain)
    if report.problems or outcome.report.problems:
        raise SystemExit(PARTIAL)
