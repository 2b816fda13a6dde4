"""`hansard resume`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.fork_ids import is_fork
from backup.store import Store
from backup.system import find_program
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, examples
from hansard.cli.reading import answered
from hansard.cli.restore_report import warn_of_restore
from hansard.handoff import BRIEFING_BUDGET, NATIVE_BUDGET, SMALLEST_BUDGET
from hansard.resuming import can_resume, resume_arguments, resume_command
from hansard.terminal import note, print_json
from hansard.wording.restore import advice_text, not_restorable, reason_text
from hansard.wording.text import plain, quoted, tilde
from memory.archive import FilterOptions, is_last, one_conversation
from memory.index.conversations import parent_of
from memory.index.records import IndexedConversation
from restore.apply import apply_restore
from restore.plan.planner import folder_to_resume_in, plan_conversation, root_variable, was_rewound
from restore.plan.report import report_of
from restore.records import Action, RestoreReport

app = command_app()
_MOST_ANCESTORS = 20
_BUDGET_HELP = f"With --in: the most to carry. By default {NATIVE_BUDGET}, or {BRIEFING_BUDGET} in a briefing."
_ID_HELP = "The conversation's id, its start, or `last` for this project's newest. Without it, choose from a list."
EXAMPLES = examples(
    "hansard resume",
    "hansard resume 5194d168",
    "hansard resume 5194 --print",
    "hansard resume last --in codex",
    "hansard resume 5194 --in pi --from 40 --no-start --json",
)


@app.command(epilog=EXAMPLES)
def resume(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help=_ID_HELP, show_default=False)] = None,
    agent: Annotated[str | None, typer.Option("--in", metavar="AGENT", help="Continue it in this agent.")] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Only show the command.")] = False,
    no_start: Annotated[bool, typer.Option("--no-start", help="Write or restore it, and show the command.")] = False,
    first: Annotated[
        int | None, typer.Option("--from", metavar="N", min=1, help="With --in: begin at this message.")
    ] = None,
    last: Annotated[
        int | None, typer.Option("--until", metavar="N", min=1, help="With --in: end with this message.")
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", min=SMALLEST_BUDGET, help=_BUDGET_HELP)] = None,
    as_text: Annotated[bool, typer.Option("--as-text", help="With --in: carry tool calls as text.")] = False,
    keep_secrets: Annotated[bool, typer.Option("--keep-secrets", help="With --in: do not strip credentials.")] = False,
    folder: Annotated[Path | None, typer.Option(metavar="PATH", help="With --in: continue in this folder.")] = None,
    source: flags.Source = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Reopen a conversation in its own agent and folder, or with --in continue it in another agent.

    One that its agent has deleted is restored first. --in takes a snapshot, writes a new conversation for that agent,
    and leaves the original as it is. With --print, --dry-run, or --json without --no-start, nothing is changed.
    """
    context, only_print = Context.load(store), only_print or dry_run or (as_json and not no_start)
    if agent is None:
        shaping = {"--from": first, "--until": last, "--budget": budget, "--folder": folder}
        for flag, value in (shaping | {"--as-text": as_text, "--keep-secrets": keep_secrets}).items():
            if value:
                raise UsageError(f"{flag} needs --in", "Name the agent to continue in, as in `--in codex`.")
        # Which conversation is the newest may have changed since the last backup.
        id, source = _chosen(context, id, source, backs_up=not only_print and (id is None or is_last(id)))
        _reopen(context, id, source, only_print=only_print, no_start=no_start, as_json=as_json)
        return
    from hansard.cli.resume_in import planned_handoff, report_handoff
    from hansard.handoff.plan import HandoffOptions
    from hansard.handoff.targets import handoff_target
    from restore.new_conversation import add_conversation

    target, starts = handoff_target(agent), not (only_print or no_start)
    id, source = _chosen(context, id, source, backs_up=not only_print)
    options = HandoffOptions((first or 1) - 1, last, budget, as_text, keep_secrets)
    plan = planned_handoff(context, id, source, target, folder, options)
    needs_program = starts or (plan.new.agent_import and not only_print)
    program = _program(target.program, plan.folder) if needs_program else ""
    if not only_print:
        add_conversation(context, plan.new)
    report_handoff(plan, is_written=not only_print, as_json=as_json, with_command=not starts)
    if starts:
        _start([program, *plan.arguments[1:]], plan.folder, plan.piped_prompt)


def _chosen(
    context: Context, id: str | None, sources: list[str] | None, *, backs_up: bool
) -> tuple[str, list[str] | None]:
    """The id and the sources to look for it in. Without an id, the user picks a conversation."""
    if id is None and not can_ask():
        raise UsageError("there is no terminal to choose a conversation on", "Give its id, or `last`.")
    if backs_up:
        from hansard.cli.resume_in import take_snapshot

        take_snapshot(context)
    if id is not None:
        return id, sources
    from hansard.cli.picker import pick_conversation

    one = pick_conversation(context, sources)
    return one.id, [one.source]


def _reopen(
    context: Context, id: str, source: list[str] | None, *, only_print: bool, no_start: bool, as_json: bool
) -> None:
    one = answered(
        context, lambda db: _resumable(db, one_conversation(db, id, FilterOptions(source).parse(context, db)))
    )
    if (arguments := resume_arguments(one.source, one.id)) is None:
        what = f"the id `{one.id}`" if can_resume(one.source) else f"a conversation of {one.source}"
        raise HansardError(f"no command is known that reopens {what}", "`--in AGENT` continues it in another agent.")
    with Store.open(context.store_path) as opened:
        plan = plan_conversation(context, opened, one.source, one.id, inside=os.curdir)
        report = report_of(plan)
        if is_fork(one.id) and report.unmatched and not report.problems:
            message = f"{one.id} is one side of {one.parent}, and no agent has it as a conversation of its own"
            hint = "`hansard sync` gives it to an agent that can hold forks, and `--in AGENT` continues it in any."
            raise HansardError(message, hint)
        if not plan.files and not plan.databases:
            raise not_restorable(report, f"conversation {one.id} of {one.source}")
        project = folder_to_resume_in(plan, one.id, one.project)
        missing = _is_missing(report) and not was_rewound(plan)
        variables = root_variable(plan, one.id)
        command = resume_command(one.source, one.id, project, variables) or ""
        program = None if only_print or no_start else _program(arguments[0], project)
        if missing and not only_print:
            _check_restored(apply_restore(plan), one)
            missing = False
    if program:
        os.environ.update(variables)
        _start([program, *arguments[1:]], project)
    elif as_json:
        print_json({"source": one.source, "id": one.id, "project": project, "command": command, "gone": missing})
    else:
        print(plain(command))
        if missing:
            note(f"{one.source} does not have all of it here. Without --print, it is restored first.")


def _resumable(db: Connection, conversation: IndexedConversation) -> IndexedConversation:
    """A subagent's work is reopened through the conversation that started it."""
    for _ in range(_MOST_ANCESTORS):
        if conversation.relation != "subagent" or (parent := parent_of(db, conversation)) is None:
            break
        conversation = parent
    return conversation


def _is_missing(report: RestoreReport) -> bool:
    return any(step.action.changes or step.action in (Action.WAIT, Action.FAIL) for step in report.steps)


def _program(name: str, project: str | None) -> str:
    if project and not os.path.isdir(project):
        hint = f"Nothing was changed. Clone it there, or run `hansard restore --map {quoted(project)}=NEW_FOLDER`."
        raise HansardError(f"the conversation's folder {tilde(project)} is not here", hint)
    if (program := find_program(name)) is None:
        raise HansardError(f"`{name}` is not on PATH", "Nothing was changed. Install it, or use --print.")
    return program


def _check_restored(report: RestoreReport, conversation: IndexedConversation) -> None:
    warn_of_restore(report)
    for step in report.steps:
        if step.action in (Action.WAIT, Action.FAIL):
            message = f"could not restore {tilde(step.path)}: {reason_text(step.reason)}"
            raise HansardError(message, "Put that right and try again.")
    for advice in report.advice:
        agent = f"{advice.source}: " if advice.source else ""
        note(f"{agent}{advice_text(advice)} {advice.line}".strip())
    note(f"Restored {conversation.id}. `hansard restore --undo` takes that back.")


def _start(command: list[str], project: str | None, piped: str | None = None) -> None:
    sys.stderr.flush()
    if project:
        os.chdir(project)
        os.environ["PWD"] = project  # some agents believe this rather than the system
    if os.name == "posix" and piped is None:
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the agent's, and would make `run` kill it
    raise SystemExit(subprocess.run(command, input=None if piped is None else os.fsencode(piped)).returncode)
