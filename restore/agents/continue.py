"""Continue resumes a session wherever it is started. Its editor extensions show those in `sessions.json`."""

from restore.agents._json_files import merged_list
from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fields, Fixes


class Continue(Fixes):
    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        return merged_list(stored, present, "sessionId") if entry.item.path == "sessions/sessions.json" else None


FIXES = Continue(fields=(Fields("sessions/*.json", ("workspaceDirectory",), document=True),))
