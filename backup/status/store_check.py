"""Whether the newest snapshots can be read right now, without reading the whole store each time.

Each of git's pack files ends in a checksum of itself. A file is summed once, and again whenever its size, times or
inode change. Only if a sum is wrong, or git misses an object, are the newest snapshots read to name what is lost.
Decay that leaves a file's status as it was is left to `backup.store.verify`.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.store import Store
from backup.store.integrity import damage_in_newest, has_objects, is_intact, object_files
from backup.store.records import Damage

WITNESS = "newest-snapshots"


class _LastCheck(msgspec.Struct, frozen=True):
    intact: dict[str, str] = {}  # each file that matched its checksum, with its status then
    state: str = ""  # stands for the tips and all the files
    findings: list[Finding] = []


def check_store(context: Context, store: Store) -> list[Finding]:
    """Look, and record what is found."""
    notes = context.state_dir / "store-check.json"
    last, tips, files = load_state(notes, _LastCheck) or _LastCheck(), store.tips(), _statuses(store)
    state = hashlib.sha256(ascii((tips, store.unreadable_refs, files)).encode()).hexdigest()
    if state != last.state:
        intact = {
            name: status for name, status in files.items() if last.intact.get(name) == status or is_intact(store, name)
        }
        # A repack in another process may have removed some meanwhile.
        spoilt = [name for name in files if name not in intact and os.path.lexists(store.path / name)]
        only_added = bool(last.state) and not last.findings and last.intact.keys() <= files.keys()
        last = _LastCheck(intact, state, list(_findings(store, spoilt, only_added=only_added)))
        with suppress(OSError):
            save_state(notes, last)
    return evidence.record(context, WITNESS, last.findings)


def damage_finding(damage: Damage) -> Finding:
    return Finding(FindingKind.STORE_DAMAGED, path=damage.where, facts={"reason": damage.reason})


def _statuses(store: Store) -> dict[str, str]:
    statuses = {}
    for name in object_files(store):
        with suppress(FileNotFoundError):
            status = os.stat(store.path / name)
            statuses[name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return statuses


def _findings(store: Store, spoilt: list[str], *, only_added: bool) -> Iterator[Finding]:
    """While files are only added to a sound store, its earlier snapshots cannot lose anything."""
    if not spoilt and not store.unreadable_refs and has_objects(store, newest_only=only_added):
        return
    if damage := damage_in_newest(store):
        yield from map(damage_finding, damage)
    elif spoilt:
        yield from (Finding(FindingKind.PACK_DAMAGED, path=str(store.path / name)) for name in spoilt)
    else:
        yield Finding(FindingKind.PACK_DAMAGED, path=str(store.path), facts={"missing": True})
