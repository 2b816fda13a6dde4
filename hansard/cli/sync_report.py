"""Running a sync and wording its report. Free of typer, so that a plain `hansard sync` starts quickly."""

import sys
from collections import Counter, defaultdict

from backup.context import Context
from backup.errors import HansardError
from backup.remotes.settings import list_remotes
from hansard.cli import restore_report
from hansard.cli.backup_report import warn_of_backup
from hansard.cli.before_push import warn_before_push
from hansard.syncing import RemoteTransfer, Syncer, SyncReport
from hansard.terminal import PARTIAL, is_terminal, note, print_json, progress_bar, show_error, warn, warn_of
from hansard.wording.backup import backup_problems
from hansard.wording.remedies import hint_of
from hansard.wording.repair import new_id_note
from hansard.wording.restore import problems_in, reason_text, unmatched_options
from hansard.wording.sync import UNAGREED, losses_text, transfer_text, unsettled_text
from hansard.wording.text import counted, plain, tilde
from restore.records import Action, Cause, RestoreReport, Step, Topic
from restore.sync.ledger import note_failure
from restore.sync.records import SyncRequest

_MAX_LISTED = 20
_SETTLED_BY_USER = (Cause.CONFLICT, Cause.CUT_HERE)


def sync_and_report(
    context: Context | None = None,
    request: SyncRequest | None = None,
    *,
    yes: bool = False,
    dry_run: bool = False,
    as_json: bool = False,
) -> None:
    context = context or Context.load()
    request = request or SyncRequest.of(context)
    asks = not yes and not dry_run and is_terminal(sys.stdin) and is_terminal(sys.stderr)

    def ask(plan: RestoreReport) -> None:
        from hansard.cli.common import confirm

        show_plan(plan, to_stderr=as_json)
        if not confirm("Bring these here?", default=True):
            raise HansardError("stopped", "The snapshots were transferred, and no agent's files were changed.")

    warn_before_push(context, list_remotes(context))
    syncer = Syncer(context, request, review=ask if asks else lambda plan: None, progress=progress_bar)
    report = syncer.dry_run() if dry_run else syncer.run()
    show(report, dry_run=dry_run, as_json=as_json, with_plan=not asks)
    if not (dry_run or report.restored.problems or any(transfer.error for transfer in report.transfers)):
        note_failure(context, None)
    if all(transfer.error for transfer in report.transfers):
        raise SystemExit(1)
    if not report.is_complete:
        raise SystemExit(PARTIAL)


def show(report: SyncReport, *, dry_run: bool, as_json: bool, with_plan: bool) -> None:
    _warn(report)
    if as_json:
        print_json(sync_json(report, dry_run=dry_run))
        return
    for transfer in report.transfers:
        if not transfer.error:
            print(plain(f"{transfer.remote.name}: {transfer_text(transfer, dry_run=dry_run)}"))
    if with_plan and report.restored.changes:
        show_plan(report.restored, with_moves=report.is_whole or dry_run)
    if report.is_whole or dry_run:
        restore_report.show_waiting(report.waiting, "sync")
    elif report.waiting:
        print(f"Waiting for {counted(len(report.waiting), 'project')}, which `hansard sync --dry-run` lists.")
    for path in () if report.restored.steps else report.ledger.for_database:
        print(plain(f"Waiting for its agent to make {tilde(path)}. Start that once."))
    print(plain(_conclusion(report, dry_run=dry_run)))
    # An agent's retention is worth knowing once, and not after every sync.
    advice = tuple(one for one in report.restored.advice if report.is_whole or one.topic is not Topic.RETENTION)
    restore_report.show_advice(RestoreReport(advice=advice))


def show_plan(plan: RestoreReport, *, to_stderr: bool = False, with_moves: bool = True) -> None:
    changed = [step for step in plan.steps if step.action.changes]
    restore_report.show_steps(changed, to_stderr=to_stderr, with_moves=with_moves)


def sync_json(report: SyncReport, *, dry_run: bool) -> dict[str, object]:
    restored = restore_report.restore_json(report.restored, dry_run=dry_run)
    unread = [problem for backup in report.backups[:1] for problem in backup_problems(backup)]
    return {
        "dry_run": dry_run,
        "snapshots": [backup.snapshot.number for backup in report.backups if backup.snapshot],
        "remotes": list(map(_transfer_json, report.transfers)),
        "steps": restored["steps"],
        "conflicts": [
            {"source": one.source, "path": one.path, "cut": one.is_cut, "text": unsettled_text(one)}
            for one in report.ledger.unsettled
        ],
        "losses": [{"path": loss.path, "reason": reason_text(loss.reason)} for loss in report.losses],
        "waiting": list(map(restore_report.waiting_json, report.waiting)),
        "advice": restored["advice"],
        "problems": [*unread, *problems_in(report.restored)],
    }


def _transfer_json(transfer: RemoteTransfer) -> dict[str, object]:
    fields = {name: getattr(transfer, name) for name in ("sent", "sent_bytes", "fetched", "unagreed", "problems")}
    return {"remote": transfer.remote.name, **fields, "error": transfer.error and transfer.error.message}


def _warn(report: SyncReport) -> None:
    for backup in report.backups[:1]:
        warn_of_backup(backup)
    for transfer in report.transfers:
        name = transfer.remote.name
        if transfer.error:
            show_error(f"{name}: {transfer.error.message}", hint_of(transfer.error))
        if transfer.new_id:
            note(new_id_note(transfer.new_id))
        if transfer.unagreed:
            warn(f"{name}: {UNAGREED}")
        warn_of(transfer.problems, f"{name}: could not read")
    warn_of(problems_in(report.restored), "could not bring over")
    for source in report.unknown_sources:
        warn(f"another machine has news of {source}, an agent unknown here; upgrade Hansard, or copy its declaration")
    _warn_of_left(report.restored.steps)
    for line in losses_text(report.losses):
        warn(line)
    for one in report.ledger.unsettled[:_MAX_LISTED]:
        warn(unsettled_text(one))
    if (more := len(report.ledger.unsettled) - _MAX_LISTED) > 0:
        warn(f"{counted(more, 'more memory', 'more memories')} to settle, which `hansard memory resolve` lists")
    for option in unmatched_options(report.restored):
        warn(f"{option} matches nothing")


def _warn_of_left(steps: tuple[Step, ...]) -> None:
    """A conversation is named once, however many files it has, and so is a database, however many conversations."""
    left: defaultdict[Action, dict[str, str]] = defaultdict(dict)
    for step in steps:
        if step.action in (Action.KEEP, Action.WAIT) and step.reason and step.reason.cause not in _SETTLED_BY_USER:
            line = f"{tilde(step.path)}: {reason_text(step.reason)}"
            left[step.action].setdefault(step.item.conversation or step.path, line)
    for action, by_thing in left.items():
        say, verb = (warn, "kept") if action == Action.KEEP else (note, "Left for the next sync:")
        lines = Counter(by_thing.values())
        for line, count in list(lines.items())[:_MAX_LISTED]:
            say(f"{verb} {line}" + (f" ({count:,} conversations)" if count > 1 else ""))
        if len(lines) > _MAX_LISTED:
            say(f"{verb} {len(lines) - _MAX_LISTED:,} more, which --json lists")


def _conclusion(report: SyncReport, *, dry_run: bool) -> str:
    if changed := [step for step in report.restored.steps if step.action.changes]:
        amounts = restore_report.totals(changed)
        if dry_run:
            return f"Would update {amounts} here. Nothing was changed."
        return f"Updated {amounts} here. `hansard sync --undo` takes it back."
    is_left = report.waiting or report.ledger.retry or report.ledger.for_database or report.losses
    is_level = report.is_complete and not is_left
    return "The agents here are up to date." if is_level else "Nothing was changed in the agents here."
