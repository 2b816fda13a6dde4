"""pi lists a session by its folder's name, and resumes it in the `cwd` of its first line."""

import re

from backup.sources.pi import folder_name
from restore.entry import Entry
from restore.files.json_fields import Changes, read_field
from restore.fixes import Fields, Fixes, ProjectFolder
from restore.forking import Forking, Renaming


class Pi(Fixes):
    def changes(self, entry: Entry, fields: Fields) -> Changes:
        return {**super().changes(entry, fields), "parentSession": lambda old: self._parent(entry, old)}

    def _parent(self, entry: Entry, old: object) -> object:
        """The path of a fork's original holds the home, and the name of a project that may be another."""
        if not isinstance(old, str) or not self.folder:
            return old
        parts = re.split(r"([\\/])", entry.map(old))
        if len(parts) >= 3:
            is_own = entry.item.project and parts[-3] == self.folder.name(entry.item.project)
            if project := entry.item.project if is_own else self.folder.named(entry.planning).get(parts[-3]):
                parts[-3] = self.folder.name(entry.map(project))
        return "".join(parts)


def _title_record(renaming: Renaming, last_line: bytes) -> dict[str, object]:
    """The conversation is the chain of parents from its last entry, so this one has to continue it."""
    chain = {"id": renaming.new[:8], "parentId": read_field(last_line, "id")}
    return {"type": "session_info", **chain, "timestamp": read_field(last_line, "timestamp"), "name": renaming.title}


FIXES = Pi(
    folder=ProjectFolder(r"^sessions/([^/]+)/", folder_name),
    fields=(Fields("**/*.jsonl", ("cwd",)),),
    forking=Forking(files=("**/*.jsonl",), title_record=_title_record),
    can_offload=True,
    sign_in="pi, then /login",
)
