"""Gemini CLI gives each project a slug, and knows it by a marker. It sweeps by the date inside a conversation."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from backup.paths import comparable
from backup.projects import folder_name
from backup.store import Store, tombstones
from backup.times import read_time
from restore.agents._json_files import setting
from restore.entry import Entry
from restore.files.content import Content, of_bytes
from restore.files.json_fields import change_fields
from restore.fixes import Fixes, ProjectFolder, matches, whole
from restore.forking import Forking, Renaming

MARKER = ".project_root"
_CHATS = ("tmp/*/chats/session-*.json{,l}",)
_PROMPTS = "/logs.json"  # the history of typed prompts
_DATE = re.compile(rb'"lastUpdated"\s*:\s*"([^"]{10,40})"')
_STAMP = re.compile(rb'\n?\{"\$set":\{"lastUpdated":"[^"]+"\}\}\n')
_HOURS = {"h": 1, "d": 24, "w": 24 * 7, "m": 24 * 30}
# One that would go before the user has had time to read our advice counts as swept already.
_GRACE = timedelta(days=1)


def slug_of(project: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", folder_name(project).lower()).strip("-") or "project"


# Not the `folder` of the fixes, since a slug depends on the machine's past and not on the project alone.
_FOLDER = ProjectFolder(r"^tmp/([^/]+)/", slug_of)


def _without_forgotten(entry: Entry, store: Store, raw: Content) -> Content:
    """The list of prompts is one document, so a backup after a `forget` stores it whole again."""
    forgotten = entry.planning.once((store, "forgotten"), lambda: tombstones.of_store(store, store.tips().values()))
    try:
        prompts = json.loads(whole(raw)) if forgotten else None
    except (ValueError, RecursionError):
        return raw
    if not isinstance(prompts, list):
        return raw
    kept = [one for one in prompts if not forgotten.cover_line(entry.source.id, json.dumps(one).encode())]
    return raw if kept == prompts else _as_list_of_prompts(kept)


def _as_list_of_prompts(prompts: list[object]) -> Content:
    return of_bytes(json.dumps(prompts, indent=2, ensure_ascii=False).encode("utf-8", "backslashreplace"))


class GeminiCli(Fixes):
    def identity(self, path: str) -> str:
        return _FOLDER.renamed(path, "")

    def path(self, entry: Entry) -> str | None:
        if not (old := _FOLDER.find(entry.item.path)):
            return entry.item.path
        if entry.project and old == project_hash(entry.item.project or ""):
            return _FOLDER.renamed(entry.item.path, project_hash(entry.project))
        if project := entry.project:
            slugs = entry.planning.once((self, entry.root), lambda: Slugs(entry.root))
            return _FOLDER.renamed(entry.item.path, slugs.claim(project, None if entry.moved else old))
        # Old versions named the folder by a hash of the path, and the agent still takes such a folder over.
        hashed = (project for project in entry.planning.projects if project_hash(project) == old)
        project = entry.planning.once((self, "hash", old), lambda: next(hashed, None))
        return _FOLDER.renamed(entry.item.path, project_hash(entry.map(project)) if project else old)

    def is_misplaced(self, entry: Entry) -> bool:
        name = _FOLDER.find(entry.item.path) or ""
        is_unplaced = bool(entry.map) and not entry.project and entry.path == entry.item.path
        return is_unplaced and entry.is_foreign and re.fullmatch(r"[0-9a-f]{64}", name) is not None

    def content(self, entry: Entry, raw: Content) -> Content:
        if entry.moved and entry.project and entry.item.path.endswith(f"/{MARKER}"):
            return of_bytes(entry.project.encode("utf-8", "surrogateescape"))
        if entry.origin and entry.path.endswith(".json") and matches(_CHATS, entry.path):
            # An old conversation is one document, to which nothing can be appended.
            return lambda: iter((_dated(whole(raw), date),)) if (date := self._new_date(entry, raw)) else raw()
        if entry.origin and entry.is_foreign and entry.path.endswith(_PROMPTS):
            return _without_forgotten(entry, entry.origin.store, raw)
        return raw

    def ending(self, entry: Entry, content: Content) -> bytes:
        if not entry.path.endswith(".jsonl") or not (stamp := self._new_date(entry, content)):
            return b""
        last = b""
        for block in content():
            last = block[-1:] or last
        return b"\n" * (last != b"\n") + b'{"$set":{"lastUpdated":"%s"}}\n' % stamp.encode()

    def is_ending(self, data: bytes) -> bool:
        return _STAMP.fullmatch(data) is not None

    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        if matches(_CHATS, entry.path) and entry.path.endswith(".json"):
            return present if _dated(whole(stored), "") == _dated(whole(present), "") else None
        if not entry.path.endswith(_PROMPTS):
            return None
        try:
            theirs, ours = json.loads(whole(stored)), json.loads(whole(present))
        except (ValueError, RecursionError):
            return None
        if not isinstance(theirs, list) or not isinstance(ours, list):
            return None
        known = set(map(json.dumps, ours))
        missing = [prompt for prompt in theirs if json.dumps(prompt) not in known]
        return _as_list_of_prompts(missing + ours) if missing else present

    def retention(self, root: str) -> Iterator[tuple[str, str]]:
        if (age := _retention(root)) is not None:
            file = os.path.join(root, "settings.json")
            text = f"It deletes conversations {age.days} days after their last use. To keep them, add to {file}:"
            yield text, '"general": {"sessionRetention": {"enabled": false}}'

    def _new_date(self, entry: Entry, content: Content) -> str | None:
        """For a conversation that would be swept: about now, and the later the later it was last used."""
        age = entry.planning.once((self, "retention", entry.root), lambda: _retention(entry.root))
        if age is None or not matches(_CHATS, entry.path) or not (last := _last_updated(content)):
            return None
        now = datetime.fromtimestamp(entry.planning.now, UTC)
        if now - last < age - min(_GRACE, age / 2):
            return None
        return (now - (now - last) / 10_000).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Slugs:
    """Which project owns each folder below one root, by its markers and its list."""

    def __init__(self, root: str) -> None:
        self._owners: dict[str, set[str]] = {}
        listed = setting(os.path.join(root, "projects.json"), "projects")
        for project, slug in listed.items() if isinstance(listed, dict) else ():
            if isinstance(slug, str) and re.fullmatch(r"[\w-]+", slug):
                self._owners.setdefault(slug, set()).add(comparable(project))
        for marker in sorted(path for folder in ("tmp", "history") for path in Path(root, folder).glob(f"*/{MARKER}")):
            try:
                owner = marker.read_text("utf-8-sig", "surrogateescape").strip()
            except OSError:
                owner = "unknown"
            self._owners.setdefault(marker.parent.name, set()).update([comparable(owner)] if owner else [])
        self._claimed: dict[str, str] = {}

    def claim(self, project: str, usual: str | None) -> str:
        if (owner := comparable(project)) not in self._claimed:
            own = (slug for slug, owners in self._owners.items() if owners == {owner})
            names = (f"{slug_of(project)}-{number}" if number else slug_of(project) for number in count())
            free = usual if usual and not self._owners.get(usual) else next(n for n in names if not self._owners.get(n))
            self._claimed[owner] = slug = next(own, free)
            self._owners[slug] = {owner}
        return self._claimed[owner]


class GeminiForking(Forking):
    def path(self, path: str, renaming: Renaming) -> str:
        """A conversation's file is named with the start of its id."""
        return super().path(path, renaming).replace(f"-{renaming.old[:8]}.json", f"-{renaming.new[:8]}.json")


def _dated(document: bytes, date: str) -> bytes:
    return change_fields(document, {"lastUpdated": lambda _: date})


def project_hash(project: str) -> str:
    return hashlib.sha256(project.encode("utf-8", "surrogatepass")).hexdigest()


def _retention(root: str) -> timedelta | None:
    chosen = setting(os.path.join(root, "settings.json"), "general", "sessionRetention")
    chosen = chosen if isinstance(chosen, dict) else {}
    if chosen.get("enabled") is False:
        return None
    match = re.fullmatch(r"(\d{1,5})([hdwm])", str(chosen.get("maxAge")))
    return timedelta(hours=int(match[1]) * _HOURS[match[2]]) if match else timedelta(days=30)


def _last_updated(content: Content) -> datetime | None:
    last, before = b"", b""
    for block in content():
        last = next(reversed(_DATE.findall(before + block[:100]) + _DATE.findall(block)), last)
        before = (before + block[-100:])[-100:]
    try:
        return read_time(last.decode()).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


FIXES = GeminiCli(
    markers=(f"tmp/*/{MARKER}",),
    forking=GeminiForking(
        files=("tmp/*/chats/**",), title_record=lambda renaming, last_line: {"$set": {"summary": renaming.title}}
    ),
    can_offload=True,
    sign_in="gemini, then /auth",
)
