"""Qwen Code lists a chat only if both its folder's name and the `cwd` of its first line are the project's."""

import os
import uuid
from collections.abc import Iterator

from backup.sources.qwen_code import folder_name
from restore.agents._json_files import setting
from restore.files.json_fields import read_field
from restore.fixes import Fields, Fixes, ProjectFolder
from restore.forking import Forking, Renaming


class QwenCode(Fixes):
    def for_fork(self) -> Fixes:
        return Fixes(folder=self.folder, fields=self.fields, swept=self.swept)

    def identity(self, path: str) -> str:
        return super().identity(path).replace("/chats/archive/", "/chats/")

    def retention(self, root: str) -> Iterator[tuple[str, str]]:
        if setting(file := os.path.join(root, "settings.json"), "general", "cleanupPeriodDays") is None:
            text = f"It deletes subagents' transcripts after 30 days. To keep them, add to {file}:"
            yield text, '"general": {"cleanupPeriodDays": 3650}'


def _title_record(renaming: Renaming, last_line: bytes) -> dict[str, object]:
    """The conversation is the chain of parents from its last record, so this one has to continue it."""
    parent = read_field(last_line, "uuid")
    return {
        "uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{renaming.new}/{parent}")),
        "parentUuid": parent,
        "sessionId": renaming.new,
        "timestamp": read_field(last_line, "timestamp"),
        "type": "system",
        "cwd": read_field(last_line, "cwd"),
        "version": read_field(last_line, "version"),
        "subtype": "custom_title",
        "systemPayload": {"customTitle": renaming.title, "titleSource": "manual"},
    }


FIXES = QwenCode(
    folder=ProjectFolder(r"^projects/([^/]+)/", folder_name),
    fields=(Fields("projects/*/chats/**/*.jsonl", ("cwd",)),),
    swept=("projects/*/subagents/**", "file-history/**"),
    forking=Forking(files=("projects/**/*.{jsonl,json}",), title_record=_title_record),
    can_offload=True,
    sign_in="qwen, then /auth",
)
