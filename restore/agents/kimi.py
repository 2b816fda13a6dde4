"""Kimi Code names a folder after each project, and resumes a session only if its state and its log agree with that."""

from backup.sources.kimi import BINDING_LINES, hashed, workspace_id
from restore.entry import Entry
from restore.files.content import Content, edit_lines
from restore.files.json_fields import Changes, change_fields, read_field
from restore.fixes import Fields, Fixes, ProjectFolder, path_change

_WORKSPACE = ProjectFolder(r"^sessions/(wd_[^/]+)/", workspace_id)
_HASHED = ProjectFolder(r"^(?:sessions|user-history)/([0-9a-f]{32})\b", hashed)
_BINDING = Fields("sessions/*/*/agents/*/wire.jsonl", ("environmentDisclosure.cwd",), marks=BINDING_LINES)


class Kimi(Fixes):
    def path(self, entry: Entry) -> str | None:
        if entry.moved and entry.project and _HASHED.find(entry.item.path):
            return _HASHED.renamed(entry.item.path, hashed(entry.project))
        return super().path(entry)

    def identity(self, path: str) -> str:
        return _HASHED.renamed(super().identity(path), "")

    def content(self, entry: Entry, raw: Content) -> Content:
        if entry.map and entry.item.path == "session_index.jsonl":
            return lambda: edit_lines(raw(), lambda line: _index_line(entry, line), (b'"workDir"',))
        return super().content(entry, raw)

    def changes(self, entry: Entry, fields: Fields) -> Changes:
        changes, old, new = super().changes(entry, fields), entry.item.project, entry.project
        if fields is not _BINDING or not new or new == old:
            return changes
        # A resumed session sends its recorded system prompt, which tells the model where it is.
        before, after = (f"working directory is `{path}`" for path in (old, new))
        return {
            **changes,
            "workspaceId": lambda _: workspace_id(new),
            "systemPrompt": lambda text: text.replace(before, after) if isinstance(text, str) else text,
        }


def _index_line(entry: Entry, line: bytes) -> bytes:
    if not isinstance(project := read_field(line, "workDir"), str):
        return line
    old, new = workspace_id(project), workspace_id(entry.map(project))
    folder = {"sessionDir": lambda path: entry.map(path).replace(old, new) if isinstance(path, str) else path}
    return change_fields(line, {"workDir": path_change(entry), **folder})


FIXES = Kimi(
    folder=_WORKSPACE,
    fields=(_BINDING, Fields("sessions/wd_*/*/state.json", ("cwd", "workDir", "agents.main.homedir"), document=True)),
    sign_in="kimi login",
)
