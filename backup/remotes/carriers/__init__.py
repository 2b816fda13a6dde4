"""Ways to keep files somewhere else. A carrier knows nothing of what is in them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from backup.remotes.locations import Location

# A folder that holds anything of ours lies below this one, or is the top.
FOLDERS = "sealed"


class Carrier(Protocol):
    """Names have `/`, and the top folder's is "". Failing to reach the place raises HansardError or OSError."""

    def files(self) -> dict[str, int]:
        """Each file's size, at the top and below FOLDERS. Anything else need only show by its first name."""

    def reader(self, names: Sequence[str]) -> Callable[[str], bytes]:
        """A way to read these files, which raises ValueError for one that is lost."""

    def put(self, folder: str, files: Sequence[Path]) -> None:
        """Add files, or replace them. They all lie in one local folder."""

    def remove(self, folder: str) -> None:
        """Delete a folder with all its files."""

    def close(self) -> None: ...


def carrier_for(location: Location, work: Path, *, reading: bool) -> Carrier:
    """`work` is the carrier's own folder. One that is only for `reading` starts with nothing there."""
    from backup.store import Store

    if location.kind == "rclone":
        from backup.remotes.carriers.rclone import RcloneCarrier

        return RcloneCarrier(location.address, work)
    if location.kind == "git" or Store.exists(Path(location.address)):
        from backup.remotes.carriers.git import GitCarrier

        return GitCarrier(location.address, work, reading=reading)
    from backup.remotes.carriers.folder import FolderCarrier

    return FolderCarrier(Path(location.address))
