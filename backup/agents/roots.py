"""Finding a source's roots on this machine."""

import errno
import glob
import os
import re
import sys
from collections.abc import Iterator

import msgspec

from backup.agents.allowlist import alternatives
from backup.agents.declaration import Root, Source
from backup.context import Context
from backup.system import is_out_of_reach

_XDG = {
    "DATA": ("XDG_DATA_HOME", ".local/share"),
    "CONF": ("XDG_CONFIG_HOME", ".config"),
    "STATE": ("XDG_STATE_HOME", ".local/state"),
    "CACHE": ("XDG_CACHE_HOME", ".cache"),
}
_SYSTEM = re.compile(r"(linux|darwin|win32):")


class FoundRoot(msgspec.Struct, frozen=True):
    source: Source
    root: Root
    path: str
    place: str
    only_file: str | None = None  # set where a variable named one file in this folder
    is_configured: bool = False  # the agent's settings name it, so it may hold other things too


def find_roots(context: Context, source: Source) -> list[FoundRoot]:
    """The roots that are there, readable or not. A folder with two names is taken once, by the first."""
    found: dict[tuple[str, str], FoundRoot] = {}
    for candidate in candidate_roots(context, source):
        if is_present(candidate.path):
            found.setdefault((candidate.root.slot, os.path.realpath(candidate.path)), candidate)
    return list(found.values())


def candidate_roots(context: Context, source: Source) -> Iterator[FoundRoot]:
    """Where the source's roots are or would be. For each slot, the first is the one that its agent uses."""
    selected = selected_roots(context, source)
    for root in source.roots:
        if selected and not root.in_projects and not root.names_file:
            yield from (FoundRoot(source, root, path, f"${source.variable}") for path in selected)
        elif not selected:
            moved = [place for place in root.moved_by if expand(context, place)][:1]
            for place in (*root.added_by, *(moved or root.places)):
                for one in alternatives(place):
                    yield from _at_place(context, source, root, one)


def selected_roots(context: Context, source: Source) -> list[str]:
    chosen = (path.strip() for path in context.environ.get(source.variable, "").split(os.pathsep))
    return [os.path.abspath(os.path.expanduser(path)) for path in chosen if path]


def root_variables(source: Source) -> set[str]:
    """Every environment variable that can change where the source's roots are."""
    places = (place for root in source.roots for place in (*root.places, *root.moved_by, *root.added_by))
    return {source.variable, *(name for place in places for name in re.findall(r"\$(\w+)", place))}


def expand(context: Context, place: str) -> str | None:
    """A place as a path here, or None if it is another system's or its variable is not set."""
    base, rest = _split(context, place)
    return os.path.abspath(os.path.join(base, rest)) if base else None


def is_present(path: str) -> bool:
    """False only if it is certain that nothing is there. Denied is not deleted."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return is_out_of_reach(path)
    except ValueError:  # a recorded name that no file can have
        return False
    except OSError as error:
        return error.errno != errno.ENAMETOOLONG
    return True


def _at_place(context: Context, source: Source, root: Root, place: str) -> Iterator[FoundRoot]:
    base, rest = _split(context, place)
    if not base:
        return
    if "*" in rest:
        start = place.removesuffix(rest)
        for match in sorted(glob.glob(rest, root_dir=base, include_hidden=True)):
            path = os.path.abspath(os.path.join(base, match))
            marked = not root.markers or any(is_present(os.path.join(path, marker)) for marker in root.markers)
            if marked and os.path.isdir(path):
                yield FoundRoot(source, root, path, start + match.replace(os.sep, "/"))
    elif not root.names_file:
        path = os.path.abspath(os.path.join(base, rest))
        if root.configured and (not root.configured_in or place == root.places[0]):
            # These have the same place, so that a restore puts them wherever that agent looks on another machine.
            for folder in root.configured(expand(context, root.configured_in) or path):
                yield FoundRoot(source, root, os.path.abspath(folder), place, is_configured=True)
        yield FoundRoot(source, root, path, place)
    elif os.path.isabs(file := os.path.join(expand(context, root.relative_to) or "", base)):
        folder, name = os.path.split(os.path.normpath(file))
        yield FoundRoot(source, root, folder, place, name)


def _split(context: Context, place: str) -> tuple[str | None, str]:
    if system := _SYSTEM.match(place):
        if system[1] != (sys.platform if sys.platform in ("darwin", "win32") else "linux"):
            return None, ""
        place = place[system.end() :]
    if os.path.isabs(place):
        anchor = os.path.splitdrive(place)[0] + os.sep
        return anchor, place[len(anchor) :]
    name, _, rest = place.partition("/")
    return _base(context, name), rest


def _base(context: Context, name: str) -> str | None:
    def variable(key: str) -> str:
        return context.environ.get(key, "").strip()

    home = str(context.home)
    if name == "~":
        return home
    if name.startswith("$"):
        return os.path.expanduser(variable(name[1:])) or None
    if name == "LOCAL":
        return (variable("LOCALAPPDATA") or f"{home}/AppData/Local") if sys.platform == "win32" else None
    if name == "APP" and sys.platform == "win32":
        return variable("APPDATA") or f"{home}/AppData/Roaming"
    if name == "APP" and sys.platform == "darwin":
        return f"{home}/Library/Application Support"
    if (xdg := _XDG.get("CONF" if name == "APP" else name)) is None:
        return None
    return variable(xdg[0]) if os.path.isabs(variable(xdg[0])) else f"{home}/{xdg[1]}"
