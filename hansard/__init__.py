"""The faces: command line, MCP server, hooks and web app.

Every way of starting Hansard imports this module first, so it puts the module search path in order.
"""

import os
import sys

_HOME = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_OTHER_PACKAGES = ("backup", "memory", "restore")


def python_options() -> list[str]:
    """The options with which to start this Python again, so that nothing in a project runs in place of Hansard.

    Only -E keeps out a project's own `hansard.py`, but it hides variables that this installation may depend on.
    """
    needed = any(map(os.environ.get, ("PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONUSERBASE", "PYTHONUTF8")))
    return ["-P"] if needed or _python_path() & set(sys.path) else ["-E", "-P"]


def _python_path() -> set[str]:
    value = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    return {_absolute(entry) for entry in value.split(os.pathsep)} if value else set()


def _absolute(folder: str) -> str:
    try:
        return os.path.abspath(folder)
    except OSError:  # the current folder has been deleted
        return folder


def _holds_libraries(folder: str) -> bool:
    """Whether an installer filled this folder, and with nothing that has the name of a package of ours."""
    try:
        names = os.listdir(folder)
    except OSError:
        return False
    clashes = any(name.partition(".")[0] in _OTHER_PACKAGES for name in names)
    return not clashes and any(name.endswith(".dist-info") for name in names)


def _search_projects_last() -> None:
    """Python searches PYTHONPATH and the starting folder first, where a `backup.py` or `json.py` would replace ours.

    The variable itself stays as it is, for the programs that we start on the user's behalf.
    """
    added = _python_path() | (set() if sys.flags.safe_path else set(map(_absolute, sys.path[:1])))
    current = _absolute("")
    first, last = [], []
    for entry in sys.path:
        folder = _absolute(entry)
        if folder not in added or folder == _HOME or (folder != current and _holds_libraries(folder)):
            first.append(entry)
        # The current folder is left out, since even from the last place it would answer libraries' optional imports.
        elif folder != current or _holds_libraries(folder):
            last.append(entry)
    sys.path[:] = first + last


_search_projects_last()
