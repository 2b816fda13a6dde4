"""Factory's Droid."""

from backup.agents.declaration import Root, Source, history, in_lines, instructions
from backup.sources._layouts import before_first_dot

SOURCE = Source(
    id="factory-droid",
    name="Factory Droid",
    start_with_prompt=("droid",),
    roots=(
        Root("data", places=("~/.factory",)).containing(
            history(
                "sessions/{,*/}*.jsonl", conversation=before_first_dot, project=in_lines("cwd"), first_line_moves=True
            ),
            history("sessions/{,*/}*.settings.json", conversation=before_first_dot, rewritten=True),  # model and usage
            instructions("AGENTS.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
