"""What a hook can be asked to do."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from backup.projects import repository_top
from hansard.hooks import HookCall
from hansard.hooks.event import GiveUp, HookEvent
from hansard.hooks.notes import SessionMarks, sweep_sessions

if TYPE_CHECKING:
    from memory.recall.quoting import Recalled
    from memory.recall.scope import RecallScope

_BUSY_WAIT = 0.02
_COMPACTED, _BEGUN = "compacted", "begun"


def perform(call: HookCall, event: HookEvent) -> str:
    """The text for the model, or ""."""
    if unknown := set(call.actions) - {*_RECALLS, "compact", "backup"}:
        raise GiveUp(f"unknown action {min(unknown)}")
    session = SessionMarks(call.cache, call.agent, event.session)
    if "compact" in call.actions or "backup" in call.actions:
        _start_backup(call)
        sweep_sessions(call.cache)
    if "compact" in call.actions:
        session.mark(_COMPACTED)
    # Most tool calls name no file and do not fail, and those need not wait for the index.
    wanted = [_RECALLS[name][1] for name in call.actions if name in _RECALLS and _RECALLS[name][0](event, session)]
    if not wanted:
        return ""

    from memory.index.database import open_index
    from memory.recall.quoting import quoted_history
    from memory.recall.scope import RecallScope

    if (db := open_index(os.path.join(call.cache, "index"), timeout=_BUSY_WAIT)) is None:
        raise GiveUp("the index is missing, busy or from another release; `hansard import` makes it")
    with closing(db):
        scope = RecallScope(db, _project(event.cwd), event.session, session)
        return "\n".join(
            quoted_history(found)
            for recall in wanted
            for found in recall(scope, event, session)
            if found and all(map(session.mark, found.keys))
        )


def _digest(scope: "RecallScope", event: HookEvent, session: SessionMarks) -> "Iterator[Recalled | None]":
    from memory.recall.digest import digest

    if session.mark(_BEGUN):
        yield digest(scope)


def _prompt(scope: "RecallScope", event: HookEvent, session: SessionMarks) -> "Iterator[Recalled | None]":
    from memory.recall.prompt import recall_for

    if _COMPACTED in session:
        from memory.recall.digest import task_of

        if task := task_of(scope):  # or else the snapshot is not indexed yet, and a later prompt gets it
            session.unmark(_COMPACTED)
            yield task
    yield recall_for(scope, event.prompt)


def _file(scope: "RecallScope", event: HookEvent, session: SessionMarks) -> "Iterator[Recalled | None]":
    from memory.recall.files import file_line

    yield next(filter(None, (file_line(scope, path) for path in event.paths())), None)


def _repair(scope: "RecallScope", event: HookEvent, session: SessionMarks) -> "Iterator[Recalled | None]":
    from memory.recall.repairs import repair_for

    yield repair_for(scope, event.command, event.failure())


_Recall = Callable[["RecallScope", HookEvent, SessionMarks], "Iterator[Recalled | None]"]
# Whether each has anything to look for, and how it looks.
_RECALLS: dict[str, tuple[Callable[[HookEvent, SessionMarks], object], _Recall]] = {
    "digest": (lambda event, session: _BEGUN not in session, _digest),
    "prompt": (lambda event, session: event.prompt.strip(), _prompt),
    "file": (lambda event, session: event.paths(), _file),
    "repair": (lambda event, session: event.failure(), _repair),
}


def _start_backup(call: HookCall) -> None:
    from pathlib import Path

    from hansard.detach import start_routine

    # Hansard's own folders are those of the installation. The agent's are where it says, if it does.
    for name, value in call.variables.items():
        if name.startswith(("XDG_", "HANSARD_")) or name not in os.environ:
            os.environ[name] = value
    os.environ["PATH"] = os.environ.get("PATH") or os.defpath
    start_routine(Path(call.store))


def _project(cwd: str) -> str:
    """The top of the repository that the session is in, or else its folder. A home under git is no project."""
    folder = os.path.abspath(cwd)
    return repository_top(folder, os.path.expanduser("~")) or folder
