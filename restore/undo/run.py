"""Taking back the last restore. What has changed again since stays, with everything of its conversation."""

import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path

from backup.agents.running import RunningAgents
from backup.context import Context
from backup.errors import HansardError
from backup.files import replacing
from backup.sources import all_sources
from backup.store import Store
from backup.system import remove_file
from restore.files.content import of_file
from restore.files.decide import signature
from restore.files.drafts import Signature
from restore.fixes import fixes_for, matches
from restore.memories.own import OwnMemories
from restore.paths.destinations import check_no_link
from restore.paths.placements import save_placements
from restore.records import Cause, Reason, Refused, Undone, reason_for
from restore.rows import sql
from restore.sync.ledger import restart_ledger
from restore.undo import row_changes
from restore.undo.journal import FileRecord, RowsRecord, Started, journals, read_journal, remove_drafts, sole_restore
from restore.undo.undone import UndoneThings

_Change = FileRecord | RowsRecord
# Whether a handoff has no new turn, given its source, its id, and its file's path below the root and in full.
IsUnused = Callable[[str, str, str, str], bool]

_CHANGED, _NEEDED = Reason(Cause.CHANGED_SINCE), Reason(Cause.STILL_NEEDED)
_UNREADABLE = (-1, -1)  # a signature that no file has


def undo_restore(context: Context, *, dry_run: bool = False, is_unused: IsUnused | None = None) -> tuple[Undone, ...]:
    if not journals(context):
        raise HansardError("there is no restore to undo", "Nothing was changed.")
    with sole_restore(context), ExitStack() as stack:
        folder = journals(context)[-1]
        records = read_journal(folder)
        undo = _Undo(context, folder, [record for record in records if isinstance(record, _Change)], stack)
        undo.decide(is_unused)
        if not dry_run:
            remove_drafts(records)
            restart_ledger(context)
            undo.note_memories()
            undo.note_history()
            undo.carry_out()
            starts = [record for record in records if isinstance(record, Started)]
            for made in sorted((made for start in starts for made in start.made), reverse=True):
                with suppress(OSError):
                    os.rmdir(made)
            if starts and not undo.reasons:
                save_placements(context, starts[0].placements)
            if not undo.failed:
                undo.remove_journal()
        return undo.outcome()


class _Undo:
    def __init__(self, context: Context, folder: Path, changes: Sequence[_Change], stack: ExitStack) -> None:
        self._context, self._folder, self._stack = context, folder, stack
        self._changes = list(reversed(changes))
        self._databases: dict[str, sql.Shapes] = {}
        self._pending: list[_Change] = []  # those that really were made
        self.reasons: dict[int, Reason] = {}  # why some of them stay, by `id`
        self.failed = False
        self._agents = RunningAgents()

    def decide(self, is_unused: IsUnused | None) -> None:
        """Rows are taken back inside transactions that only `carry_out` commits."""
        self._decide_files(is_unused)
        # A trial run, since one conversation may have been changed twice, by a restore and by its repeat.
        for change in self._changes:
            if isinstance(change, RowsRecord):
                self._decide_rows(change)
        self._keep_conversations()
        for shapes in self._databases.values():
            shapes.db.execute("ROLLBACK TO trial")
        for change in self._pending:
            if isinstance(change, RowsRecord) and id(change) not in self.reasons:
                self._take_back_rows(change)
        self._keep_what_is_needed()

    def note_memories(self) -> None:
        """Before anything is taken back, so that no backup can see that as a deletion or an edit."""
        files = (one for one in self._pending if isinstance(one, FileRecord) and id(one) not in self.reasons)
        if not (memories := [(one.memory, one.saved) for one in files if one.memory]):
            return
        path = self._context.store_path
        with Store.open(path) if Store.exists(path) else nullcontext() as store:
            own = OwnMemories(self._context, store)
            for memory, saved in memories:
                for location in own.sharing_file_with(memory):
                    own.note_undoing(location, str(self._folder / saved) if saved else None)

    def note_history(self) -> None:
        """So that the next sync does not take what goes for something that an agent has cleaned up."""
        undone = UndoneThings(self._context)
        for change in self._pending:
            if id(change) not in self.reasons and not (isinstance(change, FileRecord) and change.memory):
                undone.note(change.source, change.conversation, change.path)

    def carry_out(self) -> None:
        for shapes in self._databases.values():
            shapes.db.execute("COMMIT")
            shapes.db.close()
        rewritten: defaultdict[str, set[str]] = defaultdict(set)
        for change in self._pending:
            if isinstance(change, FileRecord) and id(change) not in self.reasons:
                try:
                    self._take_back_file(change)
                except OSError as error:
                    self._fail(change, error)
                rewritten[change.source].update(filter(None, [change.conversation]))
        for source, conversations in rewritten.items():
            fixes_for(source).after_write(self._context, (), conversations)

    def remove_journal(self) -> None:
        """A saved copy that was not put back may be the only one, so it stays."""
        kept = {one.saved for one in self._pending if isinstance(one, FileRecord) and id(one) in self.reasons}
        for path in sorted(self._folder.iterdir(), key=lambda path: path.suffix != ".jsonl"):
            if path.name not in kept:
                remove_file(path)
        with suppress(OSError):
            self._folder.rmdir()

    def outcome(self) -> tuple[Undone, ...]:
        found = []
        for change in reversed(self._pending):
            reason = self.reasons.get(id(change))
            file = change if isinstance(change, FileRecord) else None
            saved = self._folder / file.saved if reason and file and file.saved else None
            # A database, or a shared row, that stays for something newer is not worth a warning.
            if reason != _NEEDED or saved or (file and not file.is_database):
                found.append(Undone(change.source, change.path, change.conversation, not file, reason, saved))
        return tuple(dict.fromkeys(found))

    def _decide_files(self, is_unused: IsUnused | None) -> None:
        states: dict[str, Signature | None] = {}
        for change in self._changes:
            if not isinstance(change, FileRecord):
                continue
            try:
                check_no_link(change.root, _relative(change))
                now = states[change.path] if change.path in states else signature(change.path)
                before = signature(str(self._folder / change.saved)) if change.saved else None
            except (Refused, OSError):
                now, before = _UNREADABLE, None
            if now == before or (change.saved and before is None):  # never made, or taken back already
                continue
            self._pending.append(change)
            in_use = change.is_database and os.path.exists(f"{change.path}-wal")
            is_as_written = now == change.after or (now != _UNREADABLE and _was_only_opened(change, is_unused))
            if is_as_written and (agent := self._agent_with(change)):
                self.reasons[id(change)], self.failed = Reason(Cause.OPEN_IN_AGENT, (agent,)), True
            elif is_as_written and not in_use:
                states[change.path] = before
            else:
                self.reasons[id(change)] = _NEEDED if change.is_database else _CHANGED

    def _agent_with(self, change: FileRecord) -> str | None:
        """The name of the running agent that has a conversation's file open."""
        if not change.conversation or not (source := all_sources(self._context).get(change.source)):
            return None
        is_open = self._agents.has_open(
            source, change.conversation, root=change.root, files=[change.path], project=None
        )
        return source.name if is_open else None

    def _decide_rows(self, change: RowsRecord) -> None:
        try:
            if not sql.exists(change.path) or row_changes.is_untouched(shapes := self._open(change), change):
                return
            self._pending.append(change)
            if row_changes.has_changed_since(shapes, change):
                self.reasons[id(change)] = _CHANGED if change.conversation else _NEEDED
            elif change.conversation:
                row_changes.take_back(shapes, change)
        except (sqlite3.Error, ValueError) as error:
            self._pending += [] if self._pending[-1:] == [change] else [change]
            self._fail(change, error)

    def _take_back_rows(self, change: RowsRecord) -> None:
        shapes = self._open(change)
        db = shapes.db
        db.execute("SAVEPOINT conversation")
        try:
            if row_changes.is_needed(shapes, change):
                self.reasons[id(change)] = _NEEDED
                return
            row_changes.take_back(shapes, change)
            if change.conversation:
                fixes_for(change.source).reindex(db, change.conversation)
        except sqlite3.Error as error:
            db.execute("ROLLBACK TO conversation")
            self._fail(change, error)
        finally:
            db.execute("RELEASE conversation")

    def _keep_conversations(self) -> None:
        by_conversation: defaultdict[tuple[str, str | None], list[_Change]] = defaultdict(list)
        for change in self._pending:
            by_conversation[change.source, change.conversation].append(change)
        kept = [(change.source, change.conversation) for change in self._pending if id(change) in self.reasons]
        for source, conversation in kept:
            for change in by_conversation.pop((source, conversation), ()) if conversation else ():
                self.reasons.setdefault(id(change), Reason(Cause.CONVERSATION_CHANGED_SINCE))
                if isinstance(change, FileRecord) and os.path.isfile(change.path):
                    with suppress(OSError):
                        needed = fixes_for(source).needs(change.linked_as or _relative(change), of_file(change.path))
                        kept += ((source, one) for one in needed)

    def _keep_what_is_needed(self) -> None:
        files = [change for change in self._pending if isinstance(change, FileRecord)]
        going = {change.path for change in files if id(change) not in self.reasons and not change.saved}
        kept_rows = (one for one in self._pending if isinstance(one, RowsRecord) and id(one) in self.reasons)
        with_rows = set(map(os.path.realpath, {one.path for one in kept_rows}))
        for change in files:
            if change.path in going and matches(
                fixes_for(change.source).markers, change.linked_as or _relative(change)
            ):
                others = (path for path in Path(change.path).parent.rglob("*") if not path.name.startswith(".hansard-"))
                needed = any(path.is_file() and str(path) not in going for path in others)
            else:
                needed = change.is_database and os.path.realpath(change.path) in with_rows
            if needed:
                self.reasons.setdefault(id(change), _NEEDED)

    def _take_back_file(self, change: FileRecord) -> None:
        if not change.saved:
            remove_file(change.path)
            return
        saved = self._folder / change.saved
        Path(change.path).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            os.replace(saved, change.path)
        except OSError:  # on another disk
            status = saved.stat()
            with replacing(Path(change.path), status.st_mode & 0o777) as draft, saved.open("rb") as copy:
                shutil.copyfileobj(copy, draft)
            os.utime(change.path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _open(self, change: RowsRecord) -> sql.Shapes:
        if change.path not in self._databases:
            source = all_sources(self._context).get(change.source)
            db = sql.open_to_write(change.path, source.name if source else change.source)
            self._databases[change.path] = sql.Shapes(self._stack.enter_context(closing(db)))
            db.execute("SAVEPOINT trial")
        return self._databases[change.path]

    def _fail(self, change: _Change, error: Exception) -> None:
        self.reasons[id(change)], self.failed = reason_for(error), True


def _was_only_opened(change: FileRecord, is_unused: IsUnused | None) -> bool:
    if not (is_unused and change.is_handoff and change.conversation):
        return False
    return is_unused(change.source, change.conversation, change.linked_as or _relative(change), change.path)


def _relative(change: FileRecord) -> str:
    return Path(change.path).relative_to(change.root).as_posix()
