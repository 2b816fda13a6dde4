"""`hansard import`."""

import os
from typing import Annotated

import typer

from backup.capture import BackupOptions, back_up
from backup.cloud import ACCOUNT_EXPORTS, CLOUD_SOURCES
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
from hansard.wording.text import counted, plain
from memory.archive import time_limit

app = command_app()
EXAMPLES = examples(
    "hansard import --source minimax-code --since 30d",
    "hansard import chatgpt ~/Downloads/export.zip",
    "hansard import claude-ai conversations-000.zip memories-000.zip",
    f"hansard import {CLOUD} --session ID",
)
_MAX_NAMED = 5


@app.command(epilog=EXAMPLES)
def import_(
    cloud: Annotated[
        str | None,
        typer.Argument(
            metavar="[SERVICE]",
            help=f"{' or '.join(ACCOUNT_EXPORTS)} for an account's export, or {CLOUD} to fetch sessions.",
        ),
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="The export: its zips, its folder, or conversations.json."),
    ] = None,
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

    With a service, it takes in only that one's conversations. MiniMax's cloud needs MINIMAX_CODE_ACCESS_TOKEN. Exits
    with 3 if something could not be read.
    """
    context = Context.load(store)
    service = cloud and cloud.strip().lower().replace(".", "-")
    if export := next((name for name in (service, *(source or ())) if name in ACCOUNT_EXPORTS), None):
        if not paths or source or session or since != "all":
            message = "an export's import takes its path, and none of --source, --session and --since"
            raise UsageError(message, f"Run `hansard import {export} PATH`.")
        _import_export(context, export, paths, explain=explain_skips, as_json=as_json)
    elif cloud is None and not session and CLOUD not in (source or ()):
        _import_local(
            context, BackupOptions(tuple(source or ()), since=time_limit(since), explain=explain_skips), as_json
        )
    elif cloud is not None and service != CLOUD:
        raise UsageError(
            f"`{cloud}` is not a cloud source",
            f"For an agent here, use --source. Else name one of {', '.join(CLOUD_SOURCES)}, and then an export's path.",
        )
    elif cloud is None or not session or paths or source or since != "all":
        raise UsageError(
            "a cloud import takes --session, and no path, --source or --since",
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


def _import_export(context: Context, source: str, paths: list[str], *, explain: bool, as_json: bool) -> None:
    from backup.cloud.exports.run import import_export
    from backup.cloud.exports.storing import Outcome

    with progress_bar("Importing") as progress:
        report = import_export(context, source, [os.path.expanduser(path) for path in paths], progress)
    warn_of(report.problems, "could not import all of")
    outcome = replayed(context, sources=(source,))
    counts = {"conversations": report.conversations, "attachments": report.attachments, "memories": report.memories}
    if as_json:
        facts = {name: {one.value: counter[one] for one in Outcome} for name, counter in counts.items()}
        print_json(facts | {"left_out": report.left_out, "problems": report.problems, "replay": outcome_json(outcome)})
    else:
        shown = [one for one in Outcome if any(counter[one] for counter in counts.values())]
        rows = ((name, *(f"{counter[one]:,} {one}" for one in shown)) for name, counter in counts.items() if counter)
        print_table(rows, right=tuple(range(1, len(shown) + 1)))
        if names := sorted(report.left_out, key=lambda name: not name.endswith(".json")):
            more = 0 if explain else max(len(names) - _MAX_NAMED, 0)
            rest = f" and {more:,} more, which --explain-skips names" if more else ""
            print(plain(f"Left out: {', '.join(names[: len(names) - more])}{rest}."))
        show_outcome(outcome, explain=explain)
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
