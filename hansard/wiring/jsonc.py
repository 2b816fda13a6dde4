"""Edits JSON, which may have comments and trailing commas, and changes no character that it does not have to."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]
MAX_DEPTH = 100

_BLANK = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder()


class _Node(NamedTuple):
    key: str | int
    lead: int  # where its key begins, or else its value
    start: int
    end: int
    value: Any
    members: list["_Node"]


def parse(text: str) -> dict[str, Any]:
    """Raises ValueError, which names the line."""
    return dict(_root(text).value)


def put(text: str, keys: Keys, value: Any) -> str:
    """Replace a value, or add it at the end of its container, which must be there."""
    root = _root(text)
    parent = _find(root, keys[:-1])
    newline = "\r\n" if "\r\n" in text else "\n"
    step = (root.members and _indent(text, root.members[0].lead)) or "  "

    def written(indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline + indent)

    if old := _member(parent, keys[-1]):
        return text[: old.start] + written(_indent(text, old.lead)) + text[old.end :]
    label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
    if not parent.members:
        outer, at = _indent(text, parent.lead), _skip(text, parent.start + 1, _REST_OF_LINE)
        if outer is None:
            return text[: parent.start + 1] + label + written(None) + text[parent.start + 1 :]
        closing = ""
        # An empty container keeps its white space, so that `remove` can restore it exactly.
        if not text[parent.start + 1 : parent.end - 1].strip():
            at, closing = parent.start + 1, newline + outer
        return f"{text[:at]}{newline}{outer}{step}{label}{written(outer + step)}{closing}{text[at:]}"
    last = parent.members[-1]
    indent, comma = _indent(text, last.lead), _comma_after(text, last)
    if indent is None:
        return f"{text[: last.end]}, {label}{written(None)}{text[last.end :]}"
    at = _skip(text, last.end if comma is None else comma + 1, _REST_OF_LINE)  # a comment stays on its line
    before, after = (",", "") if comma is None else ("", ",")
    added = f"{newline}{indent}{label}{written(indent)}{after}"
    return text[: last.end] + before + text[last.end : at] + added + text[at:]


def remove(text: str, keys: Keys) -> str:
    """The reverse of adding with `put`. Comments beside the value stay."""
    parent = _find(_root(text), keys[:-1])
    node = _find(parent, keys[-1:])
    place, comma = parent.members.index(node), _comma_after(text, node)
    start = len(text[: node.lead].rstrip(" \t"))
    follows = _skip(text, node.end if comma is None else comma + 1, re.compile("[ \t]*"))
    above = text[parent.members[place - 1].end if place else parent.start : start]
    ends_line = text[follows] in "\r\n" or (follows == parent.end - 1 and "//" not in above)
    if ends_line and text[start - 1] == "\n":
        start -= 2 if text[start - 2] == "\r" else 1
    if place and (comma is None or _indent(text, node.lead) is None):
        comma = _comma_after(text, parent.members[place - 1])
    end = node.end
    if len(parent.members) == 1 and not (above[1:] + text[end : parent.end - 1]).strip():
        start = parent.start + 1
        if "\n" in above:
            end = _skip(text, end, re.compile(f"\r?\n(?:{_indent(text, parent.lead) or ''})?"))
    cuts = [(start, end)] if comma is None else [(start, end), (comma, comma + 1)]
    for low, high in sorted(cuts, reverse=True):
        text = text[:low] + text[high:]
    return text


def _root(text: str) -> _Node:
    start = _skip(text, 0)
    if not text.startswith("{", start):
        raise json.JSONDecodeError("Expecting '{'", text, start)
    root = _node(text, "", start, start, 0)
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _node(text: str, key: str | int, lead: int, start: int, depth: int) -> _Node:
    if (closer := _CLOSERS.get(text[start : start + 1])) is None:
        value, end = _DECODER.raw_decode(text, start)
        return _Node(key, lead, start, end, value, [])
    if depth >= MAX_DEPTH:
        raise json.JSONDecodeError(f"Nested more than {MAX_DEPTH} deep", text, start)
    members = list(_members(text, start, closer, depth))
    last = (_comma_after(text, members[-1]) or members[-1].end - 1) if members else start
    value = {one.key: one.value for one in members} if closer == "}" else [one.value for one in members]
    return _Node(key, lead, start, _skip(text, last + 1) + 1, value, members)


def _members(text: str, start: int, closer: str, depth: int) -> Iterator[_Node]:
    at, count = _skip(text, start + 1), 0
    while not text.startswith(closer, at):
        key, lead = count, at
        if closer == "}":
            if not text.startswith('"', at):
                raise json.JSONDecodeError("Expecting a name in double quotes", text, at)
            key, at = _DECODER.raw_decode(text, at)
            at = _past(text, at, ":")
        yield (member := _node(text, key, lead, at, depth + 1))
        at, count = _skip(text, member.end), count + 1
        if not text.startswith(closer, at):
            at = _past(text, at, ",")


def _past(text: str, at: int, mark: str) -> int:
    if not text.startswith(mark, at := _skip(text, at)):
        raise json.JSONDecodeError(f"Expecting '{mark}'", text, at)
    return _skip(text, at + 1)


def _skip(text: str, at: int, pattern: re.Pattern[str] = _BLANK) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def _comma_after(text: str, node: _Node) -> int | None:
    at = _skip(text, node.end)
    return at if text.startswith(",", at) else None


def _member(parent: _Node, key: str | int) -> _Node | None:
    """If two members have that name, the last one counts."""
    return next((member for member in reversed(parent.members) if member.key == key), None)


def _find(node: _Node, keys: Keys) -> _Node:
    for key in keys:
        if (member := _member(node, key)) is None:
            raise KeyError(key)
        node = member
    return node


def _indent(text: str, at: int) -> str | None:
    """None unless `at` is the first thing on its line."""
    before = text[text.rfind("\n", 0, at) + 1 : at]
    return None if before.strip() else before
