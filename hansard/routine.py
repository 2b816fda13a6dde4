"""One unattended run: back up, repack and check the store, push, check the remotes, tell of what is wrong, and index.

It syncs after the push if the user has chosen that. A step that fails is logged, and the rest go on.
"""

import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from backup.capture import BackupOptions, back_up
from backup.context import Context
from backup.errors import HansardError, message_of
from backup.schedule import alarm, environment, log
from backup.schedule.log import LogEvent
from backup.schedule.run_queue import queued_runs
from backup.status import last_run
from backup.status.findings import FindingKind
from backup.status.health import glance
from backup.store import Store
from backup.store.lock import StoreBusy
from hansard.wording.backup import backup_problems
from hansard.wording.findings import capitalised, sentence
from hansard.wording.repair import repair_lines
from hansard.wording.text import counted, size, tilde

PATIENCE = 600.0  # seconds, for another writer to finish
NETWORK_PAUSE = 30.0  # a run that catches up starts before the network is back
_MAX_PROBLEMS = 3
_ADVICE = "Run `hansard status`."
# A failing step raises the alarm by itself, once it keeps failing. What is overdue is this very run's to put right.
_TOLD_BY_STEPS = (
    FindingKind.BACKUP_FAILED,
    FindingKind.UNREADABLE,
    FindingKind.PUSH_FAILING,
    FindingKind.NOT_BACKED_UP,
    FindingKind.BACKUP_OVERDUE,
    FindingKind.SCHEDULE_OVERDUE,
    FindingKind.PUSH_OVERDUE,
)

Step = Callable[[Context], Iterator[LogEvent]]


def request(context: Context, *, push: bool, retry: bool = False) -> list[LogEvent]:
    """Run the routine. Without `push`, leave it to a process that is already at it, and return no events.

    Backing up, pushing and indexing have a lock each, so that neither a slow remote nor a new index holds up a backup.
    """
    events: list[LogEvent] = []
    first_pushes: list[str] = []  # the plain remotes that had had none
    try:
        for roots in queued_runs(context, "backup", environment.roots_of(context), PATIENCE if push else 0):
            # A hook's agent may have been started with other roots than this process has.
            theirs = replace(context, environ=environment.overlaid(context.environ, roots))
            events += _perform(theirs, "backup", _back_up)
            if Store.exists(context.store_path):
                events += _perform(context, "maintenance", _maintain)
                events += _perform(theirs, "check", _check_store) if push else []
        if push and context.config.remotes and Store.exists(context.store_path):
            for _ in queued_runs(context, "push", {}):
                first_pushes += _new_plain_remotes(context)
                events += _perform(context, "push", lambda context: _push(context, retry=retry))
                if context.config.sync.automatic:
                    events += _perform(context, "sync", _sync)
                events += _perform(context, "check", _check_remotes)
        if events and Store.exists(context.store_path):
            events += _perform(context, "health", lambda context: _tell_of_alarms(context, thorough=push))
            # This is last, so that the history is safe and the user told even if the system kills it for its memory.
            for _ in queued_runs(context, "index", {}, PATIENCE if push else 0):
                events += _perform(context, "index", _index)
            if pushed := sorted(set(first_pushes) - set(_new_plain_remotes(context)) if first_pushes else ()):
                events += _perform(context, "check", lambda context: _count_credentials(context, pushed))
    except (HansardError, OSError) as error:
        events += fail(context, error)
    return events


def fail(context: Context, error: Exception) -> list[LogEvent]:
    """Record a run that could not begin."""

    def step(context: Context) -> Iterator[LogEvent]:
        raise error

    return _perform(context, "backup", step)


def _perform(context: Context, name: str, step: Step) -> list[LogEvent]:
    try:
        events = list(step(context))
    except Exception as error:  # even a bug of ours, since nobody would see its traceback
        events = [LogEvent(name, "failed", message_of(error))]
        if name == "backup":
            last_run.note_failure(context, events[0].text)
    if name in ("backup", "push", "sync"):
        failure = next((event.text for event in events if event.outcome != "done"), None)
        events += filter(None, [alarm.note_outcome(context, name, failure, _ADVICE)])
    log.append(context, events)
    return events


def _back_up(context: Context) -> Iterator[LogEvent]:
    if context.config.remotes and last_run.load(context).is_ahead_of(0) and not _has_snapshots(context):
        yield from _pull_back(context)
    # If the store is still missing, this starts a new history and records that, which keeps the alarm.
    report = back_up(context, BackupOptions(wait=PATIENCE))
    for repair in report.repairs:
        yield from (LogEvent("backup", "done", line) for line in repair_lines(repair)[:_MAX_PROBLEMS])
    for problem in backup_problems(report)[:_MAX_PROBLEMS]:
        yield LogEvent("backup", "incomplete", f"could not read {tilde(problem.path)}: {problem.reason}")
    if (more := len(report.problems) - _MAX_PROBLEMS) > 0:
        yield LogEvent("backup", "incomplete", f"could not read {more:,} more")
    if report.snapshot:
        yield LogEvent("backup", "done", f"saved snapshot {report.snapshot.number}, {size(report.stored_bytes)} stored")
    else:
        yield LogEvent("backup", "done", "nothing has changed")


def _has_snapshots(context: Context) -> bool:
    """A pull that was interrupted leaves a store without any."""
    if not Store.exists(context.store_path):
        return False
    with Store.open(context.store_path) as store:
        return bool(store.tips() or store.unreadable_refs)


def _pull_back(context: Context) -> Iterator[LogEvent]:
    from backup.remotes.pull import pull_back

    for result in pull_back(context):
        if isinstance(result, HansardError):
            yield LogEvent("backup", "done", f"the store was missing, and could not be pulled back: {result.message}")
        else:
            fetched = counted(result.snapshots, "snapshot")
            yield LogEvent("backup", "done", f"the store was missing, so {fetched} came back from {result.remote}")


def _check_store(context: Context) -> Iterator[LogEvent]:
    from backup.repair.checks import check_store_slice

    found = check_store_slice(context)
    for damage in found[:_MAX_PROBLEMS]:
        yield LogEvent("check", "done", f"found damage at {tilde(damage.where)}: {damage.reason}")
    if found:  # a backup repairs it, and then stores again what had to be set aside
        yield from _back_up(context)


def _check_remotes(context: Context) -> Iterator[LogEvent]:
    from backup.remotes.state import remote_states
    from backup.repair.checks import check_remote_slice

    found = False
    for remote in (state.remote for state in remote_states(context, {}) if not state.last_error):
        try:
            problems = check_remote_slice(context, remote)
        except StoreBusy:  # it is still due next time
            continue
        except HansardError as error:
            yield LogEvent("check", "incomplete", f"{remote.name}: {error.message}")
            continue
        found |= bool(problems)
        for problem in problems[:_MAX_PROBLEMS]:
            yield LogEvent("check", "done", f"{remote.name}: found damage at {problem.path}: {problem.reason}")
    if found:
        yield from _push(context, retry=False)


def _maintain(context: Context) -> Iterator[LogEvent]:
    """A backup does this when it saves something, but pulls leave packs behind too."""
    try:
        with Store.open(context.store_path) as store, store.locked("maintenance", 0):
            if store.repack_if_due():
                yield LogEvent("maintenance", "done", "merged the store's small packs")
    except StoreBusy:  # it is still due next time
        return


def _index(context: Context) -> Iterator[LogEvent]:
    from memory.replay import note_failure, replay

    try:
        report = replay(context, wait=PATIENCE)
    except StoreBusy:  # another replay is at it, and the next run adds what that one misses
        return
    except Exception as error:
        note_failure(context, f"an unattended run could not update the index: {message_of(error)}")
        raise
    if report.new or report.changed:
        yield LogEvent("index", "done", f"{counted(report.new, 'new conversation')}, {report.changed:,} changed")
    for problem in report.problems[:_MAX_PROBLEMS]:
        yield LogEvent("index", "incomplete", f"{tilde(problem.path)}: {problem.reason}")


def _push(context: Context, *, retry: bool) -> Iterator[LogEvent]:
    from backup.remotes.push import push_all
    from backup.remotes.state import remote_states

    working = {state.remote.name for state in remote_states(context, {}) if state.last_push and not state.failures}
    results = {result.remote: result for result in push_all(context)}
    if retry and (dropped := [name for name, result in results.items() if result.error and name in working]):
        time.sleep(NETWORK_PAUSE)
        results |= {result.remote: result for result in push_all(context, dropped)}
    for name, result in results.items():
        if result.error:
            yield LogEvent("push", "failed", f"{name}: {result.error.message}")
            continue
        for problem in result.problems[:_MAX_PROBLEMS]:
            yield LogEvent("push", "incomplete", f"{name}: {problem.path}: {problem.reason}")
        sent = f"sent {counted(result.snapshots, 'snapshot')}, {size(result.sent_bytes)}"
        yield LogEvent("push", "done", f"{name}: {sent if result.sent_bytes or result.snapshots else 'up to date'}")


def _new_plain_remotes(context: Context) -> list[str]:
    from backup.remotes.settings import list_remotes
    from hansard.plain_push import new_plain_remotes

    try:
        return new_plain_remotes(context, list_remotes(context))
    except HansardError:  # the push reports a mistake in the configuration
        return []


def _count_credentials(context: Context, remotes: list[str]) -> Iterator[LogEvent]:
    """This needs the index, so unlike a push by hand it comes afterwards."""
    from hansard.plain_push import credentials_warning
    from memory.archive import current_index
    from memory.index.omissions import count_holders_of_credentials
    from memory.replay import replay

    def catch_up(context: Context, rebuild: bool) -> bool:
        replay(context, rebuild=rebuild, wait=PATIENCE)
        return True

    def count_holders() -> tuple[int, int]:
        with current_index(context, catch_up) as (db, _):
            return count_holders_of_credentials(db)

    if warning := credentials_warning(remotes, count_holders):
        yield LogEvent("push", "done", warning)


def _sync(context: Context) -> Iterator[LogEvent]:
    from hansard.unattended_sync import sync_events
    from restore.sync.ledger import note_failure

    try:
        events = list(sync_events(context, PATIENCE))
    except (HansardError, OSError) as error:
        events = [LogEvent("sync", "failed", message_of(error))]
    note_failure(context, next((event.text for event in events if event.outcome != "done"), None))
    yield from events


def _tell_of_alarms(context: Context, *, thorough: bool) -> Iterator[LogEvent]:
    """Hooks start a run after every turn, so theirs go by what is known already."""
    from backup.status.overview import overview

    health = overview(context).health if thorough else glance(context)
    alarms = [finding for finding in health.alarms if finding.kind not in _TOLD_BY_STEPS]
    for finding in alarms[:_MAX_PROBLEMS]:
        yield LogEvent("health", "done", sentence(finding))
    if event := alarm.note_alarms(context, {finding.id: capitalised(finding) for finding in alarms}, _ADVICE):
        # A machine with no desktop cannot be told, which must not fail a run that did its work.
        yield LogEvent(event.step, "done", event.text)
