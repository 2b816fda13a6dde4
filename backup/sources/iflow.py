"""iFlow CLI, whose transcripts are laid out like Claude Code's."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._layouts import CLAUDE_PROJECTS

SOURCE = Source(
    id="iflow",
    name="iFlow CLI",
    start_with_prompt=("iflow", "--prompt-interactive"),
    roots=(Root("data", places=("~/.iflow",)).containing(*CLAUDE_PROJECTS, instructions("IFLOW.md")),),
    instructions=("**/IFLOW.md",),
)
