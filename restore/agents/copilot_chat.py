"""VS Code lists the chats in the index of the folder that it opens for a project."""

from dataclasses import replace

from restore.agents._vscode import EDITOR

FIXES = replace(EDITOR)
