"""Qwen Code lists a chat only if both its folder's name and the `cwd` of its first line are the project's."""

import os
from collections.abc import Iterator

from backup.sources.qwen_code import folder_name
from restore.agents._json_files import setting
from restore.fixes import Fields, Fixes, ProjectFolder


class QwenCode(Fixes):
    def for_fork(self) -> Fixes:
        return Fixes(folder=self.folder, fields=self.fields, swept=self.swept)

    def identity(self, path: str) -> str:
        return super().identity(path).replace("/chats/archive/", "/chats/")

    def retention(self, root: str) -> Iterator[tuple[str, str]]:
        if setting(file := os.path.join(root, "settings.json"), "general", "cleanupPeriodDays") is None:
            text = f"It deletes subagents' transcripts after 30 days. To keep them, add to {file}:"
            yield text, '"general": {"cleanupPeriodDays": 3650}'


FIXES = QwenCode(
    folder=ProjectFolder(r"^projects/([^/]+)/", folder_name),
    fields=(Fields("projects/*/chats/**/*.jsonl", ("cwd",)),),
    swept=("projects/*/subagents/**", "file-history/**"),
    sign_in="qwen, then /auth",
)
