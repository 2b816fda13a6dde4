"""Which edits a memory's text includes. Machines compare these to find the last version that they had in common.

An edit's id is a hash of the text that it led to and of the edits before it. So it does not depend on a commit, a
machine or a clock, two machines that make the same edit give it the same id, and a revert is an edit of its own.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backup.files import from_json
from backup.store.chunks import digest_of
from backup.store.layout import ITEM_FILE, TEXT_FILE
from backup.store.records import DamagedStore, Item, Lineage
from backup.store.store import Store

DELETED = ""  # the content of a deletion
_ID_DIGITS = 20


class PastText(NamedTuple):
    """One state of a memory's item."""

    item: Item
    lineage: Lineage
    blob: str


def edited(content: str, after: Iterable[str] = ()) -> Lineage:
    """The lineage of a text that was changed to this content, or deleted, after these edits."""
    before = tuple(sorted(set(after)))
    return Lineage((_edit_id(content, *before),), content, before)


def lineage_of(store: Store, item: Item, blob: str) -> Lineage:
    """As recorded or, for an item that an earlier release stored, as its text and its version number imply."""
    if item.lineage:
        return item.lineage
    content = digest_of(text_of(store, item, blob))
    return edited(content) if item.generation == 1 else Lineage((_edit_id(content, str(item.generation)),), content)


def text_of(store: Store, item: Item, blob: str) -> bytes:
    """Raises DamagedStore unless the text is the one that its lineage names."""
    text = store.objects.read(blob)
    if text is None or (item.lineage and item.lineage.content not in (DELETED, digest_of(text))):
        raise DamagedStore(item.label, "its text cannot be read")
    return text


def past_texts(store: Store, commit: str, folder: str) -> Iterator[PastText]:
    """Every state of an item that was kept as plain text and can be read, oldest first."""
    options = ("--reverse", "--format=%x00", "--raw", "--no-abbrev", "--no-renames")
    listing = store.git.run("--literal-pathspecs", "log", *options, commit, "--", folder).decode(errors="replace")
    files: dict[str, str] = {}
    states = []
    for changes in listing.split("\0")[1:]:
        for line in filter(None, changes.splitlines()):
            facts, _, path = line.partition("\t")
            files[path.rpartition("/")[2]] = facts.split()[3]
        states.append((files.get(ITEM_FILE, ""), files.get(TEXT_FILE, "")))
    descriptions = store.objects.read_all([description for description, _ in states])
    for description, (_, blob) in zip(descriptions, states, strict=True):
        try:
            if blob.strip("0"):  # git lists a removed file as zeros
                item = from_json(description or b"", Item)
                yield PastText(item, lineage_of(store, item, blob), blob)
        except (ValueError, DamagedStore):
            continue


def _edit_id(*parts: str) -> str:
    return digest_of(" ".join(parts).encode(errors="surrogatepass"))[:_ID_DIGITS]
