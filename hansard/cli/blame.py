"""`hansard blame`."""

import os
import shutil
import sys
from contextlib import suppress
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError
from backup.projects import folder_name
from hansard.cli import flags
from hansard.cli.common import command_app, examples, limited
from hansard.cli.reading import answered, fitted, nothing_found
from hansard.terminal import is_terminal, note, print_json, styled
from hansard.wording.answers import local, marks_of
from hansard.wording.blame import certainty, what_it_did
from hansard.wording.text import instant, plain, quoted, tilde
from memory.archive import FilterOptions
from memory.blame import answer
from memory.blame.records import Attribution, CommitTarget, FileTarget, Link
from memory.blame.target import find_target
from memory.index.conversations import find_conversations, short_id
from memory.index.filters import EVERYTHING
from memory.index.schema import position_of
from memory.recall.quoting import one_line

app = command_app()
EXAMPLES = examples("hansard blame src/invoice.py", "hansard blame src/invoice.py:42", "hansard blame HEAD~2 --json")
_SHOWN_LINKS = 5


@app.command(epilog=EXAMPLES)
def blame(
    what: Annotated[str, typer.Argument(metavar="FILE[:LINE]|COMMIT", help="LINE may be a range, such as 10-20.")],
    source: flags.Source = None,
    project: flags.Project = None,
    machine: flags.Machine = None,
    since: flags.Since = None,
    until: flags.Until = None,
    limit: flags.Limit = 20,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show the conversations that wrote a file, a line or a commit, newest first.

    A link is recorded if the transcript itself says so, and inferred if it rests on git's history or a command's text.
    """
    context, folder = Context.load(store), None
    with suppress(OSError):  # The current folder may have been deleted.
        folder = os.getcwd()
    store_option = f" --store {quoted(context.store_path)}" if store else ""

    def ask(db: Connection) -> tuple[list[tuple[Attribution, str]], str]:
        only = FilterOptions(source, project, machine, since, until).parse(context, db)
        target = find_target(db, what, only, folder)
        if found := answer.blame(db, target, only):
            return [(one, _show_command(db, one) + store_option) for one in found], ""
        if only == EVERYTHING and not _exists(target):
            message = f"`{what}` is no file or commit here, and no conversation wrote one of that name"
            raise HansardError(message, "Check its spelling. `hansard import` takes in the newest conversations.")
        name = f"commit {target.hash[:7]}" if isinstance(target, CommitTarget) else tilde(what)
        return [], nothing_found(db, f"conversation that wrote {name}", only)

    found, remark = answered(context, ask)
    if as_json:
        print_json([_json(*one) for one in limited(found, limit)])
    else:
        for number, (one, command) in enumerate(found[: limit or None]):
            print("\n" * bool(number) + "\n".join(_lines(one, command)))
        limited(found, limit)
    if remark:
        note(remark)


def _exists(target: FileTarget | CommitTarget) -> bool:
    if isinstance(target, CommitTarget):
        return target.top is not None
    return any(map(os.path.lexists, target.paths)) or target.was_committed


def _show_command(db: Connection, one: Attribution) -> str:
    id, number = short_id(db, one.conversation.id), position_of(one.strongest.call) + 1
    source = f" --source {quoted(one.conversation.source)}" if len(find_conversations(db, id, limit=2)) > 1 else ""
    return f"hansard show {quoted(id)}{source} --from {number}"


def _lines(one: Attribution, command: str) -> list[str]:
    columns = shutil.get_terminal_size().columns if is_terminal(sys.stdout) else 200
    conversation = one.conversation
    marks = (f"[{mark}]" for mark in marks_of(conversation))
    facts = "  ".join(filter(None, (conversation.source, folder_name(conversation.project_here), *marks)))
    prompt = fitted(plain(one_line(one.prompt or conversation.title, 300)), max(columns - 2, 20))
    lines = [f"{styled(local(one.links[0].time), 'cyan')}  {plain(facts)}", f"  {styled(prompt, 'bold')}"]
    described = list(
        dict.fromkeys((link.is_recorded, certainty(link), what_it_did(link, conversation)) for link in one.links)
    )
    for is_recorded, label, text in described[:_SHOWN_LINKS]:
        colour = "green" if is_recorded else "yellow"
        lines.append(f"  {styled(label, colour)}  {fitted(plain(text), max(columns - 12, 20))}")
    if len(described) > _SHOWN_LINKS:
        lines.append(f"  and {len(described) - _SHOWN_LINKS:,} more, which --json lists")
    return [*lines, f"  {styled(plain(command), 'dim')}"]


def _json(one: Attribution, command: str) -> dict[str, object]:
    conversation = one.conversation
    return {
        "conversation": conversation.id,
        "source": conversation.source,
        "project": conversation.project_stored,
        "project_here": conversation.project_here,
        "title": conversation.title,
        "gone": conversation.gone,
        "time": instant(one.links[0].time),
        "prompt": one.prompt,
        "prompt_message": None if one.prompt_position is None else one.prompt_position + 1,
        "message": position_of(one.strongest.call) + 1,
        "link": certainty(one.strongest),
        "show": command,
        "evidence": list(map(_link_json, one.links)),
    }


def _link_json(link: Link) -> dict[str, object]:
    head = {"kind": link.evidence.value, "link": certainty(link), "message": position_of(link.call) + 1}
    details = {name: getattr(link, name) for name in ("path", "diff", "command", "commit", "subject")}
    return {**head, "time": instant(link.time), **details}
