"""MiMo-Code, a fork of opencode."""

from backup.agents.declaration import Root, Source, instructions
from backup.sources._layouts import opencode_database
from backup.sources.opencode import STORAGE, UNWANTED

# MIMOCODE_HOME is reported both as the data folder and as the folder above it.
_DATABASE = opencode_database("mimocode.db", "data/mimocode.db")

SOURCE = Source(
    id="mimo-code",
    name="MiMo-Code",
    start_with_prompt=("mimo", "--prompt"),
    reads_like="opencode",
    restored_like="opencode",
    roots=(
        Root("data", places=("DATA/mimocode",), moved_by=("$MIMOCODE_HOME",), unwanted=UNWANTED).containing(
            *STORAGE, _DATABASE
        ),
        Root("database", moved_by=("$MIMOCODE_DB",), names_file=True).containing(_DATABASE),
        Root(
            "config", places=("CONF/mimocode",), moved_by=("$MIMOCODE_CONFIG_DIR",), credentials=("mimocode.json*",)
        ).containing(instructions("AGENTS.md", "commands/**/*.md")),
    ),
    instructions=("**/AGENTS.md",),
)
