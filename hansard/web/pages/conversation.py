"""One conversation, a page of messages at a time."""

from functools import partial
from sqlite3 import Connection

from starlette.responses import Response

from backup.errors import HansardError
from hansard.web.calls import gist, named_arguments
from hansard.web.commands import commands_for
from hansard.web.pages.conversations import list_address
from hansard.web.rendering import Refusal, conversation_link, link
from hansard.web.visit import Visit
from hansard.wording.answers import in_project, omission_remark
from hansard.wording.cost import marked_cost
from memory.archive import load_conversation, search
from memory.blame.target import path_here
from memory.index.conversations import find_conversations
from memory.index.filters import Filter
from memory.index.records import IndexedConversation
from memory.index.search import Ranking
from memory.index.usage import UsageKey, usage
from memory.prices import PriceList

PAGE = 50
MAX_MATCHES = 30
# What a page shows of each message, other than the one that its address names.
SHORT_TEXT, SHORT_OUTPUT, SHORT_CALLS = 8_000, 3_000, 20
MAX_LISTED = 200


def show(visit: Visit) -> Response:
    words, at = visit.words(), visit.number("at")
    with visit.index() as db:
        one = addressed(visit, db)
        ranking = _matches(db, one, words) if words else None
        if ranking and not (at or visit.text("page") or ranking.highlighter.ranges(one.title)):
            at = min(ranking.positions(MAX_MATCHES)) + 1
        paging = visit.paging(PAGE, one.messages, default=((at or 1) - 1) // PAGE + 1)
        transcript = load_conversation(db, one, paging.start, PAGE)
        parent = transcript.parent
        # Without a list to go back to, the search for the same words stands in.
        list_query = visit.text("list") or link("", q=words)
        return visit.page(
            "conversation.html",
            one=one,
            parent=parent,
            children=transcript.children,
            files=sorted(transcript.files, key=lambda file: not file.edits),
            commits=transcript.commits,
            machines=transcript.machines,
            estimate=_estimate(visit, db, one),
            path_here=partial(path_here, conversation=one),
            commands=commands_for(visit, db, one, parent),
            agent=visit.name_of(one.source),
            list_query=list_query,
            list_address=list_address(list_query),
            conversation_link=partial(conversation_link, list=visit.text("list")),
            export_address=conversation_link(one).replace("/conversations/", "/export/", 1),
            unfolded=visit.text("open"),
            is_export=False,
            anchor="",
            messages=transcript.messages,
            omissions=omission_remark(one, transcript.skipped),
            paging=paging,
            at=at,
            words=words,
            highlighter=None if ranking is None else ranking.highlighter,
            matches=sorted(ranking.positions(MAX_MATCHES)) if ranking else [],
            is_approximate=ranking and not ranking.exact,
            in_project=partial(in_project, conversation=one),
            gist=partial(gist, conversation=one),
            arguments_of=named_arguments,
            limits={"text": SHORT_TEXT, "output": SHORT_OUTPUT, "calls": SHORT_CALLS, "list": MAX_LISTED},
            max_matches=MAX_MATCHES,
        )


def _estimate(visit: Visit, db: Connection, one: IndexedConversation) -> str:
    """Empty if none of its cost is estimated."""
    try:
        prices = PriceList.load(visit.context)
    except HansardError:  # The Overview names the mistake.
        return ""
    spent = usage(db, (UsageKey.SOURCE,), prices, Filter(conversation=one.number)).total
    return "" if spent.estimated_cost is None else marked_cost(spent)


def addressed(visit: Visit, db: Connection) -> IndexedConversation:
    found = find_conversations(db, visit.path["id"], Filter(sources=(visit.path["source"],)), limit=2)
    if len(found) != 1:
        raise Refusal(404, "The store has no such conversation", "Search for it under Conversations.")
    return found[0]


def _matches(db: Connection, one: IndexedConversation, words: str) -> Ranking:
    return search(db, words, Filter(conversation=one.number), per_conversation=None, places=("messages", "tools"))
