"""Qoder's command line, Qoder Work and the editor."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._layouts import CLAUDE_PROJECTS, EDITORS_OWN, editor_keys

SOURCE = Source(
    id="qoder",
    name="Qoder",
    start_with_prompt=("qodercli", "--prompt-interactive"),
    reads_like="claude-code",
    restored_like="claude-code",
    roots=(
        Root("data", places=("~/.qoder", "~/.qoderwork", "APP/Qoder/SharedClientCache/cli")).containing(
            *CLAUDE_PROJECTS, instructions("AGENTS.md", "{agents,commands}/**/*.md")
        ),
        Root("editor", places=("APP/Qoder/User",), unwanted=EDITORS_OWN).containing(editor_keys("aicoding-chat-*")),
    ),
    instructions=("**/AGENTS.md", ".qoder/rules/**/*.md"),
    note="The editor's chats cannot be searched except as plain text, as their format is not known.",
)
