"""`hansard restore`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.paths import is_absolute, is_windows
from backup.repair.damage import note_damage
from backup.store import Damage, NoStore, Store
from backup.system import real_path
from hansard.cli import flags, restore_report
from hansard.cli.common import can_ask, command_app, confirm, examples
from hansard.terminal import PARTIAL, note, progress_bar, warn
from hansard.wording.remedies import hint_of
from hansard.wording.restore import unmatched_options
from hansard.wording.text import quoted
from restore.apply import apply_restore
from restore.paths.mapping import Pair
from restore.plan.planner import RestorePlan, plan_restore
from restore.plan.report import report_of
from restore.plan.selection import AmbiguousId
from restore.records import Advice, Cause, Criterion, Failure, Reason, RestoreReport, RestoreRequest, Topic

if TYPE_CHECKING:
    from backup.remotes.reading import RemoteStore

app = command_app()


def _one(flag: str, metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar=metavar, help=help, show_default=False)
    return option


def _many(flag: str, metavar: str, help: str) -> typer.models.OptionInfo:
    return _one(flag, metavar, f"{help} Repeatable.")


@app.command(
    epilog=examples(
        "hansard restore --source claude-code --dry-run",
        "hansard restore --from /media/usb/hansard --search ~/src",
        "hansard restore --map ~/work/old-name=~/work/new-name",
    )
)
def restore(
    source: flags.Source = None,
    project: Annotated[list[str] | None, _many("--project", "PATH", "Only this project and those below it.")] = None,
    conversation: Annotated[
        list[str] | None, _many("--conversation", "ID", "Only this conversation, or `last`.")
    ] = None,
    at: Annotated[str | None, _one("--at", "WHEN", "As of this snapshot or time.")] = None,
    location: Annotated[str | None, _one("--from", "LOCATION", "Read a copied store, a git URL or a remote.")] = None,
    key: Annotated[Path | None, _one("--key", "FILE", "The key to an encrypted remote.")] = None,
    machine: flags.Machine = None,
    maps: Annotated[list[str] | None, _many("--map", "OLD=NEW", "What was below OLD is now below NEW.")] = None,
    search: Annotated[list[str] | None, _many("--search", "DIR", "Look here for repositories that moved.")] = None,
    target: Annotated[Path | None, _one("--target", "DIR", "Write exact copies here, and not in place.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what differs. --undo puts it back.")] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="Also memories and rows that an agent deleted.")] = False,
    skip_gone: Annotated[bool, typer.Option("--skip-gone", help="Only what the agents had at the snapshot.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last restore.")] = False,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Put conversations, memories and instructions back where their agents find them.

    It merges with what is there, and keeps whatever differs. Exits with 3 if something is left out: it is named.
    """
    request = RestoreRequest(
        sources=tuple(source or ()),
        projects=tuple(project or ()),
        conversations=tuple(conversation or ()),
        at=at,
        machine=machine,
        all_machines=location is not None,
        maps=tuple(map(parse_pair, maps or ())),
        search=tuple(map(_absolute, search or ())),
        target=target and Path(_absolute(str(target))),
        overwrite=overwrite,
        deleted=deleted,
        skip_gone=skip_gone,
    )
    _check(request, undo=undo, has_key=key is not None)
    context, asks = Context.load(store), not yes and not dry_run and can_ask()
    if undo:
        complete = undo_and_report(context, dry_run=dry_run, asks=asks, as_json=as_json)
    else:
        with _opened(context, location, key) as (opened, found):
            report = _restore(context, opened, request, dry_run=dry_run, asks=asks, as_json=as_json)
            _note_damage(context, location, report)
            if found and not dry_run and not target:
                _adopt(context, opened)
        if found:
            unread = (Failure(one.source, one.path, Reason.error(one.reason)) for one in found.problems)
            report = replace(report, problems=(*unread, *report.problems))
        if found and found.encrypted and key and location and not dry_run and not target:
            line = f"hansard remote add NAME {quoted(location)} --key {quoted(key)}"
            report = replace(report, advice=(*report.advice, Advice("", Topic.KEEP_PUSHING, line=line)))
        restore_report.show(report, request, dry_run=dry_run, as_json=as_json, with_table=not asks)
        complete = report.complete
    if not complete:
        raise SystemExit(PARTIAL)


def parse_pair(text: str) -> Pair:
    """`OLD=NEW` as a user types it. OLD may be another system's path, and NEW is one of this system."""
    splits = [(text[:at].strip(), text[at + 1 :].strip()) for at, character in enumerate(text) if character == "="]
    splits = [(old, new) for old, new in splits if old and new]
    if len(splits) > 1:  # a folder's name may hold `=`
        splits = [(old, new) for old, new in splits if is_absolute(new) or new.startswith("~")]
    if len(splits) != 1:
        raise UsageError(f"`--map {text}` is not OLD=NEW", "For example: --map /home/ada/work=~/src")
    old, new = splits[0]
    if is_windows(new) and os.name != "nt":
        raise UsageError(f"`--map {text}` leads to a Windows path", "The old path comes first, then the one here.")
    if re.fullmatch("[A-Za-z]:", old):
        old += "\\"
    elif re.match(r"[A-Za-z]:[^\\/]", old):
        raise UsageError(f"`{old}` has lost its backslashes", "Put the mapping in single quotes.")
    return old if is_absolute(old) else _absolute(old), real_path(_absolute(new))  # agents record real paths


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _check(request: RestoreRequest, *, undo: bool, has_key: bool) -> None:
    if undo and request != RestoreRequest():
        raise UsageError("--undo takes back the whole of the last restore", "Leave out the options that choose what.")
    if has_key and not request.all_machines:
        raise UsageError("--key goes with --from", "Name the encrypted remote with --from LOCATION.")
    if request.target and (request.maps or request.search):
        raise UsageError("--target writes exact copies, so nothing is mapped", "Leave out --map and --search.")
    if request.deleted and request.skip_gone:
        raise UsageError("--deleted asks for what --skip-gone leaves out", "Give one of them.")
    if request.target and request.target.exists() and not request.target.is_dir():
        raise UsageError(f"--target {request.target} is not a folder", "Name a folder, which need not exist.")
    for folder in request.search:
        if not os.path.isdir(folder):
            raise UsageError(f"--search {folder} is not a folder", "Name the folder that holds your clones.")


@contextmanager
def _opened(context: Context, location: str | None, key: Path | None) -> Iterator[tuple[Store, "RemoteStore | None"]]:
    if location is not None:
        from backup.remotes.reading import open_location

        with open_location(context, location, key) as found:
            yield found.store, found
    elif Store.exists(context.store_path):
        with Store.open(context.store_path) as store:
            yield store, None
    else:
        raise NoStore(
            f"there is no store at {context.store_path}", "Name the one to restore from with --from LOCATION."
        )


def _restore(
    context: Context, store: Store, request: RestoreRequest, *, dry_run: bool, asks: bool, as_json: bool
) -> RestoreReport:
    plan = _planned(context, store, request)
    if dry_run or asks or plan.findings.unmatched:
        report = report_of(plan)
        if report.unmatched and not report.steps and not report.problems:
            options = ", ".join(unmatched_options(report))
            raise HansardError(f"nothing in the store matches {options}", "`hansard ls` shows what it has.")
        if asks and report.changes:
            restore_report.show_plan(report, to_stderr=as_json)
            _agree("Restore?")
        if dry_run:
            return report
    with progress_bar("Restoring") as progress:
        return apply_restore(plan, progress)


def _planned(context: Context, store: Store, request: RestoreRequest) -> RestorePlan:
    """The index is asked only about ids that the store's labels do not settle, so that a restore seldom needs it."""
    if not (request.conversations and Store.exists(context.store_path)):
        return plan_restore(context, store, request)
    from hansard.cli.restore_ids import with_listed_ids
    from memory.archive import is_last

    if newest := list(filter(is_last, request.conversations)):
        request = with_listed_ids(context, request, newest)
    try:
        plan = plan_restore(context, store, request)
    except AmbiguousId:
        return plan_restore(context, store, with_listed_ids(context, request, request.conversations))
    unmatched = {name for criterion, name in plan.findings.unmatched if criterion is Criterion.CONVERSATION}
    if names := [name for name in request.conversations if name.strip().lower() in unmatched]:
        return plan_restore(context, store, with_listed_ids(context, request, names))
    return plan


def _note_damage(context: Context, location: str | None, report: RestoreReport) -> None:
    reasons = (problem.reason for problem in report.problems if problem.reason.cause is Cause.DAMAGED)
    met = [Damage(where, why) for why, where in (reason.facts for reason in reasons)]
    if location is None:
        note_damage(context, met)
    elif met:
        from backup.remotes.settings import find_remote
        from backup.remotes.state import in_every_branch, mark_damaged

        if remote := find_remote(context, location):
            for damage in met:
                mark_damaged(context, remote, in_every_branch(context, remote, damage.where, damage.reason))


def _adopt(context: Context, store: Store) -> None:
    from backup.remotes.reading import adopt

    try:
        if os.path.realpath(store.path) != os.path.realpath(context.store_path):
            adopt(context, store)
    except HansardError as error:
        warn(f"its snapshots were not added to this machine's store: {error.message}")
        note(hint_of(error))


def undo_and_report(context: Context, *, dry_run: bool, asks: bool, as_json: bool) -> bool:
    from hansard.handoff.unused import is_unused_handoff
    from restore.undo.run import undo_restore

    if asks:
        planned = undo_restore(context, dry_run=True, is_unused=is_unused_handoff)
        restore_report.show_undo_plan(planned, to_stderr=as_json)
        _agree("Undo?")
    changes = undo_restore(context, dry_run=dry_run, is_unused=is_unused_handoff)
    restore_report.show_undone(changes, dry_run=dry_run, as_json=as_json)
    return not any(change.reason for change in changes)


def _agree(question: str) -> None:
    if not confirm(question):
        raise HansardError("stopped", "Nothing was changed.")
