"""Copilot CLI shows, and resumes in, the folder that `workspace.yaml` names."""

import json
import re
from collections.abc import Iterator

from backup.sources.copilot_cli import yaml_text
from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fixes, whole

_FOLDER_LINE = re.compile(r"^(\ufeff?(?:cwd|git_root): )([^\r\n]+)", re.MULTILINE)


class CopilotCli(Fixes):
    def content(self, entry: Entry, raw: Content) -> Content:
        if not (entry.map and entry.item.path.endswith("/workspace.yaml")):
            return raw

        def mapped(line: re.Match[str]) -> str:
            old = yaml_text(line[2])
            # A JSON string is a YAML one too, whatever the path holds.
            return line[0] if (new := entry.map(old)) == old else line[1] + json.dumps(new, ensure_ascii=False)

        def blocks() -> Iterator[bytes]:
            text = whole(raw).decode("utf-8", "surrogateescape")
            yield _FOLDER_LINE.sub(mapped, text).encode("utf-8", "surrogateescape")

        return blocks


FIXES = CopilotCli(columns={"sessions": ("cwd",)}, sign_in="copilot login")
