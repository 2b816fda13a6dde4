"""Zencoder."""

from backup.agents.declaration import Root, Source, history
from backup.sources._layouts import file_stem

SOURCE = Source(
    id="zencoder",
    name="Zencoder",
    roots=(Root("data", places=("~/.zencoder",)).containing(history("sessions/*.jsonl", conversation=file_stem)),),
    instructions=(".zencoder/rules/**/*.md",),
)
