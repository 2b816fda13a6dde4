"""Prepares text for the full-text tables, and turns what people type into a query of them.

SQLite's tokenizer already splits at `_`, `-`, `.` and `/`, and folds case, accents and English endings. It would keep
`camelCase` and a run of CJK characters whole, and make `c` of `C++`, so those are spelled out for it here.
"""

import re
import unicodedata
from functools import lru_cache

MAX_WORDS = 60
_LONGEST_IDENTIFIER = 64
# Files that agents read are most of all tool output, and would bury what was said about them.
SEARCHED_OF_A_FILE = 2_000
_READS_A_FILE = re.compile(r"(?i)(?:read|view)(?:_?(?:many_)?files?)?")

# Scripts without spaces, and Hangul, whose particles are joined to their words.
UNSPACED = "\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
# All but the bytes that those start with in UTF-8. Their absence is far quicker to find than the pattern is to compile.
_OTHER_BYTES = bytes(set(range(256)) - {0xE0, *range(0xE3, 0xEE), 0xF0})
_SHAPES = bytes(97 if 97 <= b <= 122 or 48 <= b <= 57 else 65 if 65 <= b <= 90 else 32 for b in range(256))
_FIRST_HUMP = re.compile(rb"A(?:(?<=aA)|(?<=AA)(?=aa))[aA]*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z0-9]{2})")
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[cCgG]\+\+)")
_SHARP = re.compile(r"#(?<=\b[cCfF]#)")
_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')
# A hash has both letters and digits, which a long number or a word such as "deadbeef" has not.
_COMMIT_HASH = re.compile(r"(?i)\W{0,3}((?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,64})\W{0,3}")
_LONGEST_SHORT_HASH = 16
WORD = re.compile(r"[^\W_]+")


def searchable(text: str) -> str:
    """The text as it is indexed: spelled out, and followed by the parts of its camelCase words."""
    text = spelled(text)
    shape = text.encode("ascii", "replace").translate(_SHAPES)
    words = {
        text[shape.rfind(b" ", 0, start) + 1 : end]: None
        for start, end in map(re.Match.span, _FIRST_HUMP.finditer(shape))
        if end - start < _LONGEST_IDENTIFIER
    }
    return " ".join([text, *map(_parted_word, words)]) if words else text


def message_words(text: str, reasoning: str) -> str:
    return searchable(f"{text}\n{reasoning}" if reasoning else text)


def call_text(name: str, arguments: str, result: str | None) -> str:
    """A call as search sees it. Left alone, JSON's `\\n` would join the word after it."""
    plain = arguments.replace("\\\\", "/").replace("\\n", " ").replace("\\t", " ").replace('\\"', '"')
    end = SEARCHED_OF_A_FILE if _READS_A_FILE.fullmatch(name) else None
    return f"{name} {plain}\n{(result or '')[:end]}"


def spelled(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        if text.encode(errors="ignore").translate(None, _OTHER_BYTES):
            text = re.sub(f"[{UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)
    if "+" in text:
        text = _PLUS_PLUS.sub("plusplus ", text)
    return _SHARP.sub("sharp ", text) if "#" in text else text


def parted(text: str) -> str:
    return _HUMP.sub(" ", text)


_parted_word = lru_cache(maxsize=20_000)(parted)


def terms_of(query: str) -> list[str]:
    """The words and quoted phrases that can be searched for. Of a long paste, only the beginning is."""
    terms: dict[str, None] = {}
    room = MAX_WORDS
    for match in _QUOTED_OR_BARE.finditer(query[: MAX_WORDS * 100]):
        term = (match[1] or match[2] or "").encode("utf-8", "replace").decode().replace("\0", " ")
        words = list(WORD.finditer(term))
        if words and room > 0:
            terms[term if len(words) <= room else term[: words[room - 1].end()]] = None
            room -= len(words)
    return list(terms)


def expression_of(query: str, *, prefixes: bool = False) -> str:
    """An FTS5 query in which nothing that was typed is syntax, or "" if there is no word in it."""
    star = "*" if prefixes else ""
    alternatives = []
    for term in terms_of(query):
        whole = spelled(term).replace('"', " ")
        forms = [f'"{form}"{star}' for form in dict.fromkeys((whole, parted(whole)))]
        alternatives.append(" OR ".join(forms + [f'"{short}"' for short in short_hashes(term)]))
    return " AND ".join(f"({forms})" for forms in alternatives)


def short_hashes(term: str) -> list[str]:
    """The ways in which git may have abbreviated this commit hash, longest first. Any other term has none."""
    if not (found := _COMMIT_HASH.fullmatch(term)):
        return []
    return [found[1][:length] for length in range(min(len(found[1]) - 1, _LONGEST_SHORT_HASH), 6, -1)]
