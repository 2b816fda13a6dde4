"""The step of an unattended run that brings the agents up to date, for a user who has chosen that."""

from collections.abc import Iterator

from backup.context import Context
from backup.schedule.log import LogEvent
from hansard.syncing import Syncer
from hansard.wording.restore import problems_in
from hansard.wording.sync import UNAGREED, losses_text, unsettled_text
from hansard.wording.text import counted, tilde
from restore.sync.records import SyncRequest

_MAX_LISTED = 3


def sync_events(context: Context, wait: float) -> Iterator[LogEvent]:
    """A conflict and another machine's `forget` are no failure of the run. Health tells the user of them."""
    report = Syncer(context, SyncRequest.of(context), wait=wait).after_push()
    for transfer in report.transfers:
        if transfer.error:
            yield LogEvent("sync", "failed", f"{transfer.remote.name}: {transfer.error.message}")
        if transfer.unagreed:
            yield LogEvent("sync", "done", f"{transfer.remote.name}: {UNAGREED}")
    for problem in problems_in(report.restored)[:_MAX_LISTED]:
        yield LogEvent("sync", "incomplete", f"could not bring over {tilde(problem.path)}: {problem.reason}")
    for text in [*losses_text(report.losses), *map(unsettled_text, report.ledger.unsettled)][:_MAX_LISTED]:
        yield LogEvent("sync", "done", text)
    changed = {step.item.conversation or step.path for step in report.restored.steps if step.action.changes}
    amount = counted(len(changed), "conversation or file", "conversations or files")
    yield LogEvent("sync", "done", f"updated {amount}" if changed else "nothing to bring here")
