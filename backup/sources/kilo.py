"""Kilo Code: a fork of opencode now, and a fork of Roo Code's extension before."""

import os
import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import named_after_project
from backup.sources import opencode
from backup.sources._cline_family import command_line_root, editor_state_root, extension_root

EXTENSION = "kilocode.kilo-code"


def memory_folder(project: str) -> str:
    """The project's folder under `memory/`."""
    import hashlib
    import unicodedata

    name = unicodedata.normalize("NFKC", re.split(r"[/\\]", project)[-1])
    label = re.sub(r"[^\w.-]+", "_", name).strip("_")[:96] or "project"
    return f"{label}-{hashlib.sha1(os.fsencode(project)).hexdigest()[:12]}"


_DATABASE = Database(
    ("kilo.db", "{kilo,opencode}-*.db"),
    (
        *opencode.TABLES,
        Table("kilo_board", "root_session_id", updated="time_updated"),
        Table("kilo_board_message", "board_root_session_id"),
    ),
    opencode.DATABASE.bookkeeping,
    creatable=True,
    credentials=opencode.DATABASE.credentials,
    unwanted=opencode.DATABASE.unwanted,
)

SOURCE = Source(
    id="kilo",
    name="Kilo Code",
    start_with_prompt=("kilo", "--prompt"),
    tried="7.7.9",
    note="Only the terminal program was tried, not the editor extension. "
    "The terminal program before version 1 keeps its list beside its keys, so it does not list restored tasks.",
    roots=(
        Root("data", places=("DATA/kilo",), unwanted=opencode.UNWANTED).containing(
            history("tool-output/tool_*"),
            *opencode.STORAGE,
            memories("memory/*/**/*.md", project=named_after_project(r"^memory/([^/]+)/", memory_folder)),
            _DATABASE,
        ),
        Root("database", moved_by=("$KILO_DB",), names_file=True).containing(_DATABASE),
        Root("config", places=("CONF/kilo",), credentials=("kilo.json*",)).containing(
            instructions("AGENTS.md", "{agent,agents,command,commands}/**/*.md")
        ),
        Root("state", places=("STATE/kilo",)).containing(history("prompt-{history,stash}.jsonl", shared=True)),
        # The second place is that of the plugin for JetBrains' editors.
        extension_root(
            EXTENSION, setting="kilo-code.customStoragePath", also=(f"~/.kilocode/globalStorage/{EXTENSION}",)
        ),
        editor_state_root(EXTENSION),
        command_line_root("~/.kilocode/cli/global"),
        Root(
            "rules", places=("~/.kilocode",), credentials=("cli",), unwanted=("{global,workspace}Storage",)
        ).containing(instructions("{rules,rules-*,workflows}/**/*.{md,txt}")),
    ),
    instructions=("**/AGENTS.md", "AGENT.md", ".{kilo,kilocode}/{rules,rules-*}/**/*.{md,txt}", ".kilocoderules{,-*}"),
)
