"""The one answer that the command line, the app and MCP give."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import cache
from sqlite3 import Connection

from backup.errors import HansardError, UsageError, reason_of
from backup.paths import path_within
from memory.blame.calls import CLOCK_SLACK, CommitMakers, printed_commits, ran_at, writes_to
from memory.blame.history import FileHistory, GitCommit, GitHistory
from memory.blame.lines import FileLines, Fit, changes_in, committed_places, has_line, split_lines
from memory.blame.records import Attribution, CommitTarget, Evidence, FileTarget, Link
from memory.blame.workspace import Workspace
from memory.index.activity import file_history, prompt_before
from memory.index.conversations import list_conversations
from memory.index.filters import EVERYTHING, Filter
from memory.index.records import IndexedConversation
from memory.index.schema import CONVERSATION_SHIFT
from memory.redaction import redact

MAX_FILE_BYTES = 16 << 20  # of a file whose lines are asked about


def blame(
    db: Connection, target: FileTarget | CommitTarget, only: Filter = EVERYTHING, *, with_reads: bool = False
) -> list[Attribution]:
    """Newest first. The filter is applied last, so that it never hands one conversation's work to another."""
    links: Iterable[Link]
    if isinstance(target, CommitTarget):
        links = _of_commit(db, target)
    elif target.lines:
        links = _of_lines(db, target.paths[0], target.lines)
    else:
        links = [link for path in target.paths for link in _of_file(db, path, with_reads)]
        if target.ending:
            found = {(link.call, link.path) for link in links if link.is_recorded}
            more = [link for link in _recorded_at(db, target.ending, with_reads) if (link.call, link.path) not in found]
            # An edit that was only guessed to be of a file here is certainly of one with this ending.
            certain = {(link.call, link.path) for link in more}
            links = [link for link in links if (link.call, link.path) not in certain] + more
    return _by_prompt(db, links, only)


def _recorded_at(db: Connection, ending: str, with_reads: bool) -> Iterator[Link]:
    for touch in file_history(db, ending, edits_only=not with_reads, limit=-1):
        yield Link(touch.call, touch.time, Evidence(touch.action), True, touch.path, touch.diff)


def _of_file(db: Connection, path: str, with_reads: bool) -> Iterator[Link]:
    for spelling in dict.fromkeys((path, os.path.realpath(path) if os.path.lexists(path) else path)):
        workspace = Workspace.around(db, spelling)
        history = _history(workspace, path_within(spelling, workspace.top))
        yield from _writes(workspace, history, with_reads)
        if history.revisions:
            makers = CommitMakers(workspace)
            # Whoever commits a file has not always written it.
            yield from (link._replace(is_recorded=False) for one in history.revisions for link in makers.of(one.commit))


def _history(workspace: Workspace, relative: str) -> FileHistory:
    return workspace.history.of_file(relative) if workspace.history else FileHistory([], {relative: None})


def _writes(workspace: Workspace, history: FileHistory, with_reads: bool = False) -> Iterator[Link]:
    """A file that took an old name after the rename is another one."""
    for name, link in writes_to(workspace, history.names, with_reads=with_reads):
        if _is_before(link, history.names[name]):
            yield link


def _is_before(link: Link, time: float | None) -> bool:
    return time is None or link.time is None or link.time <= time + CLOCK_SLACK


def _of_lines(db: Connection, path: str, numbers: range) -> Iterator[Link]:
    path = os.path.realpath(path)
    text = _read(path)
    lines = split_lines(text)
    if numbers[0] > len(lines):
        raise UsageError(f"{path} has no line {numbers[0]:,}", f"It has {len(lines):,}.")
    wanted = range(numbers[0] - 1, min(numbers[-1], len(lines)))
    workspace = Workspace.around(db, path)
    relative = path_within(path, workspace.top)
    origins = _origins(workspace.history, relative, lines, wanted) if workspace.history else {}
    history = _history(workspace, relative)
    writes = list(_writes(workspace, history))

    # The index holds edits without their credentials, so the file's must go too before they are compared.
    stripped = split_lines(redact(text)[0])
    lines = stripped if len(stripped) == len(lines) else lines
    file_lines, explained = FileLines(lines), set[int]()
    for link in writes:
        if link.command:
            fits = {place: Fit.POSSIBLE for place in wanted if has_line(link.command, lines[place])}
        else:
            fits = file_lines.fits(link.diff or "", wanted)
        # Writing a file out again does not make the lines that were already committed one's own.
        fits = {at: fit for at, fit in fits.items() if at not in origins or _is_before(link, origins[at].committed)}
        if fits:
            explained.update(fits)
            yield link._replace(is_recorded=link.is_recorded and Fit.CERTAIN in fits.values())

    # A command's output is not in its text, so for the remaining lines only the time tells.
    commands = [link._replace(is_recorded=False) for link in writes if not link.diff]
    for origin in {origins.get(place) for place in wanted if place not in explained}:
        if origin is None:
            yield from (link for link in commands if ran_at(db, link, os.path.getmtime(path)))
        else:
            earlier = [one.commit.authored for one in history.revisions if one.commit.authored < origin.authored]
            yield from (link for link in commands if _is_between(link, max(earlier, default=None), origin.committed))
    if origins:
        makers = CommitMakers(workspace)
        yield from (link._replace(is_recorded=False) for one in set(origins.values()) for link in makers.of(one))


def _is_between(link: Link, start: float | None, end: float) -> bool:
    return link.time is not None and (start is None or link.time > start) and _is_before(link, end)


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise HansardError(f"could not read {path}: {reason_of(error)}", "Leave the line out.") from None
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB", "Leave the line out.")
    return data.decode(errors="surrogateescape")


def _origins(git: GitHistory, relative: str, lines: list[str], wanted: range) -> dict[int, GitCommit]:
    """The commit behind each wanted line, unless it has changed since. Places count from 0."""
    name = git.committed_name(relative)
    places = committed_places(lines, split_lines(git.committed_text(name)))
    numbers = {place: places[place] + 1 for place in wanted if place in places}
    commits = git.origins(name, min(numbers.values()), max(numbers.values())) if numbers else {}
    return {place: commits[number] for place, number in numbers.items() if number in commits}


def _of_commit(db: Connection, target: CommitTarget) -> Iterator[Link]:
    workspace = Workspace(db, target.top) if target.top else None
    if not (workspace and (git := workspace.history) and (commit := git.commit(target.hash))):
        yield from printed_commits(db, target.hash)
        return
    yield from CommitMakers(workspace).of(commit)

    @cache
    def facts(path: str) -> tuple[set[str], float | None]:
        previous = git.previous_change(commit, path)
        return changes_in(redact(git.patch(commit, path))[0]), previous.authored if previous else None

    unclaimed: dict[str, set[str]] = {}
    writes = [
        one for one in writes_to(workspace, set(git.changed_paths(commit))) if _is_before(one[1], commit.committed)
    ]
    for path, link in sorted(writes, key=lambda one: _newest_first(one[1])):
        changes, previous = facts(path)
        is_recent = _is_between(link, previous, commit.committed)
        own = changes_in(link.diff or "")
        if link.command or not own:
            belongs = is_recent
        elif is_recent:
            belongs = any(line in changes for line in own) or _is_piece_of(own, changes)
        else:
            # The work of a branch is older than the last commit before its squash, so most of its text must be there.
            left = unclaimed.get(path, changes)
            belongs = len(own & left) * 2 > len(own)
        if belongs:
            unclaimed[path] = unclaimed.get(path, changes) - own
            yield link._replace(is_recorded=False)


def _is_piece_of(own: set[str], changes: set[str]) -> bool:
    """An edit within a line records only the piece that it replaced."""
    return len(own) <= 2 and any(line[0] == piece[0] and piece[1:] in line for piece in own for line in changes)


def _newest_first(link: Link) -> tuple[float, int]:
    return -link.time if link.time else math.inf, -link.call


def _by_prompt(db: Connection, links: Iterable[Link], only: Filter) -> list[Attribution]:
    @cache
    def chosen(number: int) -> list[IndexedConversation]:
        return list_conversations(db, only._replace(conversation=number))

    groups: dict[tuple[int, int | None], Attribution] = {}
    for link in sorted(dict.fromkeys(links), key=_newest_first):
        is_outside = link.time and not (only.since or 0) <= link.time < (only.until or math.inf)
        if is_outside or not (found := chosen(link.call >> CONVERSATION_SHIFT)):
            continue
        position, prompt = prompt_before(db, link.call)
        group = groups.get((found[0].number, position)) or Attribution(found[0], prompt, position, ())
        groups[found[0].number, position] = group._replace(links=(*group.links, link))
    return list(groups.values())
