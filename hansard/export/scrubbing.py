"""Takes the user's patterns and home folders out of text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from backup.errors import UsageError
from backup.paths import is_windows
from hansard.wording.answers import arguments_of
from memory.index.records import IndexedCall
from memory.replay.cleaning import encoded

MARK = "[redacted]"
# These hold Hansard's own words, on which the documents' layout rests.
_OWN_FIELDS = frozenset({"role", "relation", "source", "parent_source"})


def compiled(pattern: str) -> re.Pattern[str]:
    """In any letter case, since a name that slips through does more harm than a word too many that goes."""
    try:
        return re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        hint = "Put a backslash before each of . * + ? ( ) [ ] that stands for itself."
        raise UsageError(f"`{pattern}` is not a regular expression: {error}", hint) from None


class TextScrubber:
    def __init__(self, patterns: Sequence[re.Pattern[str]], homes: Iterable[str]) -> None:
        self.matches: Counter[str] = Counter()  # by pattern
        self.homes = 0
        self._patterns = patterns
        spellings = [one for home in sorted(homes, key=len, reverse=True) for one in _spellings(home)]
        self._home = re.compile("|".join(spellings) or "(?!)")

    def record(self, value: Any) -> Any:
        """A record of the index with every text in it scrubbed, so that a new field cannot be overlooked."""
        if isinstance(value, IndexedCall):
            return self._fields(value._replace(arguments=""))._replace(arguments=self._arguments(value))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._fields(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self.record, value))
        return self._json(value) if isinstance(value, str | dict) else value

    def text(self, text: str) -> str:
        pieces = []
        for piece in self._between_matches(text):
            shortened, count = self._home.subn("~", piece)
            self.homes += count
            # A pattern may spell a path as it was recorded, or with the `~` that the export shows.
            pieces += self._between_matches(shortened) if count else [piece]
        return MARK.join(pieces)

    def _fields(self, record: Any) -> Any:
        fields = record._asdict().items()
        return record._replace(**{name: self.record(value) for name, value in fields if name not in _OWN_FIELDS})

    def _arguments(self, call: IndexedCall) -> str:
        """Value by value, so that a pattern meets the text rather than its escapes, and the JSON stays whole."""
        parsed = arguments_of(call)
        return encoded(self._json(parsed)) if isinstance(parsed, dict | list) else self.text(call.arguments)

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self._json(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._json, value))
        if value is None or isinstance(value, bool):
            return value
        scrubbed = self.text(str(value))
        return value if scrubbed == str(value) else scrubbed

    def _between_matches(self, text: str) -> list[str]:
        """All patterns look at the same text, so that one's mark neither hides another's match nor is matched."""
        spans = []
        for pattern in self._patterns:
            found = [match.span() for match in pattern.finditer(text) if match[0]]
            self.matches[pattern.pattern] += len(found)
            spans += found
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces.append(text[done:start])
            done = max(done, end)
        return [*pieces, text[done:]]


def _spellings(home: str) -> list[str]:
    """Patterns for a home: as a path, and with the dashes that agents use to name a folder after a project."""
    parts = [part for part in re.split(r"[\\/]", home) if part]
    if len(parts) < (2 if is_windows(home) else 1):  # The root of a disk would stand for every path.
        return []
    # In output that holds JSON, a path may follow an escaped line break, and its separators may be escaped.
    start, separator = r"(?:(?<![\w.~-])|(?<=\\[nrt])|(?<=\s-[A-Z]))", r"(?:\\{0,4}/|\\{1,4})"
    path = separator.join(map(re.escape, parts))
    path = f"(?i:{path})" if is_windows(home) else rf"\\?/{path}"
    dashed = re.sub("[^A-Za-z0-9]", "-", home)
    return [rf"{start}{path}(?![\w-]|\.\w)", rf"(?<=[\\/])-?{dashed}(?=[-\\/])"]
