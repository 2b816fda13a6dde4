"""A list of conversations that an agent holds in one JSON value: a file, or a row of a table of keys and values."""

import json
from typing import Any

import msgspec

ListEntries = dict[str, dict[str, Any]]  # by conversation, in the list's order

KEY_COLUMN, VALUE_COLUMN = "key", "value"


class JsonList(msgspec.Struct, frozen=True, kw_only=True):
    """A list, merged by id."""

    id: str = ""  # the field of an entry that names its conversation; without one, the list is an object keyed by those
    field: str = ""  # the field of the value that holds the list; without one, the value is the list
    updated: str = ""  # a number in an entry that grows whenever its conversation does
    key: str = ""  # in a table, the row that holds it
    # The value also holds settings or keys, so only the list is stored. Entries then stay out with their
    # conversations, for which `project` names the field with an entry's folder.
    only_list: bool = False
    project: str = ""

    def entries(self, document: Any) -> ListEntries:
        """Those that have an id."""
        found = document.get(self.field) if self.field else document
        if not self.id:
            return {id: entry for id, entry in (found or {}).items() if isinstance(entry, dict)}
        return {entry[self.id]: entry for entry in found or () if self._id_of(entry)}

    def parse(self, value: object) -> Any:
        """The document in a value, or None unless it has this list's shape. A missing field is an empty list."""
        try:
            document = json.loads(value) if isinstance(value, (str, bytes)) else None
        except (ValueError, RecursionError):
            return None
        kind = list if self.id else dict
        if not self.field:
            return document if isinstance(document, kind) else None
        return document if isinstance(document, dict) and isinstance(document.get(self.field, kind()), kind) else None

    def with_entries(self, document: Any, entries: ListEntries) -> Any:
        """The document with these in place of its own. Whatever has no id stays."""
        listed: Any = entries
        if self.id:
            old = document.get(self.field, ()) if self.field else document
            listed = [*entries.values(), *(entry for entry in old if not self._id_of(entry))]
        return {**document, self.field: listed} if self.field else listed

    def _id_of(self, entry: Any) -> str | None:
        id = entry.get(self.id) if isinstance(entry, dict) else None
        return id if isinstance(id, str) else None


def compact_text(document: Any) -> str:
    """JSON as JavaScript writes it, a lone surrogate included."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace").decode()
