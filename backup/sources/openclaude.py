"""OpenClaude, a fork of Claude Code."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._layouts import CLAUDE_PROJECTS

SOURCE = Source(
    id="openclaude",
    name="OpenClaude",
    start_with_prompt=("openclaude",),
    reads_like="claude-code",
    restored_like="claude-code",
    roots=(
        Root("data", places=("~/.openclaude",), moved_by=("$OPENCLAUDE_CONFIG_DIR",)).containing(
            *CLAUDE_PROJECTS, instructions("CLAUDE.md")
        ),
    ),
    instructions=("**/CLAUDE.md", "**/AGENTS.md"),
)
