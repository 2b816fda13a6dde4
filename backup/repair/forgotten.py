"""A copy of the store's tombstones outside the store.

A remote may still hold what was forgotten. If the store's own list were lost along with the snapshots that a remote
then replaces, nothing else would keep that out.
"""

from backup.context import Context
from backup.files import replacing
from backup.store.tombstones import FILE, Tombstones


def remembered(context: Context) -> Tombstones:
    try:
        return Tombstones.parse((context.state_dir / FILE).read_bytes())
    except FileNotFoundError:
        return Tombstones()


def remember(context: Context, forgotten: Tombstones) -> None:
    if not forgotten <= (known := remembered(context)):
        with replacing(context.state_dir / FILE) as out:
            out.write(known.joined(forgotten).text())
