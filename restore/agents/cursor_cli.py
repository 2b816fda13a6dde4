"""Cursor's command line finds a chat, and its transcript, in folders that are named after the project."""

from backup.sources.cursor_cli import CHATS_FOLDER, PROJECTS_FOLDER, chats_folder, projects_folder
from restore.entry import Entry
from restore.fixes import Fields, Fixes, ProjectFolder

_TRANSCRIPTS = ProjectFolder(PROJECTS_FOLDER, projects_folder)


class CursorCli(Fixes):
    def path(self, entry: Entry) -> str | None:
        path = super().path(entry)
        if path and entry.moved and entry.project:
            return _TRANSCRIPTS.renamed(path, projects_folder(entry.project))
        return path

    def identity(self, path: str) -> str:
        return _TRANSCRIPTS.renamed(super().identity(path), "")


FIXES = CursorCli(
    folder=ProjectFolder(CHATS_FOLDER, chats_folder),
    fields=(Fields("chats/*/*/meta.json", ("cwd",), document=True),),
    sign_in="cursor-agent login",
)
