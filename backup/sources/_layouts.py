"""The layouts that several agents share, and extractors for the usual ways of naming a conversation."""

import os
import re

from msgspec.structs import replace

from backup.agents.declaration import Database, Files, Table, instructions
from backup.agents.extractors import Extractor, FileProbe, field_of, in_file, in_path, named_after_project
from backup.files import open_regular
from backup.paths import project_of_uri
from backup.sources import claude_code, opencode, pi

_MAX_HEADER = 1 << 16
# In the user's folder of VS Code or a fork: copies of edited files, and the data of extensions, each named `a.b`.
EDITORS_OWN = (
    "{History,snippets,sync,profiles/*/snippets}",
    "{globalStorage,profiles/*/globalStorage,workspaceStorage/*}/*.*",
    "globalStorage/transferredChatSessions",
    "workspaceStorage/*/chatEditingSessions",
)

file_stem = in_path(r"([^/]+)\.\w+$")
before_first_dot = in_path(r"([^/.]+)\.[^/]+$")
in_dashed_folder = named_after_project(r"^projects/([^/]+)/", claude_code.dashed)
own_folder = in_path(r"([^/]+)/[^/]+$")
_folder_uri = in_file("workspace.json", "folder", below=r"workspaceStorage/[^/]+")

CLAUDE_PROJECTS = tuple(rule for rule in claude_code.SOURCE.roots[0].files if rule.patterns[0].startswith("projects/"))
PI_FILES: tuple[Files, ...] = (
    pi.sessions("sessions/**/*.jsonl"),
    instructions("{AGENTS,SYSTEM,APPEND_SYSTEM}.md", "prompts/*.md"),
)


def opencode_database(*patterns: str, more: tuple[Table, ...] = ()) -> Database:
    """A fork has migrations of its own, so a restore merges only into a database that the fork made."""
    return replace(opencode.DATABASE, patterns=patterns, tables=(*opencode.TABLES, *more), creatable=False)


def editor_keys(*keys: str) -> Database:
    """Some keys of a VS Code fork's state, whose other keys hold logins."""
    return Database(("{globalStorage,workspaceStorage/*}/state.vscdb",), (Table("ItemTable", key=("key",), only=keys),))


def workspace_folder(file: FileProbe) -> str | None:
    """The project of a workspace of VS Code or a fork, unless it is on another machine."""
    return project_of_uri(_folder_uri(file) or "")


def path_after(words: str) -> Extractor:
    """The path that follows some words in a JSON file, for an agent that names its folder only to its model."""
    pattern = re.escape(words) + r' *((?:[^"\\<\n]|\\\\|\\u[0-9a-f]{4})+)'

    def extract(file: FileProbe) -> str | None:
        found = re.search(pattern, file.text(file.path))
        path = found and field_of(f'["{found[1]}"]', "0")
        return path and re.sub(r"(?<=.)\\+", r"\\", path.strip())  # JSON within JSON doubles backslashes again

    return extract


def in_compressed_header(field: str) -> Extractor:
    """A field of the first line of a zstd file."""

    def extract(file: FileProbe) -> str | None:
        import zstandard

        with open_regular(os.path.join(file.root, file.path)) as frames:
            try:
                start = zstandard.ZstdDecompressor().stream_reader(frames).read(_MAX_HEADER)
            except zstandard.ZstdError:
                return None
        return field_of(start.partition(b"\n")[0], field)

    return extract


def unknown_project(file: FileProbe) -> None:
    """For a project's file in a folder that is named by a hash."""
