"""Where VS Code and its forks keep the user's data, and with it that of every extension."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from backup.agents.declaration import Root
from backup.agents.extractors import field_of
from backup.files import open_regular

# A place is recorded as it is spelt here, and a restore looks for that spelling. So these may only be added to.
_FLATPAKS = {
    "Code": "com.visualstudio.code",
    "Code - Insiders": "com.visualstudio.code.insiders",
    "VSCodium": "com.vscodium.codium",
}
_INSTALLATIONS = tuple(
    (f"APP/{name}/User", f"linux:~/.var/app/{app}/config/{name}/User") for name, app in _FLATPAKS.items()
)
_BUILDS = (*(place for places in _INSTALLATIONS for place in places), "APP/Code - OSS/User")
_FORKS = tuple(f"APP/{name}/User" for name in ("Cursor", "Windsurf", "Windsurf - Next", "Kiro", "Antigravity"))
_BUILDS_SERVERS = (
    *(f"~/.{name}/data/User" for name in ("vscode-server", "vscode-server-insiders", "vscodium-server")),
    "~/.vscode-remote/data/User",  # in a codespace
    "DATA/code-server/User",
)
_FORKS_SERVERS = tuple(f"~/.{name}-server/data/User" for name in ("cursor", "windsurf", "kiro", "antigravity"))

VS_CODE = (*_BUILDS, *_BUILDS_SERVERS)
DESKTOP_EDITORS = (*_BUILDS, *_FORKS)
SERVERS = (*_BUILDS_SERVERS, *_FORKS_SERVERS)
EDITORS = (*DESKTOP_EDITORS, *SERVERS)

_MAX_SETTINGS = 4 << 20
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'


def in_editors(slot: str, editors: tuple[str, ...], *folders: str) -> Root:
    """A root with these folders in each editor. Without any, it is the editor's own folder."""
    places = tuple(f"{editor}/{folder}" for editor in editors for folder in folders) or editors
    return Root(slot, places, installations=_INSTALLATIONS)


def is_server(folder: str) -> bool:
    """Whether this is the user's folder of an editor that is reached from another machine, or from a browser."""
    return folder.replace("\\", "/").endswith(tuple(place[place.index("/") :] for place in SERVERS))


def folders_in_setting(name: str) -> Callable[[str], Iterator[str]]:
    """For `Root.configured`: what a setting names, in any profile of the editor that holds an extension's folder."""

    def folders(extension_folder: str) -> Iterator[str]:
        storage = os.path.dirname(extension_folder)
        if os.path.basename(storage) == "globalStorage" and os.path.isdir(user := os.path.dirname(storage)):
            values = (_setting(os.path.join(folder, "settings.json"), name) for folder in _settings_folders(user))
            yield from (value for value in values if value and os.path.isabs(value) and "\0" not in value)

    return folders


def _settings_folders(user: str) -> Iterator[str]:
    yield os.path.join(os.path.dirname(user), "Machine")  # a server's own settings
    yield user
    with suppress(OSError):
        profiles = os.path.join(user, "profiles")
        yield from (os.path.join(profiles, name) for name in sorted(os.listdir(profiles)))


def _setting(path: str, name: str) -> str | None:
    """The editor reads as much as it can of a file with comments, trailing commas or mistakes, and so does this."""
    try:
        with open_regular(path) as file:
            text = file.read(_MAX_SETTINGS).decode("utf-8-sig", "surrogateescape")
    except OSError:
        return None
    if name not in text:
        return None
    tokens = re.findall(rf"//[^\r\n]*|(?s:/\*.*?(?:\*/|\Z))|{_STRING}|\S", text)
    words = [token for token in tokens if not token.startswith("/")]
    triples = zip(words, words[1:], words[2:], strict=False)
    values = [value for key, colon, value in triples if (key, colon) == (f'"{name}"', ":")]
    return field_of(f"[{values[-1]}]", "0") if values else None
