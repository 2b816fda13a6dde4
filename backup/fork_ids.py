"""Ids for the forks that a sync makes of a conversation that was continued on several machines.

An agent opens only ids of its own shape, so a fork's id is its original's with fifteen digits replaced. Those tell the
fork from its siblings, and show that it is one. The rest names the family, so no record of the forks has to be kept.
"""

import hashlib
import re
from functools import lru_cache

# The groups hold the characters that a fork replaces. A UUID keeps its version.
_SHAPES = (
    re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-[0-9a-f]([0-9a-f]{3})-[0-9a-f]{4}-[0-9a-f]{12}"),
    re.compile(r"[a-z]+_([0-9A-Za-z]{15})[0-9A-Za-z]{10,}"),
)
_SUFFIXED = re.compile(r"(.+)-fork-[0-9a-f]{7}")  # for an id of any other shape, and only in the archive
_TAG, _ORIGINAL, _CHECK = 7, 2, 6  # how many of the digits say what


def fork_id(relative: str, first_turn: bytes) -> str:
    """The id of the fork that begins with a turn. `relative` is the original's id, or another fork's."""
    tag = hashlib.sha256(first_turn).hexdigest()[:_TAG]
    family = fork_family(relative)
    if not (match := _shape_of(relative)):
        return f"{family}-fork-{tag}"
    return _with_digits(match, tag + family[-_ORIGINAL:] + _digest(tag + family)[:_CHECK])


def fork_family(id: str) -> str:
    """What a conversation's id and the ids of all its forks have in common."""
    return _parsed(id)[0]


def is_fork(id: str) -> bool:
    return _parsed(id)[1]


def has_agents_shape(id: str) -> bool:
    """Whether its forks have ids that an agent accepts, which are as long as its own."""
    return _shape_of(id) is not None


@lru_cache(maxsize=4096)
def _parsed(id: str) -> tuple[str, bool]:
    if not (match := _shape_of(id)):
        return (suffixed[1], True) if (suffixed := _SUFFIXED.fullmatch(id)) else (id, False)
    digits = "".join(match.groups())
    rest = _with_digits(match, "*" * len(digits))
    family = rest + digits[_TAG : _TAG + _ORIGINAL]
    if digits[-_CHECK:] == _digest(digits[:_TAG] + family)[:_CHECK]:
        return family, True
    return rest + _digest(id)[:_ORIGINAL], False


def _shape_of(id: str) -> re.Match[str] | None:
    return _SHAPES[0].fullmatch(id) or _SHAPES[1].fullmatch(id)


def _with_digits(match: re.Match[str], digits: str) -> str:
    id = match[0]
    for group in range(1, len(match.groups()) + 1):
        start, end = match.span(group)
        id, digits = id[:start] + digits[: end - start] + id[end:], digits[end - start :]
    return id


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
