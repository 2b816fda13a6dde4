"""Kilo Code: a fork of opencode now, and a fork of Roo Code's extension before."""

import os
import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import named_after_project
from backup.sources import opencode
from backup.sources._cline_family import extension_root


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
    note="Only the terminal program was tried, not the editor extension.",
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
        extension_root("kilocode.kilo-code"),
        Root("rules", places=("~/.kilocode",), credentials=("cli",)).containing(
            instructions("{rules,rules-*,workflows}/**/*.md")
        ),
    ),
    instructions=("**/AGENTS.md", ".{kilo,kilocode}/rules/**/*.md"),
)
