"""Zencoder."""

from backup.agents.declaration import Root, Source, history
from backup.sources._layouts import file_stem, path_after

SOURCE = Source(
    id="zencoder",
    name="Zencoder",
    roots=(
        Root("data", places=("~/.zencoder",), owner=path_after("Working directory:")).containing(
            history("sessions/*.jsonl", conversation=file_stem)
        ),
    ),
    instructions=(".zencoder/rules/**/*.md",),
)
