"""Claude Code finds a project's conversations and memory by its folder's name. No transcript has to change."""

import os
from collections.abc import Iterator

from backup.sources.claude_code import folder_name
from restore.agents._json_files import setting
from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fields, Fixes, ProjectFolder
from restore.forking import Forking, Renaming


class ClaudeCode(Fixes):
    def for_fork(self) -> Fixes:
        return Fixes(folder=self.folder, swept=("projects/**",))

    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        """The desktop app's record here has settings that the stored one lacks."""
        return present if entry.item.slot == "desktop" else None

    def retention(self, root: str) -> Iterator[tuple[str, str]]:
        file = os.path.join(root, "settings.json")
        if os.path.basename(root) != "claude-code-sessions" and setting(file, "cleanupPeriodDays") is None:
            text = f"It deletes conversations 30 days after their last use or restore. To keep them, add to {file}:"
            yield text, '"cleanupPeriodDays": 3650'


def _title_record(renaming: Renaming, last_line: bytes) -> dict[str, object]:
    return {"type": "custom-title", "customTitle": renaming.title, "sessionId": renaming.new}


FIXES = ClaudeCode(
    folder=ProjectFolder(r"^projects/([^/]+)/", folder_name),
    fields=(
        Fields("history.jsonl", ("project",), marks=(b'"project"',)),
        Fields("*/*/local_*.json", ("cwd", "originCwd", "worktreePath"), document=True),
    ),
    swept=("{projects,plans,paste-cache,todos,tasks,image-cache,file-history}/**",),
    forking=Forking(files=("projects/**/*.{jsonl,json}",), title_record=_title_record),
    can_offload=True,
    read_by_forks=("projects/*/*/tool-results/**",),
    untried_slots=("desktop",),
    sign_in="claude auth login",
)
