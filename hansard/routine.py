"""One unattended run: back up, repack the store, index, push, and tell of what is wrong.

A step that fails is logged, and the rest go on.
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

    The two halves have a lock each, so that a slow remote never holds up a backup.
    """
    events: list[LogEvent] = []
    try:
        for roots in queued_runs(context, "backup", environment.roots_of(context), PATIENCE if push else 0):
            # A hook's agent may have been started with other roots than this process has.
            theirs = replace(context, environ=environment.overlaid(context.environ, roots))
            events += _perform(theirs, "backup", _back_up)
            if Store.exists(context.store_path):
                events += _perform(context, "maintenance", _maintain) + _perform(context, "index", _index)
        if push and context.config.remotes and Store.exists(context.store_path):
            for _ in queued_runs(context, "push", {}):
                events += _perform(context, "push", lambda context: _push(context, retry=retry))
        if events and Store.exists(context.store_path):
            events += _perform(context, "health", lambda context: _tell_of_alarms(context, thorough=push))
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
    if name in ("backup", "push"):
        failure = next((event.text for event in events if event.outcome != "done"), None)
        events += filter(None, [alarm.note_outcome(context, name, failure, _ADVICE)])
    log.append(context, events)
    return events


def _back_up(context: Context) -> Iterator[LogEvent]:
    # Its disk may not be mounted, and a new store in its place would pass for the real one.
    if last_run.load(context).finished and not Store.exists(context.store_path):
        raise HansardError(f"the store {context.store_path} is missing; `hansard backup` would start a new one")
    report = back_up(context, BackupOptions(wait=PATIENCE))
    for problem in backup_problems(report)[:_MAX_PROBLEMS]:
        yield LogEvent("backup", "incomplete", f"could not read {tilde(problem.path)}: {problem.reason}")
    if (more := len(report.problems) - _MAX_PROBLEMS) > 0:
        yield LogEvent("backup", "incomplete", f"could not read {more:,} more")
    if report.snapshot:
        yield LogEvent("backup", "done", f"saved snapshot {report.snapshot.number}, {size(report.stored_bytes)} stored")
    else:
        yield LogEvent("backup", "done", "nothing has changed")


def _maintain(context: Context) -> Iterator[LogEvent]:
    """A backup does this when it saves something, but pulls leave packs behind too."""
    try:
        with Store.open(context.store_path) as store, store.locked("maintenance", 0):
            if store.repack_if_due():
                yield LogEvent("maintenance", "done", "merged the store's small packs")
    except StoreBusy:  # it is still due next time
        return


def _index(context: Context) -> Iterator[LogEvent]:
    from memory.replay import replay

    report = replay(context, wait=PATIENCE)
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
