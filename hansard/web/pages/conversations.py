"""The list of conversations, and the search of them."""

from functools import partial
from sqlite3 import Connection
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.responses import Response

from backup.errors import UsageError
from hansard.web.rendering import conversation_link, link
from hansard.web.visit import Visit
from hansard.wording.answers import fallback_remark, match_count, meaning_remark
from hansard.wording.text import tilde
from memory.archive import FilterOptions, search
from memory.index.conversations import count_conversations, facet, list_conversations, machine_labels
from memory.index.filters import Filter
from memory.index.records import Hit, IndexedConversation
from memory.index.search import Ranking
from memory.meaning.service import MeaningState

PAGE = 50
MAX_OPTIONS = 300
_SNIPPET = 220
_PLACES = ("messages", "tools", "titles")
_PARAMETERS = ("q", "source", "folder", "machine", "state", "since", "until", "sort", "page")
_SORTS = {"newest": "Newest", "oldest": "Oldest", "longest": "Longest", "tokens": "Most tokens", "title": "Title"}
_TIMES = {"24h": "Past 24 hours", "7d": "Past 7 days", "30d": "Past 30 days", "90d": "Past 90 days", "1y": "Past year"}


class FilterControl(NamedTuple):
    """One control of Filter & sort."""

    name: str
    label: str
    value: str
    options: dict[str, str]  # by value; the empty one is the default
    counts: dict[str, int]


def show(visit: Visit) -> Response:
    rows: list[tuple[IndexedConversation | None, Hit | None]]
    words, sort = visit.words(), visit.text("sort")
    if sort and sort not in _SORTS:
        raise UsageError(f"unknown order `{sort[:40]}`", f"The orders are {', '.join(_SORTS)}.")
    with visit.index() as db:
        only = _filter(visit, db)
        meaning = visit.app_state.meaning.state(visit.context) if words else MeaningState()
        ranking, counts = search(db, words, only, places=_PLACES, meaning=meaning.search) if words else None, None
        if ranking is not None:
            if sort:
                ranking.sort(sort)
            paging = visit.paging(PAGE, len(ranking))
            rows = [(hit.conversation, hit) for hit in ranking.hits(paging.start, PAGE, _SNIPPET)]
        else:
            counts = count_conversations(db, only)
            paging = visit.paging(PAGE, counts.total)
            found = list_conversations(db, only, order=sort or "newest", limit=PAGE, offset=paging.start)
            rows = [(one, None) for one in found]
        matched_words = ranking.query if ranking else words
        return visit.page(
            "conversations.html",
            words=words,
            matched_words=matched_words,
            conversation_link=partial(conversation_link, list=_list_query(visit, matched_words)),
            remark=ranking and fallback_remark(ranking),
            meaning_remark=meaning_remark(meaning),
            match_count=match_count,
            counts=counts,
            rows=rows,
            paging=paging,
            is_partial=ranking is not None and ranking.is_partial,
            in_memories=words and len(Ranking(db, words, places=("memories",))),
            choices=_choices(visit, db, only, searching=bool(words)),
            is_empty=not rows and not count_conversations(db).total,
        )


def list_address(query: str) -> str:
    """The list that a conversation was opened from. Only the list's own parameters are taken from the query."""
    given = dict(parse_qsl(query.removeprefix("?")))
    return link("/conversations", **{name: given.get(name) for name in _PARAMETERS})


def _list_query(visit: Visit, matched_words: str) -> str:
    """What a link to a conversation must carry for the way back. Nothing, if its own words are enough."""
    query = link("", **{name: visit.text(name) for name in _PARAMETERS})
    return "" if query == link("", q=matched_words) else query


def _filter(visit: Visit, db: Connection) -> Filter:
    source, machine, since, until = (visit.text(name) or None for name in ("source", "machine", "since", "until"))
    only = FilterOptions([source] if source else None, visit.text("folder"), machine, since).parse(visit.context, db)
    # `until` is parsed apart from `since`, so that an empty span shows an empty list with the form, not an error page.
    end = FilterOptions(until=until).parse(visit.context, db).until
    if (state := visit.text("state")) not in ("", "gone", "present"):
        raise UsageError(f"unknown state `{state[:40]}`", "The states are gone and present.")
    return only._replace(until=end, gone=state == "gone" if state else None)


def _choices(visit: Visit, db: Connection, only: Filter, *, searching: bool) -> list[FilterControl]:
    def choice(name: str, label: str, default: str, options: dict[str, str], counts: dict[str, int]) -> FilterControl:
        value = visit.text(name)
        if name == "folder":  # The address may spell an option as its label does, with `~`.
            value = next((path for path, shown in options.items() if shown == value.rstrip("/")), value)
        # An address may hold what no option offers, such as a date.
        typed = {value: every.get(name, {}).get(value, value)} if value and value not in options else {}
        return FilterControl(name, label, value, {"": default, **options, **typed}, {} if searching else counts)

    sources, folders, machines = (
        visit.app_state.of_index(db, f"facet {name}", only, lambda name=name: dict(facet(db, name, only)[:MAX_OPTIONS]))  # type: ignore[misc]
        for name in ("source", "project", "machine")
    )
    labels = machine_labels(db)
    if len(set(labels.values())) < len(labels):
        labels = {id: f"{label} ({id[:8]})" for id, label in labels.items()}
    every = {"source": visit.names, "folder": {visit.text("folder"): tilde(visit.text("folder"))}}
    sorts = {
        name: label for name, label in _SORTS.items() if searching or name != "newest" or visit.text("sort") == name
    }
    return [
        choice("source", "Source", "All sources", {id: visit.name_of(id) for id in sources}, sources),
        choice("folder", "Folder", "All folders", {path: tilde(path) for path in sorted(folders)}, {}),
        choice("machine", "Machine", "All machines", labels, machines),
        choice(
            "state", "Kept by", "Agent or store", {"gone": "Only in the store", "present": "Still in the agent"}, {}
        ),
        choice("since", "Time", "Any time", _TIMES, {}),
        choice("until", "Up to", "", {}, {}),
        choice("sort", "Sort", "Best match" if searching else "Newest", sorts, {}),
    ]
