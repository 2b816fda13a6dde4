"""Cursor keeps all chats in one database, and lists under a project those that name its workspace's id."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from backup.agents.json_lists import VALUE_COLUMN, compact_text
from backup.paths import is_windows
from restore.agents._vscode import EDITOR, VsCode, fs_path, workspace_id
from restore.entry import Entry
from restore.fixes import Values

_FIELD = "workspaceIdentifier"


class Cursor(VsCode):
    def row(self, entry: Entry, table: str, values: Values) -> Values:
        value = values.get(VALUE_COLUMN)
        text = value.decode("utf-8", "replace") if isinstance(value, bytes) else value
        if not isinstance(text, str) or f'"{_FIELD}"' not in text:
            return values
        try:
            document = json.loads(text)
            chats = [document, *document.get("allComposers", ())]
            moved = [chat for chat in chats if _relocate(entry, chat.get(_FIELD))]
        except (ValueError, AttributeError, TypeError, RecursionError):
            return values
        if not moved:
            return values
        text = compact_text(document)
        values = {**values, VALUE_COLUMN: text.encode() if isinstance(value, bytes) else text}
        if "workspaceId" in values and isinstance(id := moved[0][_FIELD].get("id"), str):
            values["workspaceId"] = id
        return values


def _relocate(entry: Entry, workspace: Any) -> bool:
    """Change a local folder's identifier to the one that it has here. False if it is that already."""
    uri = workspace.get("uri") if isinstance(workspace, dict) else None
    if not isinstance(uri, dict) or uri.get("scheme", "file") != "file" or not isinstance(uri.get("fsPath"), str):
        return False
    before = workspace.get("id"), uri["fsPath"]
    if (folder := fs_path(entry.map(uri["fsPath"]))) != uri["fsPath"]:
        path = "/" + folder.replace("\\", "/") if is_windows(folder) else folder
        spellings = {"fsPath": folder, "path": path, "external": "file://" + quote(path, errors="surrogateescape")}
        uri.update({name: spelling for name, spelling in spellings.items() if name in uri})
    if "id" in workspace and (id := entry.planning.once((__name__, folder), lambda: workspace_id(folder))):
        workspace["id"] = id
    return before != (workspace.get("id"), uri["fsPath"])


FIXES = replace(Cursor(**vars(EDITOR)), columns={"composerHeaders": (f"value.{_FIELD}",)})
