"""Which conversations a machine has offloaded. The marks on its own branch are the only record of that."""

from collections.abc import Iterable

from backup.store import Item


def offloaded_conversations(items: Iterable[Item]) -> set[tuple[str, str]]:
    """Those whose last files went in an offload, each with its source. `items` are of one machine's snapshot.

    One that has had a file since is an ordinary conversation again. Rows do not count, as an offload leaves them.
    """
    last: dict[tuple[str, str], tuple[float, bool]] = {}
    for item in items:
        if item.conversation and not item.part:
            key = item.source, item.conversation
            state = (item.gone.last_snapshot, item.gone.offloaded) if item.gone else (float("inf"), False)
            last[key] = max(state, last.get(key, state))
    return {key for key, (_, is_offloaded) in last.items() if is_offloaded}
