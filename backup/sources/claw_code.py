"""Claw Code."""

from backup.agents.declaration import Root, Source, history, in_lines
from backup.sources._layouts import before_first_dot

SOURCE = Source(
    id="claw-code",
    name="Claw Code",
    roots=(
        Root("data", places=("~/.claw",), moved_by=("$CLAW_CONFIG_HOME",)).containing(
            history("sessions/**/*.jsonl", conversation=before_first_dot, project=in_lines("workspace_root")),
            history("sessions/**/*.json", conversation=before_first_dot, rewritten=True),
        ),
    ),
    instructions=("**/CLAUDE.md",),
)
