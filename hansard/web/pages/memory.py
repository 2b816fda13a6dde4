"""One memory: its versions, the text of one, or what changed between two."""

from starlette.responses import Response

from backup.cloud import CLOUD_SOURCES
from backup.store import Store
from hansard.web.pages.memories import entry_of
from hansard.web.state import AppState
from hansard.web.visit import Visit
from memory.index.snippets import Highlighter
from memory.redaction import redact
from memory.versions import StoredMemory, Version, diff, pick_version, text_of, versions_of

MAX_SHOWN = 1 << 20
MAX_COMPARED_LINES = 10_000  # comparing can take quadratic time
PAGE = 30


def show(visit: Visit) -> Response:
    (group, entry), words = entry_of(visit), visit.words()
    shown: dict[str, object] = {
        "listing": group,
        "entry": entry,
        "highlighter": words and Highlighter(words, prefixes=True),
    }
    if entry.stored is None:
        return visit.page("memory.html", **shown, versions=[], chosen=None, good=None, old=None, text=entry.text)
    with Store.open(visit.context.store_path) as store:
        versions = history_of(visit.app_state, store, entry.stored)
        chosen = pick_version(versions, visit.number("version"))
        old = None if (number := visit.number("from")) is None else pick_version(versions, number)
        good = last_good(versions)
        if good and visit.number("version") is None:
            old = old or good  # a cut memory opens on what was lost
        text = None
        if all(version.stored.item.size <= MAX_SHOWN for version in (chosen, old) if version):
            data = store.read(chosen.stored)
            text = changes(store.read(old.stored), data) if old else redacted(data)
    paging = visit.paging(PAGE, len(versions), default=versions.index(chosen) // PAGE + 1)
    offered = good if good and chosen == versions[0] else chosen
    shown |= {"good": good, "offered": None if entry.source in CLOUD_SOURCES else offered}
    return visit.page("memory.html", **shown, versions=versions, chosen=chosen, old=old, text=text, paging=paging)


def last_good(versions: list[Version]) -> Version | None:
    """If the newest version has lost most of the text, the last one that had it."""
    shrunk = versions[0].stored.item.shrunk
    return next((version for version in versions if shrunk and version.number == shrunk.version), None)


def history_of(app_state: AppState, store: Store, memory: StoredMemory) -> list[Version]:
    key = memory.machine.tip.commit, memory.stored.folder
    return app_state.cached("versions", key, lambda: versions_of(store, memory))


def redacted(data: bytes) -> str:
    return redact(text_of(data))[0]


def changes(old: bytes, new: bytes) -> str | None:
    """None if they are too large. They are redacted first: a diff may hold too little of a key to know it by."""
    if any(len(data) > MAX_SHOWN or data.count(b"\n") > MAX_COMPARED_LINES for data in (old, new)):
        return None
    return "\n".join(list(diff(redacted(old).encode(), redacted(new).encode(), "", ""))[2:])
