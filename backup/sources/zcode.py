"""ZCode: a database with opencode's tables, and transcripts of the desktop app."""

from backup.agents.declaration import Root, Source, Table, history
from backup.sources._layouts import file_stem, in_dashed_folder, opencode_database

SOURCE = Source(
    id="zcode",
    name="ZCode",
    start_with_prompt=("zcode",),
    prompt_by="paste",
    roots=(
        Root("data", places=("~/.zcode",), credentials=("v2",), owner=in_dashed_folder).containing(
            history("projects/*/*.jsonl", conversation=file_stem),
            opencode_database("cli/db/db.sqlite", more=(Table("model_usage", "session_id"),)),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
