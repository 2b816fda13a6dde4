"""Cuts the best line out of a text that matched, and says what to highlight in it."""

import re
import unicodedata
from functools import cached_property

from memory.index.records import Snippet
from memory.index.terms import UNSPACED, WORD, parted, short_hashes, terms_of

_MOST_MATCHES = 200
# The index matches English stems, so a word is shown as found when it differs only by one of these.
_ENDING = "(?:ations?|ings?|ions?|ments?|ness|ies|ied|ers?|ed|es|ly|al|s|e|y)"
_STEM = re.compile(rf"(?i)([a-z]{{3,}}?)(?:(?<=([bdglmnprt]))\2(?=ing|ed|er))?{_ENDING}?")


class Highlighter:
    def __init__(self, query: str, *, prefixes: bool = False) -> None:
        self._query, self._prefixes = query, prefixes

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Made on first use, since compiling it takes longer than a search that finds nothing."""
        terms = [_folded(term) for term in terms_of(self._query)]
        return re.compile("|".join(f"({_pattern(term, self._prefixes)})" for term in terms) or "(?!)", re.I)

    def ranges(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in self._pattern.finditer(_folded(text))]

    def snippet(self, text: str, width: int = 160) -> Snippet:
        """The stretch of about `width` characters that has the most different terms."""
        text = " ".join(text.split())
        finder = zip(range(_MOST_MATCHES), self._pattern.finditer(_folded(text)), strict=False)
        matches = [(*match.span(), match.lastindex) for _, match in finder]
        lead = width // 4
        best = most = 0
        for at, (start, _, _) in enumerate(matches):
            terms = len({term for _, end, term in matches[at : at + 20] if end <= start + width - lead})
            if terms > most or at == 0:
                best, most = start, terms
        start = max(min(best - lead, len(text) - width), 0)
        if start:
            start = text.find(" ", start - 1, best) + 1 or start
        end = start + width
        if end < len(text):
            end = max(text.rfind(" ", end - lead // 2, end + 1), 0) or end
        before, after = "…" if start else "", "…" if end < len(text) else ""
        shift = len(before) - start
        marks = tuple((low + shift, min(high, end) + shift) for low, high, _ in matches if start <= low < end)
        return Snippet(before + text[start:end] + after, marks)


def _pattern(term: str, prefixes: bool) -> str:
    if re.fullmatch(r"(?i)[cg]\+\+|[cf]#", term):
        return rf"\b{re.escape(term)}"
    words = WORD.findall(parted(term if term.isascii() else re.sub(f"[{UNSPACED}]", r" \g<0> ", term)))
    if not words:
        return re.escape(term)
    body = r"[\W_]{0,8}".join(map(_word, words))
    if hashes := short_hashes(term):
        body = f"(?:{'|'.join([body, *hashes])})"
    # A match begins and ends where a word does, or a part of a camelCase one.
    start = "(?-i:(?<![A-Za-z0-9])|(?<=[a-z0-9])(?=[A-Z])|(?=[A-Z][a-z]))" if words[0].isascii() else ""
    end = "" if not words[-1].isascii() else "(?-i:[a-z0-9]*)" if prefixes else "(?-i:(?![a-z0-9]))"
    return start + body + end


def _word(word: str) -> str:
    stem = _STEM.fullmatch(word)
    return f"{stem[1]}(?:{stem[1][-1]}?{_ENDING})?" if stem else re.escape(word)


def _folded(text: str) -> str:
    """Without accents and at the same length, so that offsets hold."""
    if text.isascii():
        return text
    return text.translate({ord(one): unicodedata.normalize("NFKD", one)[0] for one in set(text) if _is_alphabet(one)})


def _is_alphabet(character: str) -> bool:
    return "\xc0" <= character <= "\u024f" or "\u1e00" <= character <= "\u1eff" or "\uff01" <= character <= "\uff5e"
