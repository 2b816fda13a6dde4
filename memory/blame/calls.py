"""Finds the tool calls that wrote certain files, or made certain commits."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from backup.paths import is_windows
from memory.blame.history import GitCommit
from memory.blame.records import Evidence, Link
from memory.blame.shell import below, commit_arguments, files_written
from memory.blame.workspace import Workspace
from memory.index.filters import storable
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, span_of
from memory.index.terms import expression_of
from memory.redaction import redact

# Git keeps whole seconds, and agents stamp a message a little before or after its calls run.
CLOCK_SLACK = 2
# A call may wait this long for the user's approval. Without a message to compare, a commit must follow much sooner.
_LONGEST_WAIT, _SHORT_WAIT = 12 * 3600, 120
_SHORTEST_HASH = 7
_COMPARED_OF_A_SUBJECT = 60
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory")
_GIVES_A_MESSAGE = re.compile(r"-[a-zA-Z]*m|--message")


def _originals(call: str) -> str:
    """Joins a call to its message `m` and conversation `c`, and leaves out a fork's copies."""
    return f"""CROSS JOIN messages AS m ON m.number = {call} >> {CALL_BITS} << {CALL_BITS} AND NOT m.copy
               CROSS JOIN conversations AS c ON c.number = {call} >> {CONVERSATION_SHIFT} AND NOT c.hidden"""


def writes_to(workspace: Workspace, paths: Collection[str], *, with_reads: bool = False) -> Iterator[tuple[str, Link]]:
    """Each edit of one of these files, and each command that seems to write one, with the file's path from the top."""
    db = workspace.db
    for name in sorted({posixpath.basename(path) for path in paths}):
        edited = set()
        query = (
            f"SELECT f.call, m.time, f.path, f.action, f.diff FROM files AS f {_originals('f.call')} WHERE f.name = ?"
        )
        for call, time, path, action, diff in db.execute(query, [storable(name)]).fetchall():
            relative = workspace.relative(call >> CONVERSATION_SHIFT, path)
            if relative and relative in paths and (with_reads or action == Evidence.EDIT):
                edited.add(call)
                is_certain = not workspace.namesake(call >> CONVERSATION_SHIFT)
                # Some agents note which files a shell command changed, without saying how.
                command = _command_of(db, call) if action == Evidence.EDIT and not diff else None
                evidence = Evidence.COMMAND if command else Evidence(action)
                yield relative, Link(call, time, evidence, is_certain, path, diff or None, command)
        for call, time, command, project in _commands_with(db, expression_of(f'"{name}"'), name):
            targets = [one for one in files_written(command) if posixpath.basename(one) == name]
            folder = _starting_folder(db, call, project) if targets and call not in edited else None
            for path in dict.fromkeys(below(folder, one) for one in targets if folder is not None):
                if (relative := workspace.relative(call >> CONVERSATION_SHIFT, path)) and relative in paths:
                    yield relative, Link(call, time, Evidence.COMMAND, False, path, command=command)


def _command_of(db: Connection, call: int) -> str | None:
    command: str | None = db.execute("SELECT command FROM calls WHERE number = ?", [call]).fetchone()[0]
    return command


def _commands_with(db: Connection, words: str, text: str) -> list[tuple[int, float | None, str, str | None]]:
    """The full-text table narrows the calls down, since reading every command would read every result too."""
    query = f"""SELECT k.number, m.time, k.command, c.project FROM call_words AS w
                CROSS JOIN calls AS k ON k.number = w.rowid {_originals("k.number")}
                WHERE call_words MATCH ? AND instr(k.command, ?)"""
    return db.execute(query, [words, storable(text)]).fetchall() if words else []


def _starting_folder(db: Connection, call: int, project: str | None) -> str:
    (arguments,) = db.execute("SELECT arguments FROM calls WHERE number = ?", [call]).fetchone()
    folder = project.replace("\\", "/") if project and is_windows(project) else project or ""
    try:
        named = json.loads(arguments)
        return below(folder, next(named[name] for name in _FOLDER_ARGUMENTS if isinstance(named.get(name), str)))
    except (ValueError, AttributeError, StopIteration, RecursionError):
        return folder


def ran_at(db: Connection, link: Link, time: float, longest_wait: float = _SHORT_WAIT) -> bool:
    """Whether the call was under way then. Some agents stamp a reply when it begins, and some when its calls end."""
    if link.time is None or abs(time - link.time) > longest_wait:
        return False
    first, last = span_of(link.call >> CONVERSATION_SHIFT)
    message = link.call >> CALL_BITS << CALL_BITS
    query = "SELECT time FROM messages WHERE number BETWEEN ? AND ? AND role <> 'charge' AND time > 0 ORDER BY number"
    (before,) = db.execute(f"{query} DESC LIMIT 1", [first, message - 1]).fetchone() or (link.time,)
    (after,) = db.execute(f"{query} LIMIT 1", [message + 1, last]).fetchone() or (link.time + longest_wait,)
    return bool(min(before, link.time) - CLOCK_SLACK <= time <= max(after, link.time) + CLOCK_SLACK)


def printed_commits(db: Connection, hash: str) -> list[Link]:
    """The calls in which git said that it made this commit. Either hash may be the start of the other."""
    query = f"""SELECT k.call, m.time, k.hash, k.subject FROM commits AS k {_originals("k.call")}
                WHERE substr(k.hash, 1, length(?1)) = substr(?1, 1, length(k.hash))"""
    return [
        Link(call, time, Evidence.COMMIT, True, commit=max(hash, printed, key=len), subject=subject)
        for call, time, printed, subject in db.execute(query, [hash])
    ]


class _PrintedCommit(NamedTuple):
    link: Link
    hash: str
    subject: str


class CommitMakers:
    """Finds the calls that made a workspace's commits."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, db = workspace, workspace.db
        self._by_hash: dict[str, list[_PrintedCommit]] = {}
        self._by_call: dict[int, list[_PrintedCommit]] = {}
        query = f"SELECT k.call, m.time, k.hash, k.subject FROM commits AS k {_originals('k.call')}"
        for call, time, hash, subject in db.execute(query):
            printed = _PrintedCommit(Link(call, time, Evidence.COMMIT, True), hash, subject)
            self._by_hash.setdefault(hash[:_SHORTEST_HASH], []).append(printed)
            self._by_call.setdefault(call, []).append(printed)
        self._by_day: dict[int, list[Link]] = {}
        for call, time, command, _ in _commands_with(db, 'git AND (commit OR "cherry pick" OR revert OR merge)', "git"):
            if time and (workspace.holds(call >> CONVERSATION_SHIFT) or workspace.top in command):
                link = Link(call, time, Evidence.COMMIT, False, command=command)
                self._by_day.setdefault(int(time // 86400), []).append(link)

    def of(self, commit: GitCommit) -> list[Link]:
        """Recorded where git printed the hash. Inferred where it was quiet, or the commit has since been rewritten."""
        subject = redact(storable(commit.subject))[0]
        links = [
            one.link
            for one in self._by_hash.get(commit.hash[:_SHORTEST_HASH], ())
            if commit.hash.startswith(one.hash)
            and (_same_subject(subject, one.subject) or self._workspace.holds(one.link.call >> CONVERSATION_SHIFT))
        ]
        # The call that printed the hash explains the time of committing, so only a different first time is left.
        times = {commit.authored, commit.committed} - ({commit.committed} if links else set())
        for time in sorted(times):
            days = range((time - _LONGEST_WAIT) // 86400, (time + _LONGEST_WAIT) // 86400 + 1)
            fitting = [one for day in days for one in self._by_day.get(day, ()) if self._made(one, subject, time)]
            if fitting and not {one.call for one in fitting} & {one.call for one in links}:
                links.append(min(fitting, key=lambda one: abs((one.time or 0) - time))._replace(command=None))
        return [link._replace(commit=commit.hash, subject=subject) for link in links]

    def _made(self, link: Link, subject: str, time: float) -> bool:
        db, command = self._workspace.db, link.command or ""
        printed = self._by_call.get(link.call, ())
        if any(_same_subject(subject, one.subject) for one in printed):
            return ran_at(db, link, time, _LONGEST_WAIT)
        if _letters(subject) and _letters(subject)[:_COMPARED_OF_A_SUBJECT] in _letters(command):
            return ran_at(db, link, time, _LONGEST_WAIT) and bool(commit_arguments(command))
        if printed or not ran_at(db, link, time):
            return False
        return any(not any(map(_GIVES_A_MESSAGE.match, words)) for words in commit_arguments(command))


def _same_subject(one: str, other: str) -> bool:
    return _letters(one)[:_COMPARED_OF_A_SUBJECT] == _letters(other)[:_COMPARED_OF_A_SUBJECT]


def _letters(text: str) -> str:
    """What stays the same however a shell quotes it."""
    return re.sub(r"\W+", "", text)
