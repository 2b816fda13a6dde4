"""Conversations from an account's export, in which an edited prompt or a new attempt at a reply starts a branch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from memory.readers.base import Bundle, File, Record


def copies_in(bundle: Bundle) -> list[tuple[File, Record]]:
    """The conversation as each export had it, the newest last. Another is stored only if it had more messages."""
    files = sorted(bundle.find("conversations/*.json"), key=lambda file: (file.mtime or 0, file.size))
    return [(file, record) for file in files if isinstance(record := bundle.document(file), dict)]


def in_reading_order(parents: Mapping[str, Any], leaf: Any) -> Iterator[tuple[str, bool]]:
    """Each node, and whether it is off the path to `leaf`. An abandoned branch precedes its replacement."""
    known = {
        node: parent if isinstance(parent, str) and parent in parents else None for node, parent in parents.items()
    }
    current: set[str] = set()
    at = leaf if isinstance(leaf, str) and leaf in known else next(reversed(known), None)
    while at is not None and at not in current:
        current.add(at)
        at = known[at]
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for node in sorted(known, key=lambda node: node in current):
        children[known[node]].append(node)
    # Nodes whose parents form a ring have no root, and are reached last.
    waiting, seen = [*reversed(known), *reversed(children[None])], set()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node, node not in current
            waiting += reversed(children[node])
