"""The files that the configuration excludes by their paths."""

import os

from backup.agents.allowlist import Patterns
from backup.config import mistake
from backup.context import Context


class ExcludedPatterns:
    def __init__(self, context: Context) -> None:
        self._home = os.path.join(context.home, "")
        self._patterns = Patterns(map(self._from_home, context.config.exclude.patterns), anchored=False)
        try:
            self._patterns.match("")
        except ValueError as error:
            raise mistake(context.config_file, ("exclude", "patterns"), f"has a bad pattern ({error})") from None

    def cover(self, root: str, path: str) -> bool:
        """A pattern may start at the file's root or at the home."""
        return self._patterns.match(path) or self._patterns.match(self._from_home(os.path.join(root, path)).lstrip("/"))

    def _from_home(self, path: str) -> str:
        path = path.strip()
        for start in (self._home, "~/", "~\\"):
            if path.startswith(start):
                path = "/" + path.removeprefix(start)
        return path.replace(os.sep, "/")
