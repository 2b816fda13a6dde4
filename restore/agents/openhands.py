"""OpenHands lists every conversation, and resumes one in the current folder."""

from restore.entry import Entry
from restore.fixes import Fixes


class OpenHands(Fixes):
    def path(self, entry: Entry) -> str | None:
        """It makes a missing state anew, but refuses one without the settings, which are not stored."""
        return None if entry.item.path.endswith("/base_state.json") else entry.item.path


FIXES = OpenHands()
