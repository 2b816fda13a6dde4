"""Which copies of a conversation continue one another, and which have gone separate ways.

The copies' turns form a tree. Where it branches, the side that was continued first keeps the id, and each other side is
a fork, named after its first turn. That depends on the turns alone, so every machine's sync and index agree, whatever
order the copies arrive in.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from backup.fork_ids import fork_id, is_fork


class TurnMark(NamedTuple):
    """A prompt, and how far its answer got."""

    prompt: bytes  # a digest of its time and text
    time: float
    replies: int


class CopyHistory(NamedTuple):
    """The turns of one machine's copy."""

    id: str
    turns: tuple[TurnMark, ...]
    earlier: frozenset[bytes] = frozenset()  # the prompts of its states before a rewind or a rewrite
    title: str = ""

    @property
    def prompts(self) -> set[bytes]:
        return {turn.prompt for turn in self.turns}


class Side(NamedTuple):
    """Where a copy belongs. Of the copies on one side, the one with the most `progress` continues the others."""

    id: str
    parent: str | None
    progress: tuple[int, int]

    @property
    def is_outdated(self) -> bool:
        """Whether another machine had all of it, and has since taken some turns back and gone on."""
        return self.progress == _OUTDATED


_OUTDATED = (-1, 0)
_Node = tuple[str, bytes]  # the id that a tree starts with, and a digest of the prompts up to here


class TurnTree:
    """Of all the copies of one conversation and of its forks."""

    def __init__(self, histories: Sequence[CopyHistory]) -> None:
        self._ids = {history.id for history in histories}
        self._originals = sorted((one for one in histories if not is_fork(one.id)), key=lambda one: one.id)
        self._outdated = {one for one in histories if any(self._supersedes(other, one) for other in histories)}
        self._forks: set[_Node] = set()
        # After each node, what follows it in any copy: another turn, or None where a copy ends.
        following: defaultdict[_Node, set[tuple[int, float, _Node | None]]] = defaultdict(set)
        for history in set(histories) - self._outdated:
            nodes = self._nodes(history)
            before, replies = (nodes[0][0] if nodes else history.id, b""), 0
            for node, turn in zip(nodes, history.turns, strict=True):
                if not self._is_named(history, node):
                    following[before].add((-replies, turn.time, node))
                before, replies = node, turn.replies
            following[before].add((-replies, float("inf"), None))
        for choices in following.values():
            # An answer that went on where another machine took over counts as the earliest continuation.
            *_, first = min(choices, key=lambda choice: (*choice[:2], choice[2] or ()))
            self._forks.update(node for *_, node in choices if node and node != first)

    def side_of(self, history: CopyHistory) -> Side:
        if history in self._outdated:
            return Side(history.id, None, _OUTDATED)
        nodes = self._nodes(history)
        ids = [nodes[0][0] if nodes else history.id]
        ids += (fork_id(history.id, node[1]) for node in nodes if node in self._forks or self._is_named(history, node))
        progress = len(history.turns), history.turns[-1].replies if history.turns else 0
        return Side(ids[-1], (ids[-2] or None) if len(ids) > 1 else None, progress)

    def _nodes(self, history: CopyHistory) -> list[_Node]:
        digests, start = _running_digests(history), history.id
        # A fork that was rewound past its first turn has left its original's tree.
        if is_fork(history.id) and any(fork_id(history.id, digest) == history.id for digest in digests):
            alike = (one for one in self._originals if one.turns and one.turns[0].prompt == history.turns[0].prompt)
            start = next((one.id for one in (*alike, *self._originals)), "")
        return [(start, digest) for digest in digests]

    def _is_named(self, history: CopyHistory, node: _Node) -> bool:
        """Whether a fork that begins here exists already. It stays one, whatever becomes of its siblings."""
        others = self._ids - {node[0]}
        return bool(others) and fork_id(history.id, node[1]) in others

    def _supersedes(self, newer: CopyHistory, older: CopyHistory) -> bool:
        if newer.id != older.id or not newer.earlier or not _has_had(newer, older) or _has_had(older, newer):
            return False
        pairs = zip(_running_digests(newer), _running_digests(older), strict=False)
        parted = next((pair for pair in pairs if pair[0] != pair[1]), ())
        # Making a fork, and undoing that, rewrite a copy too, without taking any turn back.
        return bool(parted) and self._ids.isdisjoint({fork_id(older.id, digest) for digest in parted} - {older.id})


def _has_had(history: CopyHistory, other: CopyHistory) -> bool:
    return other.prompts <= history.prompts | history.earlier


def _running_digests(history: CopyHistory) -> list[bytes]:
    return list(accumulate((turn.prompt for turn in history.turns), lambda a, b: hashlib.sha256(a + b).digest()))
