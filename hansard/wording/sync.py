"""A sync's results as words, for the terminal and for the log of unattended runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hansard.wording.restore import reason_text
from hansard.wording.text import counted, quoted, size, tilde
from restore.records import HeldLoss, Reason
from restore.sync.records import Unsettled

if TYPE_CHECKING:
    from hansard.syncing import RemoteTransfer

UNAGREED = (
    "another machine has forgotten things that this store still holds. Backups go on, but nothing is brought here "
    "until you have seen them with `hansard pull`"
)


def transfer_text(transfer: "RemoteTransfer", *, dry_run: bool = False) -> str:
    parts = []
    if transfer.sent:
        parts.append(f"sent {counted(transfer.sent, 'snapshot')} ({size(transfer.sent_bytes)})")
    if transfer.fetched:
        parts.append(f"{'would fetch' if dry_run else 'fetched'} {counted(transfer.fetched, 'snapshot')}")
    return ", ".join(parts) or ("nothing fetched" if transfer.unagreed else "nothing new")


def unsettled_text(one: Unsettled) -> str:
    reason = reason_text(Reason(one.cause, (one.machines,)))
    return f"{tilde(one.path)}: {reason}. Choose with: hansard memory resolve {quoted(one.path)}"


def losses_text(losses: Iterable[HeldLoss]) -> Iterator[str]:
    """A line for all the files that were lost in one way on one machine."""
    paths: defaultdict[Reason, list[str]] = defaultdict(list)
    for loss in losses:
        paths[loss.reason].append(loss.path)
    for reason, (first, *others) in paths.items():
        yield f"{tilde(first)}{f' and {len(others):,} more' if others else ''}: {reason_text(reason)}"
