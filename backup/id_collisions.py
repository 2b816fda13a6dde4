"""Distinct ids for conversations that an agent gave the same counted or short id."""

import hashlib
import re

_SUFFIX = re.compile(r"-[0-9a-f]{6}$")


def suffix_of(birth: list[object]) -> str:
    """It follows from how the conversation began, so every machine's restore and index come to the same one."""
    return "-" + hashlib.sha256(repr(birth).encode()).hexdigest()[:6]


def stem_of(id: str) -> str:
    return _SUFFIX.sub("", id)
