"""CodeWhale, formerly DeepSeek TUI."""

import json
import re

from backup.agents.declaration import FileProbe, Root, Source, history, in_path, instructions, memories
from backup.sources._layouts import file_stem, unknown_project


def _workspace(file: FileProbe) -> str | None:
    """The field is searched for in the start of the file, since the messages after it can be too long to parse."""
    found = re.search(r'"workspace":\s*("(?:[^"\\]|\\.)*")', file.text(file.path))
    return json.loads(found[1]) if found else None


SOURCE = Source(
    id="codewhale",
    name="CodeWhale",
    roots=(
        Root(
            "data",
            places=("~/.codewhale", "~/.deepseek"),
            moved_by=("$CODEWHALE_HOME",),
            never=("sessions/{offline_queue,session_boot_owners}.json",),
        ).containing(
            history("sessions/*.json", conversation=file_stem, project=_workspace, rewritten=True),
            history("sessions/*/artifacts/context-transfer-*.{json,md}", conversation=in_path(r"/([^/]+)/")),
            memories("memory.md", "memory/global/MEMORY.md"),
            memories("memory/workspace/*/MEMORY.md", project=unknown_project),
            instructions("commands/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
    note="What a compaction took out of a conversation is stored but cannot be searched.",
)
