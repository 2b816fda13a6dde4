"""Recorded paths, which may come from another system and so are compared as text."""

import os
import re

_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_VERBATIM = re.compile(r"^//\?/(?:(?=[a-z]:)|(unc/))")  # as Rust spells a resolved Windows path


def is_windows(path: str) -> bool:
    return _WINDOWS.match(path) is not None


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_windows(path)


def is_of_other_system(path: str) -> bool:
    """Whether it is a Linux or macOS path on Windows, or the other way round. `abspath` would spoil it."""
    return path.startswith("/") and not path.startswith("//") if os.name == "nt" else is_windows(path)


def comparable(path: str) -> str:
    """One spelling for equal paths: Windows ignores case and the direction of slashes."""
    if is_windows(path):
        path = _VERBATIM.sub(lambda match: "//" if match[1] else "", path.replace("\\", "/").lower())
    return path.rstrip("/")


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it, by whole components."""
    return (comparable(path) + "/").startswith(comparable(folder) + "/")


def is_folder(path: str | None) -> bool:
    """Whether a path, which may be another system's, is a folder here."""
    return path is not None and os.path.isabs(path) and os.path.isdir(path)


def folders_above(path: str) -> list[str]:
    """The path itself, and then each folder above it, up to the one below the root or the drive."""
    ends = [match.end() for match in re.finditer(r"[^\\/]+" if is_windows(path) else r"[^/]+", path)]
    return [path, *(path[:end] for end in reversed(ends[:-1]))]


def path_within(path: str, folder: str) -> str:
    """What remains of a path below a folder that holds it, with `/`."""
    depth = comparable(path).count("/") - comparable(folder).count("/")
    names = (path.replace("\\", "/") if is_windows(path) else path).rstrip("/").split("/")
    return "/".join(names[len(names) - depth :])


def rebased(path: str, old: str, new: str) -> str:
    """A path in or below the folder `old`, at the same place in `new`."""
    rest = path_within(path, old)
    return joined(new, rest) if rest else new


def database_uri(path: str | os.PathLike[str], options: str) -> str:
    """A file here, for SQLite. `Path.as_uri` would make a Windows server the URI's host, which SQLite refuses."""
    text = os.path.abspath(path).replace(os.sep, "/").replace("%", "%25").replace("?", "%3F").replace("#", "%23")
    return f"file://{'' if text.startswith('/') else '/'}{text}?{options}"


def path_of_uri(uri: str) -> str | None:
    """The path in a `file://` URI, unless it names another host. Editors write `file:///c%3A/src` for `c:/src`."""
    from urllib.parse import unquote

    found = re.fullmatch(r"file://(?:localhost)?(/.*|[A-Za-z]:.*)", unquote(uri, errors="surrogateescape"), re.DOTALL)
    return found and without_drive_slash(found[1])


def project_of_uri(uri: str) -> str | None:
    return usual_spelling(path_of_uri(uri))


def usual_spelling(path: str | None) -> str | None:
    """A Windows folder as agents in a terminal record it, so that it is one project for editors' agents too."""
    return path[0].upper() + path[1:].replace("/", "\\") if path and is_windows(path) else path


def without_drive_slash(path: str) -> str:
    """A URI's path starts with a slash even before a Windows drive."""
    return path[1:] if re.match(r"/[A-Za-z]:", path) else path


def joined(root: str, relative: str) -> str:
    if is_windows(root):
        return root.rstrip("\\/") + "\\" + relative.replace("/", "\\")
    return f"{root.rstrip('/')}/{relative}"
