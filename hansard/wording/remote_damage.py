"""The way out of damage in a remote that a push has not repaired."""

import os
from collections.abc import Mapping

from backup.remotes.way_out import WayOut
from hansard.wording.text import quoted, tilde


def replacing_remote(name: str, *, plain: bool) -> str:
    name, option = quoted(name), " --plain" if plain else ""
    return (
        f"make a new, empty repository, and on each machine that uses this one run `hansard remote remove {name}` and "
        f"`hansard remote add {name} NEW-LOCATION{option}`"
    )


def way_out(name: str, facts: Mapping[str, str]) -> str:
    """Leads up to another push, and has no full stop."""
    way = WayOut(facts["way_out"])
    if way in (WayOut.REPLACE_PLAIN, WayOut.REPLACE_ENCRYPTED):
        return f"If a push does not repair it, {replacing_remote(name, plain=way is WayOut.REPLACE_PLAIN)}"
    location, epoch = facts["location"], facts["epoch"]
    rescue = f"keep what can be read with `hansard pull {quoted(name)}`"
    if way is WayOut.DELETE_BRANCH:
        rescue = f"try `hansard pull {quoted(name)}` (git may send nothing of a damaged branch)"
        deletion = f"`git push {quoted(location)} --delete {quoted(epoch)}`, run in any git repository"
    elif way is WayOut.DELETE_WITH_RCLONE:
        folder = location + epoch if location.endswith((":", "/")) else f"{location}/{epoch}"
        deletion = f"`rclone purge {quoted(folder)}`"
    else:
        deletion = f"deleting the folder {tilde(os.path.normpath(os.path.join(location, epoch)))}"
    return (
        "A push from a machine that has those snapshots repairs it. "
        f"If none has, {rescue}, and give up the rest for good by {deletion}"
    )
