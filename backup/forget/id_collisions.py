"""Conversations that share a counted id. One tombstone covers them all, so they go together or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

Key = tuple[str, str]  # a conversation's source and id


class IdCollisions:
    def __init__(self, own_ids: Mapping[Key, str], stored: Iterable[Key]) -> None:
        groups: defaultdict[Key, set[Key]] = defaultdict(set)
        for (source, id), own_id in own_ids.items():
            groups[source, own_id].add((source, id))
        # The rest are kept inside their parents' files, and go with those.
        self.groups = {shared: groups[shared] for shared in stored if shared in groups}

    def told_apart(self, keys: set[Key]) -> set[Key]:
        """With each shared id replaced by the ids that the user is shown."""
        return {one for key in keys for one in self.groups.get(key, [key])}

    def whole(self, keys: set[Key]) -> tuple[set[Key], dict[Key, list[str]]]:
        """Those that can go, and those that must stay, each with all the ids of its group."""
        going = set(keys)
        spared: dict[Key, list[str]] = {}
        for shared, group in self.groups.items():
            if group <= keys:
                going.add(shared)
            elif asked := group & keys or (group if shared in keys else set()):
                going -= {shared, *group}
                spared |= dict.fromkeys(sorted(asked), sorted(id for _, id in group))
        return going, spared


def way_to_forget(ids: list[str]) -> str:
    return " ".join(f"--conversation {id}" for id in ids)
