"""The steps of `hansard resume --in`, and what it tells the user."""

import os
from dataclasses import asdict
from pathlib import Path
from sqlite3 import Connection

import typer

from backup.capture import BackupOptions, back_up
from backup.context import Context
from backup.errors import HansardError, UsageError, message_of
from backup.store import Store
from backup.system import real_path
from hansard.cli.common import can_ask
from hansard.cli.reading import answered
from hansard.handoff.plan import HandoffOptions, HandoffPlan, plan_handoff
from hansard.handoff.targets import HandoffTarget
from hansard.resuming import command_line
from hansard.terminal import note, print_json, progress_bar, warn, warn_of
from hansard.wording.text import counted, plain, tilde
from memory.archive import FilterOptions, one_conversation
from memory.index.records import IndexedConversation
from restore.plan.planner import conversation_folder

_MOST_LISTED = 10
_PATIENCE = 120.0  # seconds, for a scheduled backup that is running


def take_snapshot(context: Context) -> None:
    """A backup that fails must not keep the user from what the store already has."""
    try:
        with progress_bar("Backing up") as progress:
            warn_of(back_up(context, BackupOptions(wait=_PATIENCE), progress).problems)
    except (HansardError, OSError) as error:
        if not Store.exists(context.store_path):
            raise
        warn(f"could not take a snapshot, so the latest turns may be missing: {message_of(error)}")


def planned_handoff(
    context: Context,
    id: str,
    sources: list[str] | None,
    target: HandoffTarget,
    folder: Path | None,
    options: HandoffOptions,
) -> HandoffPlan:
    if options.end is not None and options.end <= options.start:
        raise UsageError("--until is before --from", "Swap them.")
    if folder and not os.path.isdir(folder := folder.expanduser()):
        raise UsageError(f"{tilde(folder)} is not a folder", "Name one that is here with --folder.")

    def plan(db: Connection) -> HandoffPlan:
        one = one_conversation(db, id, FilterOptions(sources).parse(context, db))
        if options.start and options.start >= one.messages:
            raise UsageError(f"{one.id} has only {counted(one.messages, 'message')}", "Give a lower --from.")
        place = str(folder or _project_here(context, one) or os.getcwd())
        if not os.path.isdir(place):
            hint = "Nothing was changed. Clone it there, or name another with --folder."
            raise HansardError(f"the conversation's folder {tilde(place)} is not here", hint)
        # An agent files its conversations under the real path of the folder that it starts in.
        return plan_handoff(context, db, one, target, real_path(os.path.abspath(place)), options)

    return answered(context, plan)


def _project_here(context: Context, one: IndexedConversation) -> str | None:
    with Store.open(context.store_path) as store:
        return conversation_folder(context, store, one.source, one.id, one.project)


def report_handoff(plan: HandoffPlan, *, is_written: bool, as_json: bool, with_command: bool) -> None:
    command = command_line(plan.arguments, plan.folder)
    if plan.piped_prompt:
        command = f"{command_line(['echo', plan.piped_prompt], plan.folder)} | {command_line(plan.arguments, None)}"
    if not is_written and plan.new.id:
        command = command.replace(plan.new.id, "NEW_ID")
    _show_handoff(plan, is_written=is_written)
    if plan.prompt_to_paste and is_written:
        note(f"{plan.target.name} cannot be opened with a prompt, so paste this one into it:")
        note(f"  {plan.prompt_to_paste}")
        if not with_command and can_ask():
            # The agent's screen will cover it.
            typer.prompt("Copy it, then press Enter to start", default="", show_default=False, err=True)
    if as_json:
        print_json(_handoff_json(plan, command, is_written=is_written))
    elif with_command:
        print(plain(command))


def _handoff_json(plan: HandoffPlan, command: str, *, is_written: bool) -> dict[str, object]:
    return {
        "id": plan.new.id if is_written else None,
        "source": plan.target.id,
        "project": plan.folder,
        "command": command,
        "parent": plan.original.id,
        "briefing": plan.briefing_file if is_written else None,
        "paste": plan.prompt_to_paste if is_written else None,
        "left_out": asdict(plan.left_out),
        "not_loaded": [file.path for file in plan.unloaded],
    }


def _show_handoff(plan: HandoffPlan, *, is_written: bool) -> None:
    what = f"{counted(plan.turns, 'turn')} of {plan.original.id} to {plan.target.name}"
    if not is_written:
        note(f"Would hand {what}, in {tilde(plan.folder)}.")
    elif plan.briefing_file:
        note(f"Handed {what}, in the briefing {tilde(plan.briefing_file)}.")
    else:
        note(f"Handed {what}, as {plan.new.id}.")
    _show_left_out(plan)
    if plan.unloaded:
        note(f"{plan.target.name} will not load these by itself:")
        for file in plan.unloaded[:_MOST_LISTED]:
            note(f"  {tilde(file.path)}" + ("" if file.is_here else " (only in the store: see `hansard memory list`)"))
        if len(plan.unloaded) > _MOST_LISTED:
            note(f"  and {len(plan.unloaded) - _MOST_LISTED:,} more, which --json lists")
    if is_written:
        note("Until it is used, `hansard restore --undo` removes it.")
    else:
        note("Nothing was changed, so the command names what is yet to be written. --no-start writes it.")


def _show_left_out(plan: HandoffPlan) -> None:
    counts = plan.left_out
    dropped = (
        (counts.reasoning, f"the reasoning of {counted(counts.reasoning, 'reply', 'replies')}"),
        (counts.removed, counted(counts.removed, "rewound or compacted message")),
        (counts.subagents, f"the steps of {counted(counts.subagents, 'subagent')}"),
        (counts.notes, counted(counts.notes, "error or notice", "errors or notices")),
        (counts.images, counted(counts.images, "image")),
        (counts.credentials, f"{counted(counts.credentials, 'credential')} (--keep-secrets keeps them)"),
    )
    if named := [words for count, words in dropped if count]:
        note(f"Left out: {', '.join(named)}.")
    fitted = (
        (counts.shortened, f"shortened {counted(counts.shortened, 'long output or text', 'long outputs or texts')}"),
        (counts.briefed, f"replaced the oldest {counted(counts.briefed, 'message')} with a briefing"),
    )
    if named := [words for count, words in fitted if count]:
        note(f"To fit the --budget, {' and '.join(named)}.")
