"""Finding a memory's copies on other machines, where the home and the project's folder may have other names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backup.paths import comparable, is_within
from backup.store import Header, Item, Store, StoredItem


class MemoryCopies(NamedTuple):
    copies: list[Item]
    namesakes: list[Item]  # in the same place on another machine, but with no line in common in any version


class _Branch(NamedTuple):
    tip: str
    header: Header
    items: Sequence[StoredItem]


def copies_of(store: Store, locations: Sequence[str]) -> MemoryCopies:
    """Another machine's file is a copy if it is in the same place, and has ever had some of the same text."""
    branches = [_Branch(tip, store.header(tip), list(store.items(tip))) for tip in store.tips().values()]
    texts = [(branch, stored) for branch in branches for stored in branch.items if stored.item.kind.is_text]
    going = [(branch, stored) for branch, stored in texts if stored.item.location in locations]
    namesakes: dict[str, Item] = {}
    taken = set(locations)
    for branch, memory in going:  # which grows, since a copy may have been copied on
        lines = _lines_ever(store, branch, memory)
        for other_branch, other in texts:
            if other.item.location in taken or not _is_same_place(branch, memory.item, other_branch, other.item):
                continue
            if lines.isdisjoint(_lines_ever(store, other_branch, other)):
                namesakes[other.item.location] = other.item
            else:
                going.append((other_branch, other))
                taken.add(other.item.location)
    copies = [stored.item for _, stored in going if stored.item.location not in locations]
    return MemoryCopies(copies, [item for location, item in namesakes.items() if location not in taken])


def _lines_ever(store: Store, branch: _Branch, memory: StoredItem) -> set[bytes]:
    """Without headings and front matter's rules, which unrelated memories have in common."""
    versions = (store.read(stored) for _, stored in store.versions(branch.tip, memory.folder))
    lines = {line.strip() for text in versions for line in text.removeprefix(b"\xef\xbb\xbf").splitlines()}
    return {line for line in lines if line.strip(b"-`") and not line.startswith(b"#")} or lines - {b""}


def _is_same_place(branch: _Branch, one: Item, other_branch: _Branch, other: Item) -> bool:
    if branch is other_branch or (one.source, one.slot, one.scope) != (other.source, other.slot, other.scope):
        return False
    if one.root != one.project and _root_names(branch.header, one).isdisjoint(_root_names(other_branch.header, other)):
        return False
    if not (one.project and other.project):
        return one.path == other.path
    if _path_in_project(one) != _path_in_project(other):
        return False
    return not set(_project_names(branch, one.project)).isdisjoint(_project_names(other_branch, other.project))


def _path_in_project(item: Item) -> list[str]:
    """In an agent's root, the second folder is the one that is named after the project."""
    names = item.path.split("/")
    return names if item.root == item.project else names[:1] + names[2:]


def _root_names(header: Header, item: Item) -> set[str]:
    """A root that is the agent's only one is the same on every machine, wherever it lies. Profiles are not."""
    roots = [root for root in header.roots if (root.source, root.slot) == (item.source, item.slot)]
    names = {_from_home(header, item.root), *(root.place for root in roots if root.path == item.root)}
    return names | {"the only one"} if len(roots) == 1 else names


def _project_names(branch: _Branch, project: str) -> Iterator[tuple[str, ...]]:
    """What stays the same when a project moves: its place in the home, its place in git, or its conversations."""
    facts = branch.header.projects.get(project)
    if facts and facts.repository and facts.root_commit:
        yield "git", facts.root_commit, comparable(project).removeprefix(comparable(facts.repository))
    yield "place", _from_home(branch.header, project)
    for item in (stored.item for stored in branch.items):
        # A short id is a counted one, which every machine gives out.
        if item.project == project and item.conversation and len(item.conversation) >= 16:
            yield "conversation", item.conversation


def _from_home(header: Header, path: str) -> str:
    if not is_within(path, header.home):
        return comparable(path)
    return "~" + comparable(path).removeprefix(comparable(header.home)).lower()
