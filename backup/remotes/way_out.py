"""What is left to the user when a push cannot repair a remote."""

from enum import StrEnum
from pathlib import Path

from backup.context import Context
from backup.errors import Problem
from backup.machine import known_id
from backup.remotes.carriers import FOLDERS
from backup.remotes.settings import Remote


class WayOut(StrEnum):
    REPLACE_PLAIN = "replace-plain"
    REPLACE_ENCRYPTED = "replace-encrypted"
    # These give up an epoch of another machine, or of an id that this one has left.
    DELETE_FOLDER = "delete-folder"
    DELETE_BRANCH = "delete-branch"
    DELETE_WITH_RCLONE = "delete-with-rclone"


def way_out_facts(context: Context, remote: Remote, problem: Problem) -> dict[str, str]:
    """Empty for damage that this machine's next push repairs."""
    from backup.store import Store
    from backup.store.partial import is_object_id

    place = remote.place
    if remote.plain or is_object_id(problem.path):
        return {"way_out": WayOut.REPLACE_PLAIN if remote.plain else WayOut.REPLACE_ENCRYPTED}
    steps = problem.path.split("/")
    if len(steps) < 3 or steps[0] != FOLDERS or steps[1] == known_id(context):
        return {}
    if place.kind == "rclone":
        way = WayOut.DELETE_WITH_RCLONE
    else:
        way = WayOut.DELETE_BRANCH if place.kind == "git" or Store.exists(Path(place.address)) else WayOut.DELETE_FOLDER
    return {"way_out": way, "location": remote.shown.removeprefix("rclone:"), "epoch": "/".join(steps[:3])}
