"""Deleting the files that have been read back.

A snapshot marks them before any goes, so a run that is killed leaves no loss that looks like an accident. The next
backup takes the mark off each file that is still there. The store's lock keeps a backup from doing so too early.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from backup.agents.running import RunningAgents
from backup.context import Context
from backup.errors import message_of
from backup.files import open_regular, replacing
from backup.machine import machine_id
from backup.store import Gone, Item, Store, Summary
from backup.store.store import PATIENCE
from backup.store.writer import SnapshotWriter
from backup.system import SYSTEM, remove_file
from restore.files.content import BLOCK
from restore.offload.on_disk import state_of
from restore.offload.plan import leave_if_open, leave_needed, plan_offload
from restore.offload.records import Activity, Candidate, FileState, Key, OffloadRequest, WhyLeft, going
from restore.undo.journal import sole_restore


def remove_conversations(
    context: Context, store: Store, candidates: Sequence[Candidate], activity: Mapping[Key, Activity]
) -> bool:
    """Remove those that nothing has kept, or say why not. Returns whether a snapshot was taken."""
    with store.locked("offload", PATIENCE), sole_restore(context):
        machine = machine_id(context)
        tip = store.tips()[machine]
        _plan_again(context, store, tip, candidates, activity)
        if not (waiting := going(candidates)):
            return False
        _mark(store, machine, tip, waiting)
        running = RunningAgents()
        removed: set[Key] = set()
        # Forks go before what they need, so that none is ever without it.
        while ready := [one for one in waiting if all((one.source.id, id) in removed for id in one.needed_by)]:
            for one in ready:
                leave_if_open(one, running)
                _remove_whole(store, one)
            removed.update(one.key for one in going(ready))
            waiting = [one for one in going(waiting) if one.key not in removed]
        for one in waiting:
            one.leave(WhyLeft.NEEDED_BY_FORK, min(id for id in one.needed_by if (one.source.id, id) not in removed))
    return True


def _plan_again(
    context: Context, store: Store, tip: str, candidates: Sequence[Candidate], activity: Mapping[Key, Activity]
) -> None:
    """The question and the reading may have taken hours, in which a conversation can gain a file or a fork."""
    if not (keys := frozenset(one.key for one in going(candidates))):
        return
    request = OffloadRequest(sources=tuple({source for source, _ in keys}), conversations=keys)
    now = {one.key: one for one in plan_offload(context, store, tip, request, activity)}
    for one in going(candidates):
        again = now.get(one.key)
        if again and again.why_left:
            one.leave(WhyLeft.CHANGED if again.why_left is WhyLeft.NOT_STORED else again.why_left, again.detail)
        elif not again or again.files != one.files:
            one.leave(WhyLeft.CHANGED, one.files[0].item.location)
        else:
            one.needed_by = again.needed_by
            _leave_if_changed(one)
    leave_needed(candidates)


def _leave_if_changed(candidate: Candidate) -> None:
    for stored in candidate.files:
        try:
            if state_of(location := stored.item.location) != candidate.read_back[location]:
                candidate.leave(WhyLeft.CHANGED, location)
        except OSError as error:
            candidate.leave(WhyLeft.ERROR, message_of(error))


def _mark(store: Store, machine: str, commit: str, candidates: Iterable[Candidate]) -> None:
    tip, now = store.snapshot(commit), datetime.now(UTC).replace(microsecond=0)
    files = [(stored, one.id) for one in candidates for stored in one.files]
    with SnapshotWriter(store, machine, tip.commit) as writer:
        for stored, id in files:
            parent = None if stored.item.conversation == id else id
            gone = Gone(now, tip.number, offloaded=True, offloaded_with=parent)
            writer.describe(stored.folder, replace(stored.item, gone=gone))
        writer.commit(store.header(tip.commit), Summary(tip.number + 1, gone=len(files)), now)


def _remove_whole(store: Store, candidate: Candidate) -> None:
    """If one of its files has to stay, those that have gone are put back."""
    _leave_if_changed(candidate)
    done = 0
    while done < len(candidate.files) and not candidate.why_left:
        item = candidate.files[done].item
        try:
            if _remove_unchanged(item, candidate.read_back[item.location]):
                done += 1
            else:
                candidate.leave(WhyLeft.CHANGED, item.location)
        except OSError as error:
            candidate.leave(WhyLeft.ERROR, message_of(error))
    for stored in reversed(candidate.files[:done]):
        if candidate.why_left:
            _put_back(stored.item, store.blocks(stored), candidate.read_back[stored.item.location].mtime_ns)
        else:
            _remove_own_folders(stored.item)


def _remove_unchanged(item: Item, state: FileState) -> bool:
    if state_of(item.location) != state:
        return False
    if SYSTEM == "win32":  # where a file cannot be held open while it is deleted
        remove_file(item.location)
        return True
    # An agent may write between the look and the deletion. The open file still has those bytes.
    with open_regular(item.location) as file:
        os.unlink(item.location)
        now = os.fstat(file.fileno())
        if (now.st_size, now.st_mtime_ns, now.st_ino) == (state.size, state.mtime_ns, state.inode):
            return True
        _put_back(item, iter(lambda: file.read(BLOCK), b""), now.st_mtime_ns)
    return False


def _put_back(item: Item, blocks: Iterable[bytes], mtime_ns: int) -> None:
    """A file that the agent has made anew stays as it is."""
    if not os.path.lexists(item.location):
        with replacing(Path(item.location), item.mode) as out:
            out.writelines(blocks)
        os.utime(item.location, ns=(mtime_ns, mtime_ns))


def _remove_own_folders(item: Item) -> None:
    """Those that are named after the conversation, and those in them, if they are empty. The others are the agent's."""
    names = item.path.split("/")[:-1]
    with suppress(OSError):
        while any((item.conversation or "\0") in name for name in names):
            os.rmdir(os.path.join(item.root, *names))
            names.pop()
