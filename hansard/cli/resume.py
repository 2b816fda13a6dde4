"""`hansard resume`."""

import os
import shutil
import signal
import subprocess
import sys
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError
from backup.store import Store
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.reading import answered
from hansard.cli.restore_report import warn_of_restore
from hansard.resuming import can_resume, resume_arguments, resume_command
from hansard.terminal import note, print_json
from hansard.wording.restore import advice_text, not_restorable, reason_text
from hansard.wording.text import plain, quoted, tilde
from memory.archive import FilterOptions, one_conversation
from memory.index.conversations import parent_of
from memory.index.records import IndexedConversation
from restore.apply import apply_restore
from restore.plan.planner import has_scratch_project, plan_conversation, root_variable, was_rewound
from restore.plan.report import report_of
from restore.records import Action, RestoreReport

app = command_app()
_MOST_ANCESTORS = 20


@app.command(epilog=examples("hansard resume 5194d168", "hansard resume 5194 --print"))
def resume(
    id: Annotated[str, typer.Argument(metavar="ID", help="The conversation's id, or its start.")],
    only_print: Annotated[bool, typer.Option("--print", help="Only show the command.")] = False,
    source: flags.Source = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Reopen a conversation in its own agent and folder. One that the agent has deleted is restored first.

    With --print, --dry-run or --json, nothing is restored or started.
    """
    context, only_print = Context.load(store), only_print or dry_run or as_json
    one = answered(
        context, lambda db: _resumable(db, one_conversation(db, id, FilterOptions(source).parse(context, db)))
    )
    if (arguments := resume_arguments(one.source, one.id)) is None:
        what = f"the id `{one.id}`" if can_resume(one.source) else f"a conversation of {one.source}"
        raise HansardError(f"no command is known that reopens {what}", "`hansard show` prints the conversation.")
    with Store.open(context.store_path) as opened:
        plan = plan_conversation(context, opened, one.source, one.id)
        report = report_of(plan)
        if not plan.files and not plan.databases:
            raise not_restorable(report, f"conversation {one.id} of {one.source}")
        project = next((s.project for s in report.steps if s.project and s.item.conversation == one.id), one.project)
        if project and not os.path.isdir(project) and has_scratch_project(plan, one.id):
            project = None
        missing = _is_missing(report) and not was_rewound(plan)
        variables = root_variable(plan, one.id)
        command = resume_command(one.source, one.id, project, variables) or ""
        if as_json:
            print_json({"source": one.source, "id": one.id, "project": project, "command": command, "gone": missing})
        elif only_print:
            print(plain(command))
            if missing:
                note(f"{one.source} does not have all of it here. Without --print, it is restored first.")
        if only_print:
            return
        program = _program(arguments[0], project)
        if missing:
            _check_restored(apply_restore(plan), one)
    os.environ.update(variables)
    _start([program, *arguments[1:]], project)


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
    if (program := shutil.which(name)) is None:
        raise HansardError(f"`{name}` is not on PATH", "Nothing was changed. Install it, or use --print.")
    return os.path.abspath(program)


def _check_restored(report: RestoreReport, conversation: IndexedConversation) -> None:
    warn_of_restore(report)
    for step in report.steps:
        if step.action in (Action.WAIT, Action.FAIL):
            message = f"could not restore {tilde(step.path)}: {reason_text(step.reason)}"
            raise HansardError(message, "Put that right and try again.")
    for advice in report.advice:
        note(f"{advice_text(advice)} {advice.line}".strip())
    note(f"Restored {conversation.id}. `hansard restore --undo` takes that back.")


def _start(command: list[str], project: str | None) -> None:
    sys.stderr.flush()
    if project:
        os.chdir(project)
        os.environ["PWD"] = project  # some agents believe this rather than the system
    if os.name == "posix":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the agent's, and would make `call` kill it
    raise SystemExit(subprocess.call(command))
