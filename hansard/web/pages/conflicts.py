"""Memories that a sync has left to the user, with both texts and the choice between them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote_plus

from starlette.responses import Response

from backup.machine import label
from backup.store import Store
from hansard.web.guard import MAX_FORM
from hansard.web.pages.memory import changes, redacted
from hansard.web.rendering import Refusal, capital
from hansard.web.state import Flash
from hansard.web.visit import Visit
from hansard.wording.restore import reason_text
from hansard.wording.text import tilde
from memory.versions import text_of
from restore.memories.plan import TheirVersion
from restore.memories.text_merge import has_new_markers, in_form_of
from restore.sync.resolve import OpenConflict, open_conflicts

ADDRESS = "/conflicts"
_MAX_EDITED = MAX_FORM * 3 // 4  # as a browser sends it, with room for what is typed


def show_all(visit: Visit) -> Response:
    with Store.open(visit.context.store_path) as store:
        return visit.page("conflicts.html", conflicts=open_conflicts(visit.context, store))


def show(visit: Visit) -> Response:
    with _opened(visit) as (conflict, other):
        return _page(visit, conflict, other, _draft(conflict, other))


def settle(visit: Visit) -> Response:
    with visit.app_state.changing, _opened(visit) as (conflict, other):
        path, choice = tilde(conflict.about.path), visit.text("take")
        mine, theirs = conflict.mine.read(), other.version.read()
        typed = visit.text("text") if choice == "edit" else None
        edit = in_form_of(mine, (typed or "").encode())
        if (text := {"mine": mine, "theirs": theirs, "edit": edit}.get(choice)) is None:
            raise Refusal(400, "Nothing was chosen", "Go back, and press one of the buttons.")
        if visit.text("seal") != _seal(conflict):
            refusal = f"{path} has changed since it was shown, so nothing was written. Here it is as it is now."
        elif has_new_markers(text, mine, theirs):
            refusal = "The text still has conflict markers, which an agent would read. Take them out first."
        else:
            report = conflict.settle(text)
            if report.complete:
                return visit.changed(ADDRESS, Flash("good", f"Settled {path}. `hansard sync` passes it on."))
            refusal = f"{capital(reason_text(report.problems[0].reason))}."
            return visit.changed(f"{ADDRESS}/{conflict.id}", Flash("bad", f"{path} could not be written.", (refusal,)))
        # The page itself, and no redirect, so that what was typed is not lost.
        visit.app_state.flash = Flash("warn", refusal)
        return _page(visit, conflict, other, _draft(conflict, other) if typed is None else typed)


@contextmanager
def _opened(visit: Visit) -> Iterator[tuple[OpenConflict, TheirVersion]]:
    with Store.open(visit.context.store_path) as store:
        found = (one for one in open_conflicts(visit.context, store) if one.id == visit.path["id"])
        if not (conflict := next(found, None)):
            raise Refusal(404, "There is no such conflict", "It may have been settled, here or on the other machine.")
        yield conflict, conflict.theirs[min(visit.number("side") or 0, len(conflict.theirs) - 1)]


def _page(visit: Visit, conflict: OpenConflict, other: TheirVersion, draft: str | None) -> Response:
    compared = changes(conflict.mine.read(), other.version.read())
    values = {"conflict": conflict, "other": other, "side": conflict.theirs.index(other), "seal": _seal(conflict)}
    return visit.page("conflict.html", **values, changes=compared, draft=draft, label=label())


def _draft(conflict: OpenConflict, other: TheirVersion) -> str | None:
    """None where saving what a page may show would change the text: credentials are hidden, and so are bad bytes."""
    draft = conflict.draft(other, label())
    text = text_of(draft)
    fits = len(quote_plus(text.replace("\n", "\r\n"))) <= _MAX_EDITED
    return text if fits and redacted(draft) == text and not {"\0", "\ufffd"} & set(text) else None


def _seal(conflict: OpenConflict) -> str:
    """Of all that the page rests on."""
    versions = (conflict.mine, *(side.version for side in conflict.theirs))
    return hashlib.sha256(" ".join(version.content for version in versions).encode(errors="replace")).hexdigest()
