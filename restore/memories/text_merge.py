"""Merging two texts that were changed from one. The result is the same whichever machine works it out."""

import codecs
import re
from collections import Counter
from typing import NamedTuple

from backup.store.git import Git
from backup.store.merge_file import Overlap, merge_file
from restore.files.content import compare, of_bytes

_HEADING = re.compile(rb"#{1,6} ")
# A fenced block, or else a line with the indented lines below it.
_PASSAGE = re.compile(rb"(```|~~~).*\n(?:.*\n)*?(?:\1.*\n|\Z)|.*\n(?:[ \t]+\S.*\n)*")
_MARKER = re.compile(rb"^(?:[<>]{7}(?: .*)?|={7})$", re.M)
_HAS_WORDS = re.compile(rb"[\w\x80-\xff]")


class _Form(NamedTuple):
    """How an editor saved a text. A change of that alone is no change to any line."""

    has_mark: bool
    has_crlf: bool
    is_unended: bool

    @classmethod
    def of(cls, text: bytes) -> "_Form":
        has_crlf = text.count(b"\r\n") * 2 > text.count(b"\n")
        return cls(text.startswith(codecs.BOM_UTF8), has_crlf, bool(text) and not text.endswith(b"\n"))

    def applied_to(self, lines: bytes) -> bytes:
        text = lines.removesuffix(b"\n") if self.is_unended else lines
        return codecs.BOM_UTF8 * self.has_mark + (text.replace(b"\n", b"\r\n") if self.has_crlf else text)


def lines_of(text: bytes) -> bytes:
    """The text without a byte-order mark, and with a line feed after each line."""
    text = text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return text if not text or text.endswith(b"\n") else text + b"\n"


def merge_texts(git: Git, base: bytes, one: bytes, other: bytes, *, has_merges: bool = False) -> bytes | None:
    """None if both changed the same place.

    `has_merges` says that a side has been merged since the base. With three machines, that can put what was appended
    between earlier additions, or those in another order, which nobody meant as a change.
    """
    if base in (one, other):
        return other if base == one else one
    if b"\0" in base + one + other:  # UTF-16, say, whose lines git cannot tell
        return None
    first, second = sorted((lines_of(one), lines_of(other)))
    lines = _merge_lines(git, lines_of(base), first, second)
    if has_merges:
        lines = _with_each_addition_once(lines, lines_of(base), first, second)
    if lines is None:
        return None
    forms = zip(_Form.of(base), _Form.of(one), _Form.of(other), strict=True)
    return _Form(*(left if left != was else right for was, left, right in forms)).applied_to(lines)


def marked_text(git: Git, mine: bytes, base: bytes, theirs: bytes, *, names: tuple[str, str]) -> bytes:
    """For the user to edit, and never for an agent to read: the merge, with git's markers around each conflict."""
    if b"\0" in mine + base + theirs:
        return mine
    opening, closing = (" ".join(name.split()).encode(errors="replace") for name in names)
    pieces = [
        piece
        if isinstance(piece, bytes)
        else b"<<<<<<< mine (%s)\n%s=======\n%s>>>>>>> theirs (%s)\n" % (opening, piece.one, piece.other, closing)
        for piece in merge_file(git, lines_of(mine), lines_of(base), lines_of(theirs))
    ]
    return in_form_of(mine, b"".join(pieces))


def has_new_markers(text: bytes, *sides: bytes) -> bool:
    """Whether an edited text still has a conflict marker. A memory may also quote one, which is then in a side too."""
    known = {line for side in sides for line in _MARKER.findall(lines_of(side))}
    return not known.issuperset(_MARKER.findall(lines_of(text)))


def in_form_of(model: bytes, text: bytes) -> bytes:
    """The text with the line ends and the byte-order mark of the model."""
    return _Form.of(model)._replace(is_unended=False).applied_to(lines_of(text))


def _merge_lines(git: Git, base: bytes, first: bytes, second: bytes) -> bytes | None:
    if first.startswith(base) and second.startswith(base):
        return _with_both_endings(Overlap(first, base, second))
    *pieces, last = merge_file(git, first, base, second) or [b""]
    ending = _with_both_endings(last) if isinstance(last, Overlap) else last
    clean = [piece for piece in pieces if isinstance(piece, bytes)]
    return None if ending is None or len(clean) < len(pieces) else b"".join([*clean, ending])


def _with_each_addition_once(merged: bytes | None, base: bytes, first: bytes, second: bytes) -> bytes | None:
    """Where both sides have only gained lines, the merge has to have just those, in whatever order."""
    had, ours, theirs = (Counter(text.split(b"\n")) for text in (base, first, second))
    is_right = merged is not None and Counter(merged.split(b"\n")) <= ours + theirs - had
    if is_right or not had <= ours & theirs:
        return merged
    _, agreed = compare(of_bytes(first), of_bytes(second))
    shared = first.rfind(b"\n", 0, agreed) + 1
    return first[:shared] + _both_additions(first[shared:], second[shared:])


def _with_both_endings(overlap: Overlap) -> bytes | None:
    """Git cannot order two changes at the end of a text. They are no conflict if one of them only appends."""
    one, base, other = overlap
    if one.startswith(base) and other.startswith(base):
        return base + _both_additions(*sorted((one[len(base) :], other[len(base) :])))
    for changed, appended in ((one, other), (other, one)):
        if appended.startswith(base):
            return changed + b"".join(_new_passages(_passages(changed), _passages(appended[len(base) :])))
    return None


def _both_additions(first: bytes, second: bytes) -> bytes:
    """What both added appears once, and each passage stays below the heading that it was added under."""
    if second.startswith(first):
        return second
    sections = _sections(first)
    by_heading = dict(sections)
    for heading, passages in _sections(second):
        if heading in by_heading:
            by_heading[heading] += _new_passages(by_heading[heading], passages)
        else:
            sections.append((heading, passages))
    return b"".join(passage for _, passages in sections for passage in passages)


def _sections(text: bytes) -> list[tuple[bytes, list[bytes]]]:
    """Each heading with its passages, which start with the blank lines before it. The first has no heading."""
    sections: list[tuple[bytes, list[bytes]]] = [(b"", [])]
    for passage in _passages(text):
        if _HEADING.match(passage.lstrip(b"\n")):
            sections.append((passage.strip(), []))
        sections[-1][1].append(passage)
    return sections


def _passages(text: bytes) -> list[bytes]:
    """Blank lines go with the passage that follows them."""
    passages, blank = [], b""
    for match in _PASSAGE.finditer(text):
        if match[0].strip():
            passages.append(blank + match[0])
        blank = b"" if match[0].strip() else blank + match[0]
    return passages + [blank] * bool(blank)


def _new_passages(known: list[bytes], added: list[bytes]) -> list[bytes]:
    """A rule or a blank line is never a repeat, unless nothing but repeats comes with it."""
    texts = {passage.strip() for passage in known}
    new = [passage for passage in added if passage.strip() not in texts or not _HAS_WORDS.search(passage)]
    return new if any(passage.strip() not in texts for passage in new) else []
