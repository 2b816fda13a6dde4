"""Compares the lines of edits with those of a file or a commit. Most edits have no line numbers, so text decides."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from enum import IntEnum

# difflib can take quadratic time.
_MOST_COMPARED_LINES = 4000
_NEIGHBOURS = 3  # on each side of a line
_MOST_TWINS = 200
_TELLING = re.compile(r"\w.*\w")


class Fit(IntEnum):
    """How well an edit explains a line."""

    NONE = 0
    POSSIBLE = 1  # It added a part of the line, or the same text where several lines have it.
    CERTAIN = 2


def split_lines(text: str) -> list[str]:
    """As git counts them, and without spacing, which formatters change."""
    return [_bare(line) for line in text.removeprefix("\ufeff").removesuffix("\n").split("\n")] if text else []


def changes_in(diff: str) -> set[str]:
    """The added and removed lines with their sign, except those that say as little as a bracket."""
    changed = (line[0] + _bare(line[1:]) for line in diff.split("\n") if line.startswith(("+", "-")))
    return {line for line in changed if _TELLING.search(line)}


def has_line(command: str, line: str) -> bool:
    return bool(_TELLING.search(line)) and line in _bare(command)


def committed_places(current: Sequence[str], committed: Sequence[str]) -> dict[int, int]:
    """Where each line that has not changed since is in the committed file. Places count from 0."""
    shortest = min(len(current), len(committed))
    head = next((at for at in range(shortest) if current[at] != committed[at]), shortest)
    tail = next((at for at in range(shortest - head) if current[-1 - at] != committed[-1 - at]), shortest - head)
    ours, theirs = current[head : len(current) - tail], committed[head : len(committed) - tail]
    blocks = [(0, 0, head), (len(current) - tail, len(committed) - tail, tail)]
    if len(ours) + len(theirs) <= _MOST_COMPARED_LINES:
        matching = SequenceMatcher(None, ours, theirs).get_matching_blocks()
        blocks += [(head + mine, head + other, size) for mine, other, size in matching]
    else:
        places = {line: at for at, line in enumerate(theirs)}
        blocks += [(head + at, head + places[line], 1) for at, line in enumerate(ours) if line in places]
    return {mine + step: other + step for mine, other, size in blocks for step in range(size)}


class FileLines:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._places: dict[str, list[int]] = {}
        for place, line in enumerate(lines):
            self._places.setdefault(line, []).append(place)

    def fits(self, diff: str, wanted: range) -> dict[int, Fit]:
        """The places among those wanted whose lines this edit may have added."""
        fits: dict[int, Fit] = {}
        for hunk, added in _hunks(diff):
            for at in added:
                for place, fit in self._matches(hunk, at, wanted):
                    fits[place] = max(fit, fits.get(place, Fit.NONE))
        return fits

    def _matches(self, hunk: list[str], at: int, wanted: range) -> Iterator[tuple[int, Fit]]:
        text = hunk[at]
        is_telling = bool(_TELLING.search(text))
        if twins := self._places.get(text):
            if not (chosen := [place for place in twins if place in wanted]):
                return
            scores = {place: self._agreement(hunk, at, place) for place in {*twins[:_MOST_TWINS], *chosen}}
            most = max(scores.values())
            best = [place for place, score in scores.items() if score == most]
            if is_telling or most:
                fit = Fit.CERTAIN if len(best) == 1 else Fit.POSSIBLE
                yield from ((place, fit) for place in best if place in wanted)
        elif is_telling and at in (0, len(hunk) - 1) and any(text in self._lines[place] for place in wanted):
            # An editing tool replaces any piece of text, which may begin or end in the middle of a line.
            holders = [place for place, line in enumerate(self._lines) if text in line]
            if len(holders) == 1:
                yield holders[0], Fit.POSSIBLE

    def _agreement(self, hunk: list[str], at: int, place: int) -> int:
        """How many of the lines around it are the same in the edit and in the file."""
        steps = (step for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1) if step)
        inside = (step for step in steps if 0 <= at + step < len(hunk) and 0 <= place + step < len(self._lines))
        return sum(bool(hunk[at + step]) and hunk[at + step] == self._lines[place + step] for step in inside)


def _hunks(diff: str) -> Iterator[tuple[list[str], list[int]]]:
    """Each hunk's lines after the edit, and which of those it added."""
    for hunk in re.split(r"(?m)^@@.*\n", diff):
        after = [line for line in hunk.split("\n") if not line.startswith(("-", "\\"))]
        yield [_bare(line[1:]) for line in after], [at for at, line in enumerate(after) if line.startswith("+")]


def _bare(line: str) -> str:
    return "".join(line.split())
