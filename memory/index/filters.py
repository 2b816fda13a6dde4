"""The choices that every query takes, as SQL."""

from typing import Any, NamedTuple

from backup.paths import comparable
from backup.projects import ProjectFilter


class Filter(NamedTuple):
    sources: tuple[str, ...] = ()
    project: ProjectFilter | None = None
    machine: str | None = None  # a whole id
    since: float | None = None
    until: float | None = None  # exclusive
    gone: bool | None = None
    conversation: int | None = None  # a number: only this one
    exclude: tuple[str, ...] = ()  # conversations' ids, such as the one that is asking
    subagents: bool = True
    texts: bool = True  # those that are only the text of a file, such as a plan


EVERYTHING = Filter()
Clause = tuple[str, list[Any]]


def project_key(project: str | None) -> str | None:
    """The `project_key` column, which starts with a folder's key exactly when the project lies within that folder."""
    return f"{comparable(project)}/" if project else None


def project_where(wanted: ProjectFilter) -> Clause:
    """`wanted.matches`, as a condition on `project_paths AS c`."""
    starts = dict.fromkeys(map(comparable, wanted.folders))
    # "0" is the character after "/", so each range holds the keys that start with the folder's.
    clauses: list[Clause] = [("c.project_key >= ? AND c.project_key < ?", [f"{one}/", f"{one}0"]) for one in starts]
    if wanted.name is not None:
        clauses.append(("c.folder = ?", [wanted.name]))
    where, values = _joined(clauses, " OR ")
    return f"({where or 0})", values


def in_projects(wanted: ProjectFilter) -> Clause:
    """A condition on conversations or memories `AS c`: that some path or name of its project matches."""
    where, values = project_where(wanted)
    return f"c.project_id IN (SELECT c.id FROM project_paths AS c WHERE {where})", values


def conversations_where(only: Filter) -> Clause:
    """A condition on `conversations AS c`. One matches a time if it was active then."""
    clauses = [("NOT c.hidden", []), *_shared(only)]
    if only.until is not None:
        clauses.append(("c.started < ?", [only.until]))
    if only.conversation is not None:
        clauses.append(("c.number = ?", [only.conversation]))
    if not only.subagents:
        clauses.append(("c.relation IS NOT 'subagent'", []))
    if not only.texts:
        clauses.append(("(c.prompts OR c.replies OR c.not_understood OR NOT c.messages)", []))
    if only.exclude:
        clauses.append((f"c.id NOT IN ({marks(len(only.exclude))})", list(only.exclude)))
    return _joined(clauses)


def memories_where(only: Filter) -> Clause:
    """A condition on `memories AS c`."""
    clauses = [("1" if only.conversation is None else "0", []), *_shared(only)]
    if only.until is not None:
        clauses.append(("c.updated < ?", [only.until]))
    return _joined(clauses)


def time_where(column: str, only: Filter) -> Clause:
    """A row without a time passes: its conversation's times decide."""
    clauses: list[Clause] = [("1", [])]
    if only.since is not None:
        clauses.append((f"coalesce({column} >= ?, 1)", [only.since]))
    if only.until is not None:
        clauses.append((f"coalesce({column} < ?, 1)", [only.until]))
    return _joined(clauses)


def marks(count: int) -> str:
    return ", ".join("?" * count)


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that stand for undecodable bytes in arguments and paths."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _shared(only: Filter) -> list[Clause]:
    clauses: list[Clause] = []
    if only.sources:
        clauses.append((f"c.source IN ({marks(len(only.sources))})", list(only.sources)))
    if only.project:
        clauses.append(in_projects(only.project))
    if only.machine:
        clauses.append(("instr(' ' || c.machines || ' ', ?)", [f" {only.machine} "]))
    if only.since is not None:
        clauses.append(("c.updated >= ?", [only.since]))
    if only.gone is not None:
        clauses.append(("c.gone = ?", [only.gone]))
    return clauses


def _joined(clauses: list[Clause], operator: str = " AND ") -> Clause:
    values = [storable(value) if isinstance(value, str) else value for _, own in clauses for value in own]
    return operator.join(sql for sql, _ in clauses), values
