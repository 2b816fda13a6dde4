"""Factory's Droid."""

from backup.agents.declaration import Root, Source, history, in_lines, instructions
from backup.sources._layouts import before_first_dot

SOURCE = Source(
    id="factory-droid",
    name="Factory Droid",
    start_with_prompt=("droid",),
    note="Version 0.215.0 was backed up, and its search found what was restored. "
    "Resuming needs an account, and was not tried.",
    roots=(
        Root(
            "data",
            places=("~/.factory",),
            unwanted=("{certs,last-startup-version}", "{host,background-*,task-invocations,sessions-index}.json"),
        ).containing(
            history(
                "sessions/{,*/}*.jsonl", conversation=before_first_dot, project=in_lines("cwd"), first_line_moves=True
            ),
            history("sessions/{,*/}*.settings.json", conversation=before_first_dot, rewritten=True),  # model and usage
            history("specs/*.md"),
            instructions("AGENTS.md", "{droids,commands}/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
