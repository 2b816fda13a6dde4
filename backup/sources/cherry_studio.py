"""The agents of Cherry Studio, which runs Claude Code in a folder of its own."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import CLAUDE_PROJECTS

SOURCE = Source(
    id="cherry-studio",
    name="Cherry Studio",
    roots=(
        Root(
            "data", places=("APP/CherryStudio/{Data/Agents/.claude,.claude}",), credentials=(".claude.json*",)
        ).containing(*CLAUDE_PROJECTS),
    ),
    note="Only its agents' transcripts are stored. The app's own database, which lists them, holds credentials.",
)
