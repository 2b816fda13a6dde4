"""Cursor's command line: a transcript and a database for each chat."""

import os
import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions
from backup.agents.extractors import first_of, in_file, in_path, named_after_project
from backup.sources._layouts import file_stem

CHATS_FOLDER = r"^chats/([^/]+)/"
PROJECTS_FOLDER = r"^projects/(?!agent-transcripts/)([^/]+)/"  # a run without a workspace has no such folder


def chats_folder(project: str) -> str:
    import hashlib

    return hashlib.md5(os.fsencode(project), usedforsecurity=False).hexdigest()


def projects_folder(project: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")


_chat = in_path(r"^chats/[^/]+/([^/]+)/")
_project = first_of(in_file("meta.json", "cwd"), named_after_project(CHATS_FOLDER, chats_folder))
_in_named_folder = named_after_project(PROJECTS_FOLDER, projects_folder)

SOURCE = Source(
    id="cursor-cli",
    name="Cursor CLI",
    start_with_prompt=("cursor-agent",),
    roots=(
        Root(
            "data",
            places=("~/.cursor", "CONF/cursor"),
            added_by=("$CURSOR_CONFIG_DIR",),
            unwanted=("projects/*/{terminals,mcps,canvases}", "ai-tracking", "skills-cursor"),
        ).containing(
            history(
                "projects/{*/,}agent-transcripts/**/*.{jsonl,txt}", conversation=file_stem, project=_in_named_folder
            ),
            history("projects/*/agent-tools/*.txt", project=_in_named_folder),
            history("plans/**/*.md", rewritten=True),
            history("prompt_history.json", derived=True),
            instructions("{rules,commands,agents}/**/*.{md,mdc}"),
            history("chats/*/*/meta.json", conversation=_chat, project=_project, rewritten=True),
            Database(
                ("chats/*/*/store.db",),
                (Table("blobs", key=("id",)), Table("meta", key=("key",))),
                creatable=True,
                conversation=_chat,
                project=_project,
            ),
        ),
    ),
    instructions=(".cursor/rules/**/*.{md,mdc}", "**/AGENTS.md"),
    note="The Cursor editor's plans and transcripts are in the same folder, and belong to this source.",
)
