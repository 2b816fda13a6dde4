"""What a sync does about things of no conversation: logs that all share, loose files, and a database's other rows."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from backup.agents.declaration import Files
from backup.exclusions import excluded_projects
from backup.exclusions.log_lines import LogLine, is_unfinished
from backup.store import SCHEMA
from backup.store.tombstones import Tombstones
from restore.entry import Entry, Precedence, grouped
from restore.files.content import Comparison, compare, has_lines_of, line_key, lines_in, of_bytes, of_file, union
from restore.files.decide import FileTask, signature
from restore.fixes import fixes_of, matches
from restore.paths.destinations import check_path, place_to_write
from restore.plan.selection import identity_of
from restore.records import ITEM_ERRORS, Action, reason_for
from restore.sync.records import HeldBack
from restore.undo.undone import UndoneThings

# An agent that trims its log rewrites it at every prompt, and reading all its earlier forms would cost ever more.
_RECENT_FORMS = 50
_FOLDER_FIELD = re.compile(
    rb'"(?:project|cwd|workspace|\w*(?:[dD]ir|[dD]irectory|[pP]ath))"\s*:\s*"[^"\\]*(?:\\.[^"\\]*)*"'
)


def wanted_entries(entries: Sequence[Entry], conversations: Sequence[Entry], undone: UndoneThings) -> Iterator[Entry]:
    """The other machines' loose files and shared rows, and whatever these `conversations` cannot be without."""
    folders = {(entry.source.id, entry.project) for entry in conversations}
    for copies in grouped((entry for entry in entries if not _is_log(entry)), identity_of):
        own = () if undone.has(copies[0]) else tuple(entry for entry in copies if not entry.is_foreign)
        for entry in (entry for entry in copies if entry.is_foreign):
            if entry.item.part == SCHEMA:
                is_wanted = True
            elif matches(fixes_of(entry).markers, entry.path):
                is_wanted = not entry.item.gone or (entry.source.id, entry.project) in folders
            else:
                is_wanted = not entry.item.gone and not was_cleaned_up(entry, own)
            if is_wanted:
                entry.precedence = Precedence(own, is_unread=True, keeps_deleted_out=True)
                yield entry


def was_cleaned_up(entry: Entry, own: Sequence[Entry]) -> bool:
    """Whether the agent here has deleted all that another machine's entry holds. `own` are this machine's copies."""
    if not own or not all(one.item.gone for one in own):
        return False
    if entry.item.part:
        return bool(entry.item.conversation)
    try:
        content = fixes_of(entry).content(entry, entry.raw())
        return any(compare(content, one.raw())[0] in (Comparison.SAME, Comparison.BEHIND) for one in own)
    except ITEM_ERRORS:
        return False  # reported when it is written


def log_tasks(
    entries: Sequence[Entry], forgotten: Tombstones, undone: UndoneThings, held: HeldBack
) -> Iterator[FileTask]:
    for copies in grouped(filter(_is_log, entries), identity_of):
        if others := [entry for entry in copies if entry.is_foreign and not entry.item.gone]:
            own = [] if undone.has(others[0]) else [entry for entry in copies if not entry.is_foreign]
            try:
                yield _log_task(others, own, forgotten, held)
            except ITEM_ERRORS as error:
                yield FileTask(others[0], of_bytes(b""), Action.FAIL, None, reason_for(error))


def _log_task(others: Sequence[Entry], own: Sequence[Entry], forgotten: Tombstones, held: HeldBack) -> FileTask:
    """New lines go to the end, so that the next backup stores only those, and no machine reorders another's log."""
    first = others[0]
    check_path(first.path)
    seen = signature(first.location)
    present = of_file(first.location) if seen else of_bytes(b"")
    here: defaultdict[bytes, list[bytes]] = defaultdict(list)  # each line as often as the log will have it
    for line in lines_in(present()):
        here[_key_of(line)].append(line)
    trimmed = cache(partial(_lines_once_here, own))

    def wanted_lines(entry: Entry, stays_out: Callable[[bytes], bool]) -> Iterator[bytes]:
        seen: Counter[bytes] = Counter()
        for line in lines_in(fixes_of(entry).content(entry, entry.raw())()):
            key = _key_of(line)
            seen[key] += 1
            if seen[key] <= len(here[key]):
                yield here[key][seen[key] - 1]
            elif here[key] or not (
                is_unfinished(line)
                or key in trimmed()
                or forgotten.cover_line(entry.source.id, line)
                or stays_out(line)
            ):
                here[key].append(line)
                yield line

    logs = [partial(wanted_lines, entry, _project_test(entry, held)) for entry in others]
    merged = union([present, *logs], of_json=first.path.endswith(".jsonl"))
    if has_lines_of(present, merged):
        return FileTask(first, present, Action.SAME, seen)
    action = Action.MERGE if seen else Action.WRITE
    return FileTask(first, merged, action, seen, mtime_ns=time.time_ns(), place=place_to_write(first))


def _lines_once_here(own: Sequence[Entry]) -> set[bytes]:
    forms = (entry.raw(one.number) for entry in own for one in entry.item.generations[-_RECENT_FORMS:])
    return {_key_of(line) for form in forms for line in lines_in(form())}


def _key_of(line: bytes) -> bytes:
    """Without its folders: several clones lead to one elsewhere, so a line may come back with another path."""
    return line_key(_FOLDER_FIELD.sub(b"", line))


def _project_test(log: Entry, held: HeldBack) -> Callable[[bytes], bool]:
    """Whether a line of another machine's log names a project that waits or is excluded, or a conversation in one."""
    origin, excluded = log.origin, excluded_projects(log.planning.context)
    if not origin or not (excluded or held.projects):
        return lambda line: False

    def stays_out(project: str) -> bool:
        return (
            (origin.machine, project) in held.projects or excluded.covers(project) or excluded.covers(log.map(project))
        )

    def test(line: bytes) -> bool:
        named = LogLine.parse(line)
        is_of_held = any((log.source.id, id) in held.conversations for id in named.conversations)
        return is_of_held or any(map(stays_out, named.projects))

    return test


def _is_log(entry: Entry) -> bool:
    return isinstance(entry.rule, Files) and entry.rule.shared
