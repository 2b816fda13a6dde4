"""The files that the configuration excludes by their paths."""

import os
from collections.abc import Iterable
from contextlib import suppress

from backup.agents.allowlist import Patterns
from backup.config import mistake
from backup.context import Context
from backup.files import load_state, save_state

# For each pattern that a whole backup has tried, whether it has ever matched a file.
_FILE = "patterns.json"


class ExcludedPatterns:
    def __init__(self, context: Context, patterns: Iterable[str] | None = None) -> None:
        """By default, all of the configuration's."""
        patterns = context.config.exclude.patterns if patterns is None else patterns
        self._home = os.path.join(context.home, "")
        self._patterns = Patterns(map(self._from_home, patterns), anchored=False)
        try:
            self._patterns.match("")
        except ValueError as error:
            raise mistake(context.config_file, ("exclude", "patterns"), f"has a bad pattern ({error})") from None

    def cover(self, root: str, path: str) -> bool:
        """A pattern may start at the file's root or at the home."""
        if not self._patterns.lines:
            return False
        return self._patterns.match(path) or self._patterns.match(self._from_home(os.path.join(root, path)).lstrip("/"))

    def _from_home(self, path: str) -> str:
        path = path.strip()
        for start in (self._home, "~/", "~\\"):
            if path.startswith(start):
                path = "/" + path.removeprefix(start)
        return path.replace(os.sep, "/")


class PatternMatches:
    """Finds the patterns that match nothing. Each is tried on every file once, and then only on what changes."""

    def __init__(self, context: Context) -> None:
        self._context = context
        patterns = [one for one in context.config.exclude.patterns if one.strip() and not one.strip().startswith("#")]
        self._before = _load(context) if patterns else {}
        self._matched = {pattern: self._before.get(pattern, False) for pattern in patterns}
        waiting = (pattern for pattern, has_matched in self._matched.items() if not has_matched)
        self._waiting = {one: ExcludedPatterns(context, [one.strip().removeprefix("!")]) for one in waiting}

    def try_on(self, root: str, path: str) -> None:
        for pattern in [pattern for pattern, alone in self._waiting.items() if alone.cover(root, path)]:
            self._matched[pattern] = True
            del self._waiting[pattern]

    def finish(self, files: Iterable[tuple[str, str]], *, save: bool) -> list[str]:
        """`files` has the root and path of every file that a whole backup has found. Returns the unmatched."""
        if self._waiting.keys() - self._before.keys():
            for root, path in files:
                self.try_on(root, path)
        if save and self._matched != self._before:
            with suppress(OSError):  # the next backup works it out again
                save_state(self._context.state_dir / _FILE, self._matched)
        return list(self._waiting)


def unmatched_patterns(context: Context) -> list[str]:
    """As of the last whole backup."""
    matched = _load(context)
    return [pattern for pattern in context.config.exclude.patterns if not matched.get(pattern, True)]


def _load(context: Context) -> dict[str, bool]:
    return load_state(context.state_dir / _FILE, dict[str, bool]) or {}
