"""One conversation, a page of messages at a time."""

import json
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from starlette.responses import Response

from backup.cloud import CLOUD_SOURCES
from backup.errors import HansardError
from backup.machine import known_id
from hansard.resuming import resume_arguments, resume_command
from hansard.web.rendering import Refusal
from hansard.web.visit import Visit
from hansard.wording.answers import arguments_of, in_project, omission_remark
from hansard.wording.cost import marked_cost
from hansard.wording.text import quoted
from memory.archive import load_conversation, search
from memory.blame.target import path_here
from memory.index.conversations import find_conversations
from memory.index.filters import Filter
from memory.index.records import IndexedCall, IndexedConversation
from memory.index.search import Ranking
from memory.index.usage import UsageKey, usage
from memory.prices import PriceList

PAGE = 50
MAX_MATCHES = 30
# What a page shows of each message, other than the one that its address names.
SHORT_TEXT, SHORT_OUTPUT, SHORT_CALLS = 8_000, 3_000, 20
MAX_LISTED = 200
_GIST_ARGUMENTS = ("file_path", "path", "filePath", "pattern", "query", "url", "description", "prompt", "message")


class Reopening(NamedTuple):
    label: str
    command: str


def show(visit: Visit) -> Response:
    words, at = visit.words(), visit.number("at")
    with visit.index() as db:
        found = find_conversations(db, visit.path["id"], Filter(sources=(visit.path["source"],)), limit=2)
        if len(found) != 1:
            raise Refusal(404, "The store has no such conversation", "Search for it under Conversations.")
        one = found[0]
        paging = visit.paging(PAGE, one.messages, default=((at or 1) - 1) // PAGE + 1)
        transcript = load_conversation(db, one, paging.start, PAGE)
        parent = transcript.parent
        ranking = _matches(db, one, words) if words else None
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
            reopening=_reopening(visit, parent if parent and one.relation == "subagent" else one, one),
            messages=transcript.messages,
            omissions=omission_remark(one, transcript.skipped),
            paging=paging,
            at=at,
            words=words,
            highlighter=None if ranking is None else ranking.highlighter,
            matches=sorted(ranking.positions(MAX_MATCHES)) if ranking else [],
            is_approximate=ranking and not ranking.exact,
            in_project=partial(in_project, conversation=one),
            gist=partial(_gist, conversation=one),
            arguments_of=_named_arguments,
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


def _matches(db: Connection, one: IndexedConversation, words: str) -> Ranking:
    return search(db, words, Filter(conversation=one.number), per_conversation=None, places=("messages", "tools"))


def _reopening(visit: Visit, main: IndexedConversation, shown: IndexedConversation) -> Reopening | None:
    """An agent resumes a subagent only through its parent, which is then `main`."""
    if main.source not in visit.names or main.source in CLOUD_SOURCES or main.id.startswith("-"):
        return None
    what = "it" if main is shown else "its parent"
    store = f" --store {quoted(visit.context.store_path)}" if visit.app_state.store_option else ""
    is_here = not main.gone and known_id(visit.context) in main.machines
    resumable = main.relation != "subagent" and resume_arguments(main.source, main.id)
    if is_here:
        command = resume_command(main.source, main.id, main.project_here) if resumable else None
        return Reopening(f"Resume {what}", command) if command else None
    if resumable:
        return Reopening(f"Restore and resume {what}", f"hansard resume {quoted(main.id)}{store}")
    machine = "" if known_id(visit.context) in main.machines else f" --machine {main.machines[0]}"
    options = f"--source {quoted(main.source)} --conversation {quoted(main.id)}{machine}{store}"
    return Reopening(f"Restore {what}", f"hansard restore {options}")


def _named_arguments(call: IndexedCall) -> list[tuple[str, str]]:
    """By name, with texts as they were meant rather than as JSON spells them."""
    if not isinstance(parsed := arguments_of(call), dict):
        return [("", call.arguments)] if call.arguments.strip() else []
    return [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in parsed.items()
    ]


def _gist(call: IndexedCall, arguments: list[tuple[str, str]], conversation: IndexedConversation) -> str:
    """One line that tells a folded call from its neighbours."""
    named = dict(arguments)
    chosen = next((named[name] for name in _GIST_ARGUMENTS if name in named), arguments[0][1] if arguments else "")
    edited = ", ".join(in_project(edit.path, conversation) for edit in call.edits)
    return " ".join((call.command or edited or in_project(chosen[:200], conversation))[:200].split())
