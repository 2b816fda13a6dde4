"""Snowflake's Cortex Code. The folder above its own holds the connections' credentials."""

from backup.agents.declaration import Root, Source, history, in_file
from backup.sources._layouts import before_first_dot

SOURCE = Source(
    id="cortex-code",
    name="Cortex Code",
    roots=(
        Root(
            "data",
            places=("~/.snowflake/cortex",),
            never=("conversations/*.back.*.json",),  # its own copies
        ).containing(
            history("conversations/*.history.jsonl", conversation=before_first_dot),
            history(
                "conversations/*.json",
                conversation=before_first_dot,
                project=in_file("{name}", "working_directory"),
                rewritten=True,
            ),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
