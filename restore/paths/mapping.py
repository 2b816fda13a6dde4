"""Turning one machine's paths into another's, by whole components, between POSIX and Windows too."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

from backup.paths import is_absolute, is_windows, path_of_uri

Pair = tuple[str, str]

_VERBATIM = re.compile(r"\\\\\?\\(?=[A-Za-z]:)")  # as Rust spells a resolved Windows path


class PathMap:
    """The longest match wins and, among equals, the last given. False if it changes no path."""

    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        self._pairs = {_key(old): (old, new) for old, new in pairs if is_absolute(old)}
        self._changes = any(key != _key(new) for key, (_, new) in self._pairs.items())

    def __bool__(self) -> bool:
        return self._changes

    def __call__(self, path: str) -> str:
        """The new path, or the very same text where no pair applies. A `file://` URI stays one."""
        if not self._changes:
            return path
        if path.startswith("file:///"):
            return self._uri(path)
        if not (pair := self.match(path)) or _key(pair[0]) == _key(pair[1]):
            return path
        old, new = pair
        separator = "\\" if is_windows(new) and "/" not in new else "/"
        rest = _components(path)[len(_key(old)) :]
        return separator.join([new.rstrip(separator), *rest]) if rest else new

    @property
    def pairs(self) -> list[Pair]:
        return list(self._pairs.values())

    def match(self, path: str) -> Pair | None:
        key = _key(path) if self._pairs and is_absolute(path) else ()
        return next(filter(None, (self._pairs.get(key[:size]) for size in range(len(key), 0, -1))), None)

    def plus(self, *pairs: Pair) -> "PathMap":
        return PathMap([*self.pairs, *pairs])

    def _uri(self, uri: str) -> str:
        path = path_of_uri(uri) or ""
        if (new := self(path)) == path:
            return uri
        new = "/" + new.replace("\\", "/") if is_windows(new) else new
        return "file://" + quote(new, safe="/:", errors="surrogateescape")


def is_plain(path: str) -> bool:
    """Whether a recorded path is absolute, and means what it seems to."""
    return is_absolute(path) and "\0" not in path and not {".", ".."} & set(_components(path))


def _components(path: str) -> list[str]:
    """The first says what the path starts from: `/`, a drive, or `\\\\` for a server."""
    if not is_windows(path):
        return ["/", *filter(None, path.split("/"))]
    path = _VERBATIM.sub("", path, 1)
    parts = list(filter(None, re.split(r"[\\/]", path)))
    return ["\\\\", *parts] if path.startswith("\\\\") else parts


@lru_cache(maxsize=4096)
def _key(path: str) -> tuple[str, ...]:
    return tuple(_components(path.lower() if is_windows(path) else path))
