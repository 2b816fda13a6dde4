"""Following the recorded mappings from one machine's folder to the same folder on the others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from backup.identity.links import FolderMapping
from backup.paths import comparable, folders_above, is_folder, is_within, rebased
from backup.store import Header


class Twin(NamedTuple):
    """The same folder on some machine."""

    machine: str
    path: str
    is_named: bool = False  # the user mapped this very folder, rather than one above it


class TwinFinder:
    def __init__(
        self, headers: Mapping[str, Header], this: str, home: str, mappings: Mapping[str, Sequence[FolderMapping]]
    ) -> None:
        """`mappings` are by the machine that made them."""
        self._this, self._machines = this, [*sorted(headers.keys() - {this}), this]
        self._homes = {machine: header.home for machine, header in headers.items()} | {this: home}
        self._recorded = {machine: set(map(comparable, header.projects)) for machine, header in headers.items()}
        # By a machine, one of its folders and another machine. What that one says of its own folders counts first.
        self._routes: defaultdict[tuple[str, str, str], list[tuple[str, bool]]] = defaultdict(list)
        made = [(owner, one) for owner, own in mappings.items() for one in own]
        for owner, one in made:
            self._routes[owner, comparable(one.own), one.machine].append((one.theirs, one.found))
        for owner, one in made:
            self._routes[one.machine, comparable(one.theirs), owner] = [(one.own, one.found)]

    def twins(self, machine: str, path: str) -> list[Twin]:
        """The folder itself, and then the same one on other machines. Each is reached by its shortest route alone."""
        twins = [Twin(machine, path, is_named=True)]
        while more := self._mapped(twins) or self._in_same_place(twins):
            twins += more
        return twins

    def same_place(self, machine: str, path: str, other: str) -> str:
        """Without a mapping, one home stands for another."""
        home = self._homes.get(machine)
        return rebased(path, home, self._homes[other]) if home and is_within(path, home) else path

    def _unreached(self, twins: list[Twin]) -> list[str]:
        """This machine comes last, since a mapping of another may yet lead to it."""
        return [machine for machine in self._machines if all(twin.machine != machine for twin in twins)]

    def _mapped(self, twins: list[Twin]) -> list[Twin]:
        found = (one for other in self._unreached(twins) for twin in twins for one in self._across(twin, other))
        return list({(one.machine, one.path): one for one in found}.values())

    def _across(self, twin: Twin, other: str) -> list[Twin]:
        """The longest match wins. It has several ends if the other machine's folders were mapped to one."""
        for folder in folders_above(twin.path):
            if ends := self._routes.get((twin.machine, comparable(folder), other)):
                is_named = twin.is_named and folder == twin.path
                return [Twin(other, rebased(twin.path, folder, end), is_named and not found) for end, found in ends]
            if comparable(folder) == comparable(self._homes.get(twin.machine, "")):
                break  # a mapping of a folder above the home does not move it
        return []

    def _in_same_place(self, twins: list[Twin]) -> list[Twin]:
        for other in self._unreached(twins):
            for twin in twins:
                found = Twin(other, self.same_place(twin.machine, twin.path, other))
                is_recorded = comparable(found.path) in self._recorded.get(other, ())
                exists = is_recorded or (other == self._this and is_folder(found.path))
                if exists and not self._across(found, twin.machine):
                    return [found]
        return []
