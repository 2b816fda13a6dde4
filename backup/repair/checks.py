"""Checking the store and the remotes: all at once when asked, and otherwise a slice in each scheduled run."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from backup import machine as this_machine
from backup.context import Context
from backup.errors import Problem
from backup.remotes.connect import CannotBeFetched, connect, worded
from backup.remotes.encrypted import EncryptedRemote
from backup.remotes.keys import own_keys
from backup.remotes.reading import read
from backup.remotes.settings import Remote
from backup.remotes.state import in_every_branch, mark_damaged, workspace
from backup.repair import damage, forgotten, rounds
from backup.repair.hosted import HostCheck
from backup.repair.rounds import Round
from backup.store import Damage, DamagedStore, Store, layout, tombstones, upkeep
from backup.store.network import CannotSendBlobs, ServerDamaged
from backup.store.repair import lost_tip
from backup.store.slices import Bookmark, read_slice
from backup.store.verify import DamagedItem, Verification, verify

# A round is paced to take this long, which leaves room for as many missed runs again within 30 days.
PACE = timedelta(days=14)
MIN_SECONDS, MAX_SECONDS = 0.25, 3.0
MIN_BYTES = 256 << 10  # of a remote in each run, where a download may cost money
_RETRY = timedelta(days=1)
_BATCH_BYTES = 16 << 20
SMALL_ENOUGH_TO_FETCH = 64 << 20


def check_whole_store(
    context: Context, store: Store, progress: Callable[[int], None] = lambda size: None
) -> Verification:
    """Read everything, and record what is found."""
    started, result = datetime.now(UTC), verify_store(context, store, progress)
    record_result(context, store, result, started)
    damage.note_repair(context, None)  # whoever asks for a check may have brought a file or a disk back
    return result


def verify_store(context: Context, store: Store, progress: Callable[[int], None]) -> Verification:
    """Only this machine knows that it ought to have a branch."""
    result, own = verify(store, progress), this_machine.known_id(context)
    ref = f"{layout.BRANCHES}{own}"
    if own and own not in store.tips() and ref not in store.unreadable_refs and lost_tip(store, own):
        return replace(result, damage=(*result.damage, DamagedItem(own, ref, "the branch is missing", ())))
    return result


def record_result(context: Context, store: Store, result: Verification, started: datetime) -> None:
    newest = {}
    for machine, tip in store.tips().items():
        with suppress(DamagedStore):
            newest[machine] = store.snapshot(tip).number
    damage.note_verified(context, result.damage, newest)
    rounds.note_checked(context, None, started)


def check_store_slice(context: Context) -> list[Damage]:
    with Store.open(context.store_path) as store:
        forgotten.remember(context, tombstones.of_store(store, store.tips().values()))  # earlier releases kept no copy
        tips = store.tips()
        found = _read_on(context, None, store)
        # A `forget` or a repair in another process takes objects away on purpose.
        found = found if not found or store.tips() == tips else []
    damage.note_damage(context, found)
    return found


def _read_on(context: Context, remote: str | None, store: Store) -> list[Damage]:
    was, start = rounds.load(context, remote), time.monotonic()
    seconds = (
        min(max(was.last_seconds * _share_due(was), MIN_SECONDS), MAX_SECONDS) if was.last_seconds else MAX_SECONDS
    )
    began = was.started or datetime.now(UTC)
    reached, found = read_slice(store, Bookmark(*was.bookmark), seconds)
    spent = was.seconds + time.monotonic() - start
    if reached is None:
        rounds.save(context, remote, Round(checked=max(began, was.checked or began), last_seconds=spent))
    else:
        place = (reached.machine, reached.position, reached.folder, reached.chunk)
        pace = max(was.last_seconds, spent) if was.last_seconds else 0  # the store may have grown since
        rounds.save(context, remote, replace(was, started=began, bookmark=place, seconds=spent, last_seconds=pace))
    return found


def _share_due(round: Round) -> float:
    """How much of a round has fallen due since the last slice. One that is late goes as fast as it may."""
    now = datetime.now(UTC)
    if round.started and abs(now - round.started) > PACE:
        return 1.0
    return min(abs(now - round.last_slice) / PACE, 1.0) if round.last_slice else 1.0


def check_remote_slice(context: Context, remote: Remote) -> list[Problem]:
    """Returns the damage that was not known before. The next push repairs what it can."""
    place = remote.place
    with workspace(context, "check") as work:
        if place.kind == "git":
            found = _check_host(context, remote, work)
        elif remote.plain:
            with Store.open(Path(place.address)) as store:
                met = _read_on(context, remote.name, store)
            found = [problem for one in met for problem in in_every_branch(context, remote, one.where, one.reason)]
        else:
            with connect(place, own_keys(context), work, plain=False) as connection:
                assert isinstance(connection, EncryptedRemote)
                found = _decrypt_on(context, remote.name, connection)
        known = damage.remote_damage(context, remote.name)
        mark_damaged(context, remote, found)
    return [problem for problem in found if problem.path not in {one.path for one in known}]


def _decrypt_on(context: Context, name: str, connection: EncryptedRemote) -> list[Problem]:
    was, sizes, deadline = rounds.load(context, name), connection.part_sizes(), time.monotonic() + MAX_SECONDS
    began, total = was.started or datetime.now(UTC), sum(sizes.values())
    # A part is read whole, so what one run reads too much, the next ones read less.
    credit = min(was.credit + max(int(total * _share_due(was)), MIN_BYTES), total)
    rest, found, reached = sorted((part for part in sizes if part > was.last_part), reverse=True), [], was.last_part
    while rest and credit > 0 and time.monotonic() < deadline:
        batch: list[str] = []
        size = 0
        while rest and size < min(credit, _BATCH_BYTES):
            batch.append(reached := rest.pop())
            size += sizes[reached]
        found += connection.damaged_among(batch)
        credit -= size
    if rest:
        rounds.save(context, name, replace(was, started=began, last_part=reached, credit=credit))
    else:
        rounds.save(context, name, Round(checked=max(began, was.checked or began), credit=min(credit, 0)))
    return found


def _check_host(context: Context, remote: Remote, work: Path) -> list[Problem]:
    now, was = datetime.now(UTC), rounds.load(context, remote.name)
    # Starting a round costs a fetch of all commits and folders, so that is tried once a day at most.
    if not was.last_part and was.last_slice and abs(now - was.last_slice) < _RETRY:
        return []
    with worded(remote.place):
        try:
            return HostCheck(context, remote, work).read_on(_share_due(was), MIN_BYTES, MAX_SECONDS)
        except CannotSendBlobs:
            pass
        except ServerDamaged as error:
            rounds.save(context, remote.name, Round(checked=was.checked))
            return in_every_branch(context, remote, remote.shown, remote.place.hide_in(error.message))
    return _fetch_if_small(context, remote, work)


def _fetch_if_small(context: Context, remote: Remote, work: Path) -> list[Problem]:
    """For a host that sends only whole branches. Each push compares their ids, and for a large remote that is all."""
    started, checked = datetime.now(UTC), rounds.load(context, remote.name).checked
    is_large = upkeep.size_on_disk(context.store_path) > SMALL_ENOUGH_TO_FETCH
    rounds.save(context, remote.name, Round(checked=checked, only_ids=is_large))
    if is_large or (checked and abs(started - checked) < PACE):
        return []
    try:
        with read(remote.place, own_keys(context), work, remote.plain) as rebuilt:
            found = [Problem(one.machine, one.where, one.reason) for one in verify(rebuilt.store).damage]
    except CannotBeFetched as error:
        return in_every_branch(context, remote, remote.shown, error.message)
    rounds.note_checked(context, remote.name, started)
    return [*rebuilt.problems, *found]
