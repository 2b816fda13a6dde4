"""Hands a unit's items to their reader: each machine's as they are now, then as they were before each rewrite."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from backup.store import Damage, DamagedStore, Generation, Item, Kind, Row, Store, StoredItem
from backup.store.layout import folder_of
from backup.store.rows import fold
from memory.model import Conversation, Found, Label, Memory
from memory.readers.base import Bundle, File, Reader, Record, Rejected, Skip
from memory.readers.base.compressed import ExpandingRecords, compressed, is_huge
from memory.replay.coercion import coerce, name_of
from memory.replay.id_collisions import family_of, may_repeat
from memory.replay.merge import Copy
from memory.replay.raw_text import notes_of, raw_messages
from memory.replay.units import Unit

NOT_UNDERSTOOD = "a conversation in a shape that this Hansard cannot read; it is stored, and searched as plain text"
NO_MESSAGES_READ = "no message could be read from this conversation, so it is searched as plain text"


@dataclass(slots=True)
class UnitContent:
    copies: dict[str, list[Copy]] = field(default_factory=dict)  # by `family_of`
    labels: list[Label] = field(default_factory=list)
    memories: list[tuple[str, StoredItem, Memory]] = field(default_factory=list)  # each with its machine and item
    skips: Counter[Skip] = field(default_factory=Counter)
    neighbours: set[str] = field(default_factory=set)
    not_understood: set[str] = field(default_factory=set)  # has messages, it seems, and the reader found none
    as_text: list[Copy] = field(default_factory=list)  # what stands in if no copy has a message
    locations: dict[str, str] = field(default_factory=dict)  # how a message names each conversation's path
    damage: list[Damage] = field(default_factory=list)

    def note_damage(self, damage: Damage) -> None:
        self.damage.append(damage)
        self.skips[damaged(damage.where, damage.reason)] += 1


def read_unit(store: Store, tips: Mapping[str, str], unit: Unit, reader: Reader | None) -> UnitContent:
    reading = UnitContent()
    for machine, items in _copies_by_machine(unit):
        try:
            if items[0].item.kind.is_text:
                reading.memories += [(machine, stored, _memory(store, stored)) for stored in items]
            else:
                _MachineCopy(store, machine, tips[machine], items, reading).read(reader)
        except DamagedStore as error:
            reading.note_damage(error.damage)
    # Another machine's copy, or the form before a torn rewrite, may have been understood.
    if all(is_blank(copy.conversation) for copies in reading.copies.values() for copy in copies):
        reading.skips.update(Skip(where, NOT_UNDERSTOOD, True) for where in reading.not_understood)
        if reading.as_text and not reading.not_understood:
            reading.skips[Skip(reading.locations[reading.as_text[0].path], NO_MESSAGES_READ, False)] += 1
        for family in {family_of(copy.conversation) for copy in reading.as_text}:
            reading.copies[family] = [copy for copy in reading.as_text if family_of(copy.conversation) == family]
    return reading


def _copies_by_machine(unit: Unit) -> Iterator[tuple[str, list[StoredItem]]]:
    """What each machine has. Like databases are kept apart where each may have given out the id."""
    held: dict[tuple[str, str | None], list[StoredItem]] = {}
    for machine, stored in unit.items:
        held.setdefault((machine, stored.item.conversation), []).append(stored)
    for (machine, id), items in held.items():
        items.sort(key=lambda stored: (stored.item.path, stored.item.root))
        tables = [stored.item for stored in items if stored.item.kind is Kind.TABLE]
        if id and len(tables) > 1 and len({table.path for table in tables}) == 1 and may_repeat(id):
            roots = {table.root for table in tables}
            for table in tables:  # each with the files of its own root, and of roots without a database
                yield machine, [stored for stored in items if stored.item.root not in roots - {table.root}]
        else:
            yield machine, items


def is_blank(conversation: Conversation) -> bool:
    return not any(message.text or message.calls or message.reasoning for message in conversation.messages)


def damaged(where: str, reason: str) -> Skip:
    return Skip(where, f"damaged in the store ({reason})", True)


class _MachineCopy:
    """What one machine has of a unit."""

    def __init__(self, store: Store, machine: str, tip: str, items: Sequence[StoredItem], reading: UnitContent) -> None:
        self._store, self._machine, self._tip, self._items, self._reading = store, machine, tip, items, reading
        self._files = [stored for stored in items if stored.item.kind is Kind.HISTORY]
        self._tables = [stored for stored in items if stored.item.kind is Kind.TABLE]
        self._is_huge = is_huge(sum(stored.item.size for stored in items))
        self._by_path: dict[str | None, list[StoredItem]] = {None: self._tables or self._files}
        for stored in self._files:
            self._by_path.setdefault(stored.item.path, []).append(stored)

    def read(self, reader: Reader | None) -> None:
        first = self._items[0].item
        project = next((stored.item.project for stored in self._items if stored.item.project), None)
        files = [self._file(stored) for stored in self._files]
        rows = self._rows(reader.ignored_rows(files), reader.needed_rows) if reader else self._rows((), ())
        current = self._by_table([row for row in rows if not row.deleted])
        bundle = Bundle(first.source, first.conversation, project, files, current, self._neighbour)
        bundle.is_huge = self._is_huge
        if reader is None:
            self._keep_as_text(bundle, [])
            return
        found = self._attempt(reader, bundle)
        self._count_skips(bundle)
        if found is None:  # what is older must not stand in for a history that was rejected
            return
        is_empty = all(isinstance(one, Conversation) and is_blank(one) for one in found)
        seems_missed = is_empty and bundle.seems_to_hold_messages()
        if seems_missed:
            self._reading.not_understood.add(self._location(""))
        if seems_missed or (bundle.id and not found):
            self._keep_as_text(bundle, found)
        elif reader.texts and (texts := bundle.find(*reader.texts)):
            self._add_texts(replace(bundle, files=texts, skips=Counter()), found)
        self._collect(found, bundle, earlier=False)
        for past in self._pasts(bundle, rows):
            self._collect(self._attempt(reader, past) or [], past, earlier=True)

    def _count_skips(self, bundle: Bundle) -> None:
        for skip, times in bundle.skips.items():
            self._reading.skips[skip._replace(path=self._location(skip.path))] += times

    def _add_texts(self, bundle: Bundle, found: list[Found]) -> None:
        """Each file ends its conversation as notes. One that belongs to no conversation is listed as one by itself."""
        owner = next((one for one in found if isinstance(one, Conversation)), None)
        for file in bundle.files:
            text = Conversation(file.path.partition("/")[2], file.path, title=f"Text of {file.name}")
            try:
                text.messages = notes_of(bundle, file)
            except DamagedStore as error:
                self._reading.note_damage(error.damage)
            if not (text.messages and coerce(text)):
                continue
            if owner:
                owner.messages += text.messages
            else:
                found.append(text)
        self._count_skips(bundle)

    def _keep_as_text(self, bundle: Bundle, blanks: list[Found]) -> None:
        """Whatever the reader did make out, such as a title, is kept."""
        if not (messages := raw_messages(bundle)):
            return
        largest = max(self._items, key=lambda stored: stored.item.size).item
        known = next((one for one in blanks if isinstance(one, Conversation)), None)
        # Some readers pass over a record because another source has a better one, which then hides this.
        id = name_of(bundle.id or largest.path) or largest.source
        one = known or Conversation(id, fallback=not may_repeat(id))
        title = one.title or f"Text of {largest.path.rpartition('/')[2]}"
        one = replace(one, title=title, messages=messages, not_understood=True)
        self._reading.as_text.append(self._copy_of(one, bundle, earlier=False))

    def _pasts(self, now: Bundle, rows: list[Row]) -> Iterator[Bundle]:
        if any(row.deleted for row in rows):
            yield replace(now, tables=self._by_table(rows), skips=Counter())
        if not any(stored.item.earlier for stored in self._files):
            return
        starts = [(_start(file), file) for file in now.files]
        pasts = []  # of each file, from its current state backwards
        for stored, current in zip(self._files, now.files, strict=True):
            earlier = (self._file(stored, generation) for generation in reversed(stored.item.earlier))
            pasts.append([current, *(file for file in earlier if not _lives_on(file, starts))])
        for back in range(1, max(map(len, pasts))):
            yield replace(now, files=[states[min(back, len(states) - 1)] for states in pasts], skips=Counter())

    def _attempt(self, reader: Reader, bundle: Bundle) -> list[Found] | None:
        try:
            return [one for one in reader.read(bundle) if coerce(one)]
        except Rejected as error:
            bundle.skip(error.where, str(error), serious=True)
        except DamagedStore as error:
            self._reading.note_damage(error.damage)
        except Exception as error:  # no input may stop a replay
            bundle.skip("", f"the reader failed with {type(error).__name__}, which is a bug in Hansard", serious=True)
            if bundle.id and not self._reading.as_text:
                self._keep_as_text(bundle, [])
        return None

    def _collect(self, found: list[Found], bundle: Bundle, *, earlier: bool) -> None:
        for one in found:
            if isinstance(one, Conversation):
                self._reading.copies.setdefault(family_of(one), []).append(self._copy_of(one, bundle, earlier=earlier))
            elif isinstance(one, Label):
                self._reading.labels.insert(0 if earlier else len(self._reading.labels), one)
            elif not earlier:
                self._reading.memories.append((self._machine, self._by_path[None][0], one))

    def _copy_of(self, one: Conversation, bundle: Bundle, *, earlier: bool) -> Copy:
        homes = self._by_path.get(one.path) or self._items
        home = max(homes, key=lambda stored: (not stored.item.gone, stored.item.mtime_ns)).item
        one.project = one.project or home.project or bundle.project
        place, gone = (self._machine, home.root, home.project), earlier or bool(home.gone)
        self._reading.locations[home.path] = home.label
        return Copy(one, self._machine, place, home.path, home.mtime_ns / 1e9, gone, earlier, home.project)

    def _rows(self, ignored: tuple[bytes, ...], needed: tuple[bytes, ...]) -> list[Row]:
        """A row that two databases have, as after an upgrade, is taken from the one in use."""
        rows: dict[object, Row] = {}
        for stored in sorted(self._tables, key=lambda stored: (not stored.item.gone, stored.item.mtime_ns)):
            own = self._folded(stored, ignored, needed)
            if all(row.deleted for row in own):  # the agent deleted the conversation, rather than parts of it
                own = [row._replace(deleted=False) for row in own] if stored.item.gone else own
            rows |= {(row.table, row.key): row for row in own}
        return list(rows.values())

    def _folded(self, stored: StoredItem, ignored: tuple[bytes, ...], needed: tuple[bytes, ...]) -> list[Row]:
        if not ignored and not self._is_huge:
            return self._store.rows(stored)
        try:
            lines = (
                line
                for line in self._store.stream(stored)
                if not any(mark in line[:300] for mark in ignored) or any(mark in line for mark in needed)
            )
            return fold(lines, compressed if self._is_huge else None)
        except ValueError as error:
            raise DamagedStore(stored.item.label, str(error)) from None

    def _by_table(self, rows: list[Row]) -> Mapping[str, Sequence[Record]]:
        tables: dict[str, list[Record]] = {}
        for row in rows:
            tables.setdefault(row.table, []).append(row.values)
        return {name: ExpandingRecords(held) for name, held in tables.items()} if self._is_huge else tables

    def _file(self, stored: StoredItem, generation: Generation | None = None) -> File:
        item = stored.item
        generation = generation or item.generations[-1]
        opener = partial(self._store.stream, stored, generation.number)
        return File(item.path, opener, item.root, generation.size, item.mtime_ns / 1e9, item.project, bool(item.gone))

    def _neighbour(self, root: str, path: str) -> File | None:
        self._reading.neighbours.add(path)
        stored = self._store.item(self._tip, folder_of(Item(Kind.HISTORY, self._items[0].item.source, "", root, path)))
        return self._file(stored) if stored else None

    def _location(self, path: str) -> str:
        """Readers name a file by its relative path, a table by its name, and the whole bundle by nothing."""
        if path in self._by_path:
            return self._by_path[path][0].item.location
        item = max(self._items if not path else self._by_path[None], key=lambda stored: stored.item.size).item
        return f"{item.label}: {path}" if path else item.label


def _start(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(1024)


def _lives_on(old: File, starts: list[tuple[bytes, File]]) -> bool:
    """Whether a current file begins with all of it, as when an agent sets a copy aside before it compacts.

    Its reader has then seen it, and reading the bundle again for each compaction would take quadratic time.
    """
    start = _start(old)
    for file in (file for other, file in starts if file.size >= old.size and other.startswith(start)):
        with old.open() as before, file.open() as now:
            if all(block == now.read(len(block)) for block in iter(partial(before.read, 1 << 18), b"")):
                return True
    return False


def _memory(store: Store, stored: StoredItem) -> Memory:
    item = stored.item
    text = store.read(stored).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return Memory(item.path, text, item.project, item.mtime_ns / 1e9)
