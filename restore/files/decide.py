"""Deciding what becomes of each file. The files of one conversation are decided together."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from backup.agents.declaration import Files
from restore.entry import Entry, Precedence
from restore.files.content import Comparison, Content, compare, has_lines_of, of_file, sliced, union, whole_size
from restore.files.drafts import Signature
from restore.files.lists import merged_file, union_of
from restore.files.moved_lines import without_earlier_forms
from restore.files.torn import last_whole
from restore.fixes import fixes_of, matches
from restore.paths.destinations import Folders, Way, check_path, place_to_write
from restore.records import Action, Cause, Reason, Refused

DIFFERS = Reason(Cause.DIFFERS)
CONVERSATION_DIFFERS = Reason(Cause.CONVERSATION_DIFFERS)
_MAX_ENDING = 4096


@dataclass(slots=True, eq=False)
class FileTask:
    entry: Entry  # the copy that wins
    content: Content  # what the file will hold
    action: Action
    seen: Signature | None  # what was there when this was planned
    reason: Reason | None = None
    mtime_ns: int = 0
    place: str = ""  # where it is written, which a link can make another path than the entry's
    ahead: bool = False  # what is here continues what is stored
    torn: bool = False  # its torn last line is left out
    stands_in_for: Entry | None = None  # the newest copy, a torn document, whose last whole version this is
    only_removes: bool = False  # it is in place already, and only its leftovers go
    stored: tuple[Entry, Content] | None = None  # the stored copy that was not taken
    leftovers: list[tuple[str, Signature]] = field(default_factory=list)  # copies in the old place
    rivals: list[Entry] = field(default_factory=list)  # differing copies that are left where they are


def signature(path: str) -> Signature | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise Refused("something other than a file is in its place")
    return status.st_size, status.st_mtime_ns


def _mapped(entry: Entry) -> Content:
    return fixes_of(entry).content(entry, entry.raw())


def plan_file(copies: Sequence[Entry], *, overwrite: bool, exact: bool) -> FileTask:
    """`copies` are of one thing, and all have the same place here."""
    first = copies[0]
    check_path(first.path)
    is_vacant = first.planning.once(Folders, Folders).way_to(first) is Way.MISSING
    seen = None if is_vacant else signature(first.location)
    stored = sorted((entry for entry in copies if entry.origin), key=lambda entry: -entry.item.mtime_ns)
    task: FileTask | None
    if stored and isinstance(first.rule, Files) and first.rule.shared:
        task = _plan_log(stored, next((entry for entry in copies if not entry.origin), None), seen, exact)
    else:
        task = _plan_local([entry for entry in copies if not entry.origin], first, seen)
        if stored:
            task = _against_stored(task, _best_whole(stored, exact), seen, overwrite)
    assert task
    if task.action.changes:
        task.place = first.location if is_vacant else place_to_write(first)
    return task


def decide_together(tasks: Sequence[FileTask]) -> None:
    """A conversation's other files follow its transcripts: they are kept, or replaced, along with those."""
    transcripts = [task for task in tasks if task.entry.is_transcript]
    for task in tasks:
        if not task.entry.origin and not task.stored:
            continue
        if is_disputed(transcripts):
            if task.action in (Action.WRITE, Action.EXTEND) and not task.leftovers:
                task.action, task.reason = Action.KEEP, CONVERSATION_DIFFERS
        elif task.action == Action.KEEP and task.stored and not task.entry.is_transcript:
            if any(one.ahead for one in transcripts):
                task.action, task.reason = Action.SAME, None
            elif any(one.action == Action.EXTEND for one in transcripts):
                task.place = place_to_write(task.entry)
                (task.entry, task.content), task.action, task.reason = task.stored, Action.REPLACE, None


def is_disputed(tasks: Sequence[FileTask]) -> bool:
    return any(task.reason == DIFFERS and task.entry.is_transcript for task in tasks)


def _plan_log(stored: Sequence[Entry], local: Entry | None, seen: Signature | None, exact: bool) -> FileTask:
    newest = stored[0]
    logs = [
        fixes_of(entry).content(entry, entry.raw(generation.number))
        for entry in reversed(stored)
        for generation in entry.item.generations[-1 if exact else 0 :]
    ]
    of_json = newest.path.endswith(".jsonl")
    if not seen or not seen[0]:
        content = logs[0] if len(logs) == 1 else union(without_earlier_forms(newest, logs), of_json=of_json)
        return FileTask(newest, content, Action.SAME if seen and not any(content()) else Action.WRITE, seen)
    present = of_file(newest.location)
    moved = fixes_of(local).content(local, present) if local else present
    merged = union(without_earlier_forms(newest, [*logs, moved]), of_json=of_json)
    if not has_lines_of(moved, merged):
        return FileTask(newest, merged, Action.MERGE, seen)
    if moved is not present and compare(moved, present)[0] != Comparison.SAME:
        return FileTask(newest, moved, Action.MOVE, seen)
    return FileTask(newest, merged, Action.SAME, seen)


def _plan_local(copies: Sequence[Entry], first: Entry, seen: Signature | None) -> FileTask | None:
    """The best of what the agent has, brought to its new place. None if it has nothing."""
    elsewhere = [entry for entry in copies if not _is_same_file(entry.present_location, first.location)]
    in_place = next((entry for entry in copies if all(entry is not other for other in elsewhere)), None)
    task = None
    if seen and seen[0]:
        task = FileTask(in_place or first, of_file(first.location), Action.SAME, seen)
        content = fixes_of(in_place).content(in_place, task.content) if in_place else task.content
        if content is not task.content and compare(content, task.content)[0] != Comparison.SAME:
            task.content, task.action = content, Action.MOVE
    for entry in elsewhere:
        content = _mapped(entry)
        relation = compare(task.content, content)[0] if task and entry.item.size else Comparison.SAME
        if task is None or (relation == Comparison.BEHIND and entry.is_transcript):
            task = FileTask(entry, content, Action.MOVE, seen, leftovers=task.leftovers if task else [])
        elif relation != Comparison.SAME and not _is_derived(entry):
            if merged := merged_file(entry, content, task.content):
                task.content, task.action = merged, Action.MOVE
            elif relation != Comparison.AHEAD or not entry.is_transcript:
                task.rivals.append(entry)
                continue
        task.leftovers.append((entry.present_location, (entry.item.size, entry.item.mtime_ns)))
    if task is None and in_place:  # an empty file
        task = FileTask(in_place, of_file(first.location), Action.SAME, seen)
    return task


def _is_same_file(one: str, other: str) -> bool:
    """On macOS, paths that differ in letter case are one file, so removing the old copy would remove the only one."""
    try:
        return one == other or os.path.samefile(one, other)
    except OSError:
        return False


def _best_whole(stored: Sequence[Entry], exact: bool) -> FileTask:
    whole = {(entry if exact else last_whole(entry) or entry): entry for entry in stored}
    listed = union_of(list(whole))
    best = FileTask(next(iter(whole)), listed, Action.WRITE, None) if listed else _best_stored(list(whole))
    if whole[best.entry] is not best.entry:
        best.stands_in_for = whole[best.entry]
    return best


def _best_stored(stored: Sequence[Entry]) -> FileTask:
    """Of several machines' copies, the one that continues the others, or else the newest."""
    best = FileTask(stored[0], _mapped(stored[0]), Action.WRITE, None)
    for entry in stored[1:]:
        content = _mapped(entry)
        relation = _relation(best.content, entry, content)
        if relation == Comparison.DIFFERENT and _relation(content, best.entry, best.content) == Comparison.BEHIND:
            continue
        if relation == Comparison.BEHIND or (entry.precedence and _has_replaced(entry, best.entry, relation)):
            best.entry, best.content = entry, content
        elif relation == Comparison.DIFFERENT and (merged := merged_file(entry, content, best.content)):
            best.content = merged
        elif relation == Comparison.DIFFERENT and not _is_derived(entry) and not _was_replaced_by(best.entry, entry):
            best.rivals.append(entry)
    if matches(fixes_of(best.entry).whole_lines, best.entry.path) and (size := _torn_at(best)) is not None:
        whole = best.content
        best.content, best.torn = lambda: sliced(whole(), 0, size), True
    return best


def _against_stored(present: FileTask | None, stored: FileTask, seen: Signature | None, overwrite: bool) -> FileTask:
    entry, stored.seen = stored.entry, seen
    if present is None or not any(present.content()):
        if seen and not entry.item.size:
            stored.action = Action.SAME
        stored.leftovers = present.leftovers if present else []
        return stored
    present.rivals += stored.rivals
    present.stored = entry, stored.content
    if entry.precedence:
        return _by_precedence(present, stored, entry.precedence)
    if os.path.splitext(entry.item.path)[1] != os.path.splitext(entry.path)[1]:
        return present  # the agent has packed or unpacked it
    relation = _relation(present.content, entry, stored.content)
    if relation == Comparison.DIFFERENT and _is_archived(entry, stored.content):
        relation = Comparison.AHEAD
    if relation in (Comparison.SAME, Comparison.AHEAD) or (_is_derived(entry) and not overwrite):
        present.ahead = relation == Comparison.AHEAD
        return present
    stored.leftovers, stored.rivals = present.leftovers, present.rivals
    if relation == Comparison.BEHIND:
        stored.action = Action.EXTEND
    elif stored.stands_in_for and compare(present.content, _mapped(stored.stands_in_for))[0] == Comparison.SAME:
        stored.action = Action.REPLACE  # the store has those very bytes, and the agent cannot open them
    elif merged := merged_file(entry, stored.content, present.content):
        if compare(merged, present.content)[0] == Comparison.SAME:
            return present
        stored.content, stored.action = merged, Action.MERGE
    elif overwrite:
        stored.action = Action.REPLACE
    else:
        present.reason = DIFFERS
        present.action = Action.KEEP if present.action == Action.SAME else present.action
        return present
    return stored


def _by_precedence(present: FileTask, stored: FileTask, precedence: Precedence) -> FileTask:
    """In a sync the turns decide, since a path that went to another machine and back may not be spelt as it was."""
    entry = stored.entry
    relation = _relation(present.content, entry, stored.content)
    stored.leftovers, stored.rivals = present.leftovers, present.rivals
    if relation == Comparison.SAME or _is_derived(entry):
        return present
    if relation == Comparison.BEHIND:
        stored.action = Action.EXTEND
        return stored
    if relation == Comparison.AHEAD and not precedence.is_ahead:
        return present
    if merged := merged_file(entry, stored.content, present.content):
        stored.content, stored.action = merged, Action.MERGE
        return present if compare(merged, present.content)[0] == Comparison.SAME else stored
    here = of_file(entry.location)
    own = next((one for one in precedence.own if compare(here, one.raw())[0] == Comparison.SAME), None)
    if own is None:
        raise Refused(cause=Cause.NOT_BACKED_UP)
    if precedence.is_ahead:
        is_later: bool | None = relation != Comparison.AHEAD or precedence.takes_turns_out
    else:
        is_later = _is_later(entry, own, precedence)
    if is_later is None:
        present.action, present.reason = Action.KEEP, DIFFERS
    stored.action = Action.REPLACE
    return stored if is_later else present


def _is_later(entry: Entry, own: Entry, precedence: Precedence) -> bool | None:
    """For two differing forms of a file, neither of which has more turns. None if both have to be kept."""
    if entry.is_transcript and not precedence.is_unread:
        return False  # they differ in paths, or in what an agent notes when it merely opens a conversation
    theirs_follows, ours_follows = _was_replaced_by(entry, own), _was_replaced_by(own, entry)
    if theirs_follows != ours_follows:
        return theirs_follows
    return None if precedence.is_unread and not theirs_follows else entry.item.mtime_ns > own.item.mtime_ns


def _relation(other: Content, entry: Entry, content: Content) -> Comparison:
    """How another copy stands to a stored one. Only transcripts are ever ahead or behind."""
    relation, agreed = compare(other, content)
    if relation != Comparison.DIFFERENT:
        return relation if relation == Comparison.SAME or entry.is_transcript else Comparison.DIFFERENT
    if not entry.is_transcript:
        return relation
    # The ending that an earlier restore added may begin like the line that now follows.
    start = max(agreed - _MAX_ENDING, 0)
    tail = b"".join(sliced(other(), start, agreed + _MAX_ENDING))
    if fixes_of(entry).is_ending(tail[tail.rfind(b"\n", 0, agreed - start) + 1 :]):
        return Comparison.BEHIND
    # Only on another machine is an earlier form out of date. Here the agent may have gone back to it.
    earlier = entry.item.earlier if entry.is_foreign and not entry.precedence else ()
    forms = (fixes_of(entry).content(entry, entry.raw(generation.number)) for generation in earlier)
    is_behind = any(compare(other, form)[0] in (Comparison.SAME, Comparison.BEHIND) for form in forms)
    return Comparison.BEHIND if is_behind else Comparison.DIFFERENT


def _was_replaced_by(newer: Entry, older: Entry) -> bool:
    """Whether the newer copy's machine once had the older one, and changed it."""
    if not newer.origin or not newer.stored or newer.item.generation == 1:
        return False
    store = newer.origin.store
    versions = (stored for _, stored in store.versions(newer.origin.snapshot.commit, newer.stored.folder))
    if older.item.kind.is_text:  # a path in it is spelt differently on each machine
        forms = (fixes_of(newer).content(newer, partial(store.blocks, stored)) for stored in versions)
        return any(compare(form, _mapped(older))[0] == Comparison.SAME for form in forms)
    same_size = (stored for stored in versions if stored.item.size == older.item.size)
    return any(compare(partial(store.blocks, stored), older.raw())[0] == Comparison.SAME for stored in same_size)


def _has_replaced(entry: Entry, other: Entry, relation: Comparison) -> bool:
    """Clocks differ, so the copy that seems the older may be the later."""
    return relation == Comparison.DIFFERENT and _was_replaced_by(entry, other) and not _was_replaced_by(other, entry)


def _is_archived(entry: Entry, content: Content) -> bool:
    archives = map(of_file, fixes_of(entry).archived(entry))
    return any(compare(archive, content)[0] in (Comparison.SAME, Comparison.AHEAD) for archive in archives)


def _torn_at(task: FileTask) -> int | None:
    entry = task.entry
    assert entry.origin and entry.stored
    last = b"".join(entry.origin.store.blocks(entry.stored, offset=max(entry.item.size - 1, 0)))
    return None if last in (b"", b"\n") else whole_size(task.content)


def _is_derived(entry: Entry) -> bool:
    return isinstance(entry.rule, Files) and entry.rule.derived
