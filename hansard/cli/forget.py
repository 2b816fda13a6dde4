"""`hansard forget`."""

import os
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Annotated

import typer
from msgspec.structs import replace

from backup.cloud import CLOUD_SOURCES
from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.exclusions import excluded_projects
from backup.forget.apply import finish_if_begun, forget
from backup.forget.plan import NOTHING, ForgetPlan, Loss, NothingMatches, Remnant, RemnantReason, plan
from backup.forget.targets import ConversationFacts, ForgetRequest, IndexFacts, Key, is_own_file
from backup.paths import comparable, is_of_other_system
from backup.remotes.settings import list_remotes
from backup.snapshots import machines
from backup.sources import agent_sources, all_sources, source_ids
from backup.store import Item, Store, tombstones
from backup.times import parse_time
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, confirm, examples, limited
from hansard.cli.reading import answered, fitted
from hansard.terminal import note, print_json, print_table
from hansard.wording.remedies import conversation_flags, hint_of
from hansard.wording.text import counted, plain, quoted, size, tilde
from memory.archive import is_last
from memory.index.conversations import find_conversations, list_conversations, messages_of, own_ids, short_id
from memory.index.filters import Filter
from memory.index.holders import holders_of
from memory.redaction import redact
from memory.versions import NoSuchMemory, find_memory, list_memories

app = command_app()

REMNANT_REASONS = {
    RemnantReason.SHARES_ID: "goes only with its namesakes: {}",
    RemnantReason.OTHER_FOLDER: "held these conversations too, and needs a --project of its own",
    RemnantReason.OTHER_MACHINE: "is in the same place on another machine, but never had any of its text",
    RemnantReason.NAMES_PROJECT: "names the project",
    RemnantReason.NAMES_CONVERSATION: "names it",
    RemnantReason.HOLDS_TEXT: "holds some of its text",
    RemnantReason.SHARED_LOG: "is a shared log, with lines that name no conversation",
    RemnantReason.SAME_BYTES: "has some of the same bytes",
    RemnantReason.SUBAGENT: "is a subagent that worked in another folder",
    RemnantReason.PARENT: "started it, and holds its task and its answer",
    RemnantReason.FORK: "is a fork, with a copy of the messages before it",
    RemnantReason.FORK_ORIGIN: "is what it was forked from",
    RemnantReason.HANDOFF: "is a handoff, with a copy of the messages that it carried",
    RemnantReason.HANDOFF_ORIGIN: "is what it was handed over from",
}


@app.command(
    epilog=examples(
        "hansard forget --conversation 7c1e9a2f",
        "hansard forget --memory ~/.claude/CLAUDE.md",
        "hansard forget --project ~/work/old-client --dry-run",
        "hansard forget --before 2024-01-01 --yes",
    )
)
def forget_command(
    conversation: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="This conversation, with its subagents. Repeatable.")
    ] = None,
    memory: Annotated[
        list[str] | None,
        typer.Option(
            "--memory",
            metavar="MEMORY",
            help="Every version and copy of this memory, or a file of no conversation. Repeatable.",
        ),
    ] = None,
    project: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="This project and those below it. It may be a pattern."),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="ID", help="All that is stored of this agent.")] = None,
    before: Annotated[str | None, typer.Option(metavar="DATE", help="Conversations last active before this.")] = None,
    yes: flags.Yes = False,
    dry_run: flags.DryRun = False,
    limit: flags.Limit = 40,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Remove things from every snapshot and, on the next push, from the remotes. This cannot be undone.

    Shows what would go, and asks. No later backup or pull brings it back, but new work is backed up as usual. The
    agent's own files are not touched. With nothing named, it finishes a forget that was interrupted.
    """
    context = Context.load(store)
    request = _request(context, conversation or [], memory or [], project, source, before)
    with Store.open(context.store_path) as opened:
        if resumed := not dry_run and finish_if_begun(context, opened):
            note("Finished a forget that had been interrupted.")
        try:
            planned, titles = (
                plan_with_titles(context, opened, request) if request != ForgetRequest() else (NOTHING, {})
            )
        except NothingMatches:
            if not resumed:
                raise
            planned, titles = NOTHING, {}
        if request != ForgetRequest() and (not as_json or (can_ask() and not (yes or dry_run))):
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                show_plan(context, planned, request, titles, limit)
        agreed = not dry_run and (yes or not planned.loss or _ask())
        if agreed and planned.loss:
            forget(context, opened, planned.tombstones, lambda: discard_undo_copies(context))
    remotes = [remote.name for remote in list_remotes(context)]
    if as_json:
        remnants = [
            {"source": one.source, "conversation": one.conversation, "path": one.path, "reason": _why_it_stays(one)}
            for one in planned.remnants
        ]
        print_json(loss_json(planned.loss) | {"not_removed": remnants, "remotes": remotes, "dry_run": dry_run})
    elif dry_run:
        print("Nothing was changed.")
    elif agreed:
        show_outcome(planned, remotes)
    if not (agreed or dry_run):
        raise HansardError("nothing was forgotten")


def _request(
    context: Context, ids: list[str], memories: list[str], project: str | None, source: str | None, before: str | None
) -> ForgetRequest:
    given = [value for value in (project, source, before) if value is not None]
    options = len(given) + bool(ids) + bool(memories)
    if not options and (context.store_path / tombstones.UNFINISHED).exists():
        return ForgetRequest()
    if options != 1 or not all(value.strip() for value in (*ids, *memories, *given)):
        hint = "Give one of --conversation, --memory, --project, --source and --before."
        raise UsageError("say what to forget", hint)
    return ForgetRequest(
        conversations=tuple(ids),
        memories=tuple(memories),
        projects=(typed_folder(project),) if project else (),
        source=source and source_ids([source], [*all_sources(context), *CLOUD_SOURCES])[0],
        before=parse_time(before) if before else None,
    )


def typed_folder(typed: str) -> str:
    """A folder or a pattern, made absolute. One from another system is left as it is."""
    return typed if is_of_other_system(typed) else os.path.abspath(os.path.expanduser(typed))


def plan_with_titles(context: Context, store: Store, request: ForgetRequest) -> tuple[ForgetPlan, dict[Key, str]]:
    """Only reading the conversations tells which are subagents and forks of which, so this asks the index."""
    if request.memories:
        return plan(context, store, replace(request, memories=_located(context, store, request)), IndexFacts()), {}

    def planned(db: sqlite3.Connection) -> tuple[ForgetPlan, dict[Key, str]]:
        def prompts(key: Key) -> Iterator[str]:
            for found in find_conversations(db, key[1], Filter(sources=(key[0],)), limit=1):
                yield from (message.text for message in messages_of(db, found) if message.role == "prompt")

        def holders(key: Key) -> tuple[set[str], tuple[str, ...]]:
            found = holders_of(db, by_key[key])
            return {folder for _, folder in found.items}, found.conversations

        listed = list_conversations(db)
        by_key = {(one.source, one.id): one for one in listed}
        asked = replace(request, conversations=tuple(_whole_id(db, typed) for typed in request.conversations))
        known = [
            ConversationFacts(one.source, one.id, one.project, one.updated, one.parent, one.relation, one.parent_source)
            for one in listed
        ]
        reading = IndexFacts(known, prompts, lambda text: redact(text)[0], own_ids(db), holders)
        titles = {(source, id): "(all with this id)" for (source, _), id in reading.own_ids.items()}
        return plan(context, store, asked, reading), titles | {key: one.title for key, one in by_key.items()}

    return answered(context, planned)


def _whole_id(db: sqlite3.Connection, typed: str) -> str:
    """An id as `conversations` prints it means that conversation, even if one that it does not list starts alike."""
    ids = {one.id for one in find_conversations(db, typed)}
    if is_last(typed) and typed not in ids:
        hint = "Nothing was changed. `hansard show last` gives its id."
        raise UsageError("forget does not take `last`, which may be another conversation a moment later", hint)
    return next((id for id in ids if len(ids) == 1 and short_id(db, id) == typed.strip()), typed)


def _located(context: Context, store: Store, request: ForgetRequest) -> tuple[str, ...]:
    """The paths of the memories and files that the user named, on whichever machine."""
    items = (one.item for tip in store.tips().values() for one in store.items(tip))
    files = {comparable(item.location): item.location for item in items if is_own_file(item)}
    stored = {
        one.item.location: one for machine in machines(context, store)[::-1] for one in list_memories(store, machine)
    }

    def found(name: str) -> str:
        """A name that fits one memory of this machine means that one, whatever other machines have."""
        try:
            return find_memory([one for one in stored.values() if one.machine.is_this], name).item.location
        except NoSuchMemory:
            return find_memory(list(stored.values()), name).item.location

    try:
        return tuple(
            files.get(comparable(os.path.abspath(os.path.expanduser(name)))) or found(name) for name in request.memories
        )
    except NoSuchMemory as error:
        raise NothingMatches(error.message, f"Nothing was changed. {hint_of(error)}") from None


def _ask() -> bool:
    if not can_ask():
        raise UsageError("there is no terminal to ask on", "Nothing was changed. Add --yes to agree.")
    return confirm("Remove this for good?")


def discard_undo_copies(context: Context) -> None:
    from restore.undo.journal import discard_all

    discard_all(context)


def show_plan(
    context: Context, planned: ForgetPlan, request: ForgetRequest, titles: Mapping[Key, str], limit: int
) -> None:
    if not planned.loss:
        print("Nothing is left to remove: that has been forgotten already.")
        return
    print("To be removed from every snapshot:")
    show_loss(planned.loss, limit, titles)
    if planned.remnants:
        print("Not removed:")
        for remnant in limited(planned.remnants, limit):
            name = f"conversation {remnant.conversation}" if remnant.conversation else tilde(remnant.path)
            print(plain(f"  {remnant.source}: {name} {_why_it_stays(remnant)}"))
        print("To remove those too, forget a conversation with --conversation ID, and a file with --memory PATH.")
    if any(item.conversation for item in planned.loss.items):
        print("A forgotten conversation is never backed up again, even if you continue it.")
    if not all(item.conversation for item in planned.loss.items):
        print("A memory, or another file that goes by itself, is backed up again, whole, once it has changed.")
    excluded = excluded_projects(context)
    for project in (project for project in request.projects if not excluded.covers(project)):
        print(plain(f"New conversations in {tilde(project)} are backed up as usual."))
        print(plain(f"To keep them out, run `hansard exclude add {quoted(project)}`."))
    if request.source in agent_sources(context):
        print(f"New conversations of {request.source} are backed up as usual.")
        print(f"To keep them out, run `hansard config sources disable {request.source}`.")
    print("Earlier restores can no longer be undone, since their undo copies go too.")


def _why_it_stays(remnant: Remnant) -> str:
    return REMNANT_REASONS[remnant.reason].format(conversation_flags(remnant.same_id))


def show_loss(loss: Loss, limit: int, titles: Mapping[Key, str] = {}) -> None:
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in loss.items:
        groups[item.source, item.conversation or tilde(item.label)].append(item)
    rows = [
        (
            f"  {key[0]}",
            key[1],
            counted(len(items), "item"),
            size(sum(i.size for i in items)),
            fitted(titles.get(key, ""), 40),
        )
        for key, items in sorted(groups.items(), key=lambda pair: (pair[0][0], not pair[1][0].conversation, pair[0][1]))
    ]
    print_table(limited(rows, limit), right=(3,))
    for path, count in loss.lines.items():
        print(plain(f"  {counted(count, 'line')} of {tilde(path)}"))
    if len(rows) > 1:
        print(f"  In all {counted(len(loss.items), 'item')}, {size(sum(item.size for item in loss.items))}.")


def loss_json(loss: Loss) -> dict[str, object]:
    items = [
        {
            "source": item.source,
            "kind": item.kind,
            "path": item.label,
            "conversation": item.conversation,
            "size": item.size,
        }
        for item in loss.items
    ]
    return {"items": items, "lines": [{"path": path, "count": count} for path, count in loss.lines.items()]}


def show_outcome(planned: ForgetPlan, remotes: list[str]) -> None:
    if planned.loss:
        print("Removed from the store, the index and the undo copies.")
    if remotes:
        print(f"Run `hansard push` to remove it from {', '.join(remotes)}.")
    print("Hansard cannot reach:")
    print("  the agent's own files, and anything restored from this store")
    print("  other machines' stores" + (": run `hansard pull` on each" if remotes else " and copies of this one"))
    if remotes:
        print("  what a host keeps of deleted data: versions, its own backups, commits that it has not yet collected")
    print("If a key or password leaked, rotate it. Forgetting does not make it secret again.")
