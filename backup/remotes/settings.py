"""The remotes in the configuration, each under `[remotes.NAME]`."""

import re
from collections.abc import Sequence

import msgspec

from backup.config import Section, check_section, mistake
from backup.context import Context
from backup.errors import Remedy, UsageError
from backup.remotes.locations import Location, masked, parse

NAME_RULE = "up to 40 letters, digits, `-` and `_`, starting with a letter or digit"


class _RemoteSection(Section, frozen=True):
    location: str
    plain: bool = False


class Remote(msgspec.Struct, frozen=True):
    name: str
    location: str  # may hold a password: print `shown`
    plain: bool = False

    @property
    def place(self) -> Location:
        return parse(self.location)

    @property
    def shown(self) -> str:
        return masked(self.location)


def is_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII) is not None


def list_remotes(context: Context) -> tuple[Remote, ...]:
    remotes = []
    for name, value in context.config.remotes.items():
        if not is_name(name):
            raise mistake(context.config_file, ("remotes", name), f"is not a name ({NAME_RULE})")
        entry = check_section(context.config_file, value, _RemoteSection, "remotes", name)
        try:
            remotes.append(Remote(name, parse(entry.location, context.home).text, entry.plain))
        except UsageError as error:
            raise mistake(context.config_file, ("remotes", name, "location"), f"is wrong ({error.message})") from None
    return tuple(remotes)


def find_remote(context: Context, name: str) -> Remote | None:
    return next((remote for remote in list_remotes(context) if remote.name.lower() == name.strip().lower()), None)


def named_remotes(context: Context, names: Sequence[str]) -> tuple[Remote, ...]:
    """These remotes or, given no names, all."""
    chosen = []
    for name in names:
        if not (remote := find_remote(context, name)):
            known = ", ".join(remote.name for remote in list_remotes(context))
            hint, remedy = (f"The remotes are: {known}.", None) if known else ("", Remedy.ADD_REMOTE)
            raise UsageError(f"there is no remote named `{masked(name)}`", hint, remedy=remedy)
        chosen.append(remote)
    return tuple(dict.fromkeys(chosen)) or list_remotes(context)
