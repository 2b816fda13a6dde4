"""Mistral Vibe lists a session under its recorded folder, and runs its tools there.

In the unified store that folder is in a generation's runtime state. The manifest holds the state's checksum and
`CURRENT` holds the manifest's, so both follow.

That state also pins a copy of the session's plugins, and the session does not open without it. The copy is never
stored, since a plugin's settings can hold keys, so a session that has lost it is restored without the pin.
"""

import hashlib
import os
import posixpath
import re
from dataclasses import replace

import msgspec

from backup.store import StoredItem
from restore.entry import Entry, Origin
from restore.files.content import Content
from restore.files.json_fields import change_fields, read_field
from restore.fixes import Fields, Fixes, whole

# The documents are canonical JSON: sorted keys, and no spaces.
_PIN = re.compile(rb'"plugin_lock":\{"lock_version":1,"plugins":\[[^][]*\],"snapshot_digest":"([0-9a-f]{64})"\}')
_NO_PIN = b'"plugin_lock":{"lock_version":1,"plugins":[],"snapshot_digest":null}'


class MistralVibe(Fixes):
    def content(self, entry: Entry, raw: Content) -> Content:
        name, mapped = posixpath.basename(entry.item.path), super().content(entry, raw)
        if name in ("manifest.json", "CURRENT") and (entry.map or entry.origin):
            return lambda: iter((self._with_checksum(entry, whole(raw)),))
        if name == "runtime-state.json" and entry.origin:
            return lambda: iter((_PIN.sub(lambda pin: pin[0] if _keeps(entry, pin[1]) else _NO_PIN, whole(mapped)),))
        return mapped

    def _with_checksum(self, entry: Entry, data: bytes) -> bytes:
        if entry.item.path.endswith("/CURRENT"):
            generation = read_field(data, "generation")
            field, name = "manifest_sha256", f"generations/{generation}/manifest.json"
            if not str(generation).isdigit():
                return data
        else:
            field, name = "runtime_state.sha256", "runtime-state.json"
        if (other := _beside(entry, name)) is None:
            return data

        def checksum() -> str:
            return hashlib.sha256(whole(self.content(other, other.raw())).removesuffix(b"\n")).hexdigest()

        # Only once, since a move on this machine rewrites the other file meanwhile.
        digest = entry.planning.once((self, entry.origin, other.present_location), checksum)
        return change_fields(data, {field: lambda old: digest})


def _keeps(entry: Entry, digest: bytes) -> bool:
    """Whether the pinned copy is still on the machine that made it."""
    copy = os.path.join(entry.root, "logs", "session", "plugins", "blobs", digest[:2].decode(), digest.decode())
    return bool(entry.origin and not entry.origin.foreign and os.path.isfile(copy))


def _beside(entry: Entry, name: str) -> Entry | None:
    """Another file of the same copy of the session: the stored one, or the one here."""
    path = posixpath.join(posixpath.dirname(entry.item.path), name)
    if origin := entry.origin:
        stored = entry.planning.once((_beside, origin), lambda: _by_place(origin)).get((entry.item.root, path))
        return replace(entry, item=stored.item, stored=stored) if stored else None
    other = replace(entry, item=msgspec.structs.replace(entry.item, path=path))
    return other if os.path.isfile(other.present_location) else None


def _by_place(origin: Origin) -> dict[tuple[str, str], StoredItem]:
    return {(one.item.root, one.item.path): one for one in origin.items if one.item.source == "mistral-vibe"}


FIXES = MistralVibe(
    fields=(
        Fields("**/meta.json", ("environment.working_directory", "origin_directory"), document=True),
        Fields("**/runtime-state.json", ("session_metadata.cwd", "session_metadata.origin_cwd"), document=True),
    ),
    sign_in="vibe --setup",
)
