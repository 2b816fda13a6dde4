"""aider. It appends to a Markdown log in the folder where it runs, and keeps no list of those."""

import os

from backup.agents.declaration import Root, Source, history

_CHAT = ".aider.chat.history.md"
_LOGS = (history(_CHAT, ".aider.input.history"),)
_MOST_FOLDERS, _DEEPEST = 500, 4
# On macOS, looking into most of these makes the system ask the user for permission.
_AVOIDED = ("AppData", "Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures", "node_modules")


def _projects_near(home: str) -> list[str]:
    """The folders with a log among the nearest below a home in which aider has run."""
    found: list[str] = []
    folders = [(home, 0)] if os.path.isdir(os.path.join(home, ".aider")) else []
    for folder, depth in folders:
        if depth and os.path.lexists(os.path.join(folder, _CHAT)):
            found.append(folder)
        is_repository = depth and os.path.lexists(os.path.join(folder, ".git"))
        if (room := _MOST_FOLDERS - len(folders)) and depth < _DEEPEST and not is_repository:
            folders += [(path, depth + 1) for path in _subfolders(folder)[:room]]
    return found


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            named = (entry for entry in entries if not entry.name.startswith(".") and entry.name not in _AVOIDED)
            return sorted(entry.path for entry in named if entry.is_dir(follow_symlinks=False))
    except OSError:
        return []


SOURCE = Source(
    id="aider",
    name="aider",
    start_with_prompt=("aider", "--read"),
    prompt_by="file",
    tried="0.86.2",
    note=(
        f"Its logs are looked for in known projects and the {_MOST_FOLDERS} folders nearest the home; "
        "name other folders under `projects` in the configuration. "
        "Logs repeat aider's command line, with any key given to --api-key."
    ),
    roots=(
        Root("projects", in_projects=True).containing(*_LOGS),
        Root("home", places=("~",)).containing(*_LOGS),
        Root("log", moved_by=("$AIDER_CHAT_HISTORY_FILE",), names_file=True).containing(*_LOGS),
    ),
    instructions=("CONVENTIONS.md",),
    projects=_projects_near,
)
