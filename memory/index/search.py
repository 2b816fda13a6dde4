"""Orders a search's matches, counts them, and makes hits of them."""

import json
from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection

from memory.index.conversations import ORDERS, by_number
from memory.index.filters import EVERYTHING, Filter
from memory.index.matches import Match, exact_matches, occurs
from memory.index.memories import memory_by_number
from memory.index.records import PLACES, Fallback, Hit
from memory.index.schema import CALL_BITS, position_of
from memory.index.snippets import Highlighter
from memory.index.terms import call_text, expression_of, terms_of

_TITLE_BOOST = 1.3
_LONGER_WORDS = (5, 3)  # characters; a search for starts is tried with these first, in turn


class Ranking:
    """What has all the words, to count and sort before any is made a hit, which is what takes time.

    Any text is a valid query, and "double quotes" make a phrase. If nothing has the words, they may be the starts of
    longer ones. A message that several conversations hold is one hit, in the oldest of those that the filter allows.
    With a `fallback`, the query is not the one that was typed, so every hit is approximate.
    """

    def __init__(
        self,
        db: Connection,
        query: str,
        only: Filter = EVERYTHING,
        per_conversation: int | None = 1,
        places: tuple[str, ...] = PLACES,
        fallback: Fallback | None = None,
    ) -> None:
        for prefixes in (False, True):
            expression = expression_of(query, prefixes=prefixes)
            likely = [place for place in places if expression and not (prefixes and _lacks_starts(db, place, query))]
            results = [exact_matches(db, place, expression, only) for place in likely]
            if matches := [match for result in results for match in result.found]:
                break
        self._db, self._per_conversation = db, per_conversation
        # A match is a message that has the words, in its text or in any of its calls.
        messages = {(one.conversation, one.number >> CALL_BITS) for one in matches if _is_in_message(one)}
        self._totals = Counter(conversation for conversation, _ in messages)
        self._cut_short = {conversation for result in results for conversation in result.cut_short}
        self._matches = list(_spread(_in_order(db, matches), per_conversation))
        if fallback:
            self._matches = [match._replace(approximate=True) for match in self._matches]
        self.query = query
        self.fallback = fallback
        self.highlighter = self._loose_highlighter = Highlighter(query, prefixes=prefixes)
        self.is_partial = any(result.is_partial for result in results)

    @property
    def exact(self) -> int:
        """How many of the hits are not approximate."""
        return sum(not match.approximate for match in self._matches)

    def put_first(self, matches: list[Match]) -> None:
        self._matches = list(_spread(matches + self._matches, self._per_conversation))

    def add(self, matches: list[Match], fallback: Fallback, words: list[str]) -> None:
        """Lists approximate matches after those that it has, with `words` highlighted."""
        had = {match.identity for match in self._matches}
        self._loose_highlighter = Highlighter(" ".join(f'"{word}"' for word in words))
        if not had:
            self.highlighter = self._loose_highlighter
        new = [one for one in _in_order(self._db, matches) if one.identity not in had]
        if new := list(_spread(self._matches + new, self._per_conversation))[len(self) :]:
            self._matches += [one._replace(approximate=True) for one in new]
            self.fallback = self.fallback or fallback

    def __len__(self) -> int:
        return len(self._matches)

    def positions(self, limit: int) -> list[int]:
        """Of the best messages, each in its conversation."""
        return list(dict.fromkeys(position_of(one.number) for one in self._matches if _is_in_message(one)))[:limit]

    def sort(self, order: str) -> None:
        """By their conversations, in one of the orders that lists have. Approximate hits stay after the others."""
        rows = self._db.execute(
            f"""SELECT c.number FROM conversations AS c WHERE c.number IN (SELECT value FROM json_each(?))
                ORDER BY {ORDERS[order]}, c.id, c.source""",
            [json.dumps([match.conversation for match in self._matches])],
        )
        places = {number: place for place, (number,) in enumerate(rows)}
        self._matches.sort(key=lambda match: (match.approximate, places.get(match.conversation, len(places))))

    def hits(self, offset: int = 0, limit: int | None = 20, width: int = 160) -> list[Hit]:
        return [self._hit(match, width) for match in self._matches[offset : None if limit is None else offset + limit]]

    def _hit(self, match: Match, width: int) -> Hit:
        db, highlighter = self._db, self._loose_highlighter if match.approximate else self.highlighter
        memory = conversation = None
        if match.conversation is None:
            memory = memory_by_number(db, match.number)
            text = memory.text
        else:
            conversation = by_number(db, match.conversation)
            text = conversation.title if match.role == "title" else _text_of(db, match, highlighter)
        return Hit(
            conversation,
            memory,
            position_of(match.number) if _is_in_message(match) else 0,
            match.role,
            match.time,
            match.removed,
            highlighter.snippet(text, width),
            self._totals[match.conversation],
            match.conversation in self._cut_short,
            match.approximate,
        )


def _lacks_starts(db: Connection, place: str, query: str) -> bool:
    """Asks about the longer words alone. Finding all that starts with "a" or "the" is slow, and rules little out."""
    terms = terms_of(query)
    for least in _LONGER_WORDS:
        longer = [f'"{term}"' for term in terms if len(term) >= least and '"' not in term and term.lower() != "the"]
        if 0 < len(longer) < len(terms) and not occurs(db, place, expression_of(" ".join(longer), prefixes=True)):
            return True
    return False


def _is_in_message(match: Match) -> bool:
    return match.role not in ("title", "memory")


def _in_order(db: Connection, matches: list[Match]) -> list[Match]:
    """Best first, and without copies."""
    matches = _without_carried(db, _titles_as_boosts(matches))
    originals = {match.identity: match for match in sorted(matches, key=lambda one: (not one.copy, -one.number))}
    return sorted(originals.values(), key=lambda match: (-match.score, -(match.time or 0), match.number))


def _without_carried(db: Connection, matches: list[Match]) -> list[Match]:
    """What a handoff carried has keys of its own, so it gives way here when the handoff's parent matches too."""
    if not any(match.copy for match in matches):
        return matches
    matched = {match.conversation for match in matches}
    handoffs = db.execute(
        """SELECT c.number, p.number FROM conversations AS c
           CROSS JOIN conversations AS p ON p.id = c.parent AND p.source = c.parent_source
           WHERE c.carried > 0 AND c.own_parent IS NOT NULL"""
    )
    repeating = {handoff for handoff, parent in handoffs if parent in matched}
    return [match for match in matches if not (match.copy and match.conversation in repeating)]


def _titles_as_boosts(matches: list[Match]) -> list[Match]:
    """A title that matches lifts its conversation's other hits, and is a hit itself only when there is none."""
    titled = {match.conversation for match in matches if match.role == "title"}
    others = {match.conversation for match in matches if match.role != "title"}
    return [
        match._replace(score=match.score * _TITLE_BOOST) if match.conversation in titled else match
        for match in matches
        if match.role != "title" or match.conversation not in others
    ]


def _spread(ranked: list[Match], most: int | None) -> Iterator[Match]:
    shown: Counter[int | None] = Counter()
    for match in ranked:
        shown[match.conversation] += 1
        if most is None or match.conversation is None or shown[match.conversation] <= most:
            yield match


def _text_of(db: Connection, match: Match, highlighter: Highlighter) -> str:
    if match.role == "tool":
        row = db.execute("SELECT name, arguments, result FROM calls WHERE number = ?", [match.number]).fetchone()
        return call_text(*row)
    row = db.execute("SELECT text, reasoning FROM texts WHERE number = ?", [match.number]).fetchone()
    text, reasoning = row or ("", "")
    return str(reasoning if reasoning and not highlighter.ranges(text) else text)
