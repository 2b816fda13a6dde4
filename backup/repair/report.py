"""What a repair says afterwards."""

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from backup.store.verify import DamagedItem, Verification


class RepairReport(msgspec.Struct, frozen=True):
    after: "Verification"  # with the damage that remains
    repaired: tuple["DamagedItem", ...] = ()
    set_aside: tuple["DamagedItem", ...] = ()
    waiting_for: tuple[str, ...] = ()  # remotes that could not be reached, and may have what is still damaged
    new_id: str | None = None  # this machine's, if it had to leave its damaged history to a remote
