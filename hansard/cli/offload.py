"""`hansard offload`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from sqlite3 import Connection
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError, Remedy, UsageError
from backup.machine import known_id
from backup.projects import ProjectFilter
from backup.snapshots import named_sources
from backup.store import Store
from backup.times import parse_time
from hansard.cli import flags
from hansard.cli.backup_report import warn_of_backup
from hansard.cli.common import can_ask, command_app, confirm, examples, limited
from hansard.cli.reading import replay_with_progress
from hansard.offloading import NOTHING_REMOVED, Offloader, OffloadOutcome, activity_in, is_on_same_disk
from hansard.terminal import PARTIAL, Styled, note, print_json, print_table, progress_bar, warn
from hansard.wording.offload import why_left
from hansard.wording.text import counted, instant, plain, size, tilde
from memory.archive import current_index, one_conversation
from memory.index.filters import Filter
from restore.entry import grouped
from restore.offload.plan import plan_offload
from restore.offload.records import Activity, Candidate, Key, OffloadRequest, going

app = command_app()
EXAMPLES = examples(
    "hansard offload --older-than 90d --dry-run",
    "hansard offload --older-than 6mo --source codex --yes",
    "hansard offload --conversation 5194d168",
)


@app.command(epilog=EXAMPLES)
def offload(
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Only those whose last message is older: 90d, 6mo or 2026-03-01.")
    ] = None,
    source: flags.Source = None,
    project: flags.Project = None,
    conversation: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this conversation. Repeatable.")
    ] = None,
    local_only: Annotated[
        bool, typer.Option("--local-only", help="Use no remote. The store may then have the only copy.")
    ] = False,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    limit: flags.Limit = 20,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Remove old conversations' files from their agents, to free the disk. They stay in the store and in search.

    Backs up, shows the plan and asks. Each file goes only after it has been read back from the store and from a
    remote. `hansard resume` brings a conversation back. Exits with 3 if one in the plan had to stay after all.
    """
    context = Context.load(store)
    request = _request(context, older_than, source or [], project, has_ids=bool(conversation))
    offloader = Offloader(context, progress_bar, local_only=local_only)
    if not dry_run:
        offloader.remotes()
        warn_of_backup(offloader.back_up())
        offloader.check_health()
    with Store.open(context.store_path) as opened:
        candidates, activity = _planned(context, opened, request, conversation or [])
        planned, outcome = going(candidates), OffloadOutcome()
        if not as_json or (planned and not (yes or dry_run)):
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                _show_plan(candidates, limit)
        if planned and not dry_run:
            offloader.check_room()
            _agree(context, offloader, planned, yes=yes)
            outcome = offloader.carry_out(opened, candidates, activity)
    _warn_of_outcome(context, outcome, planned, limit)
    if as_json:
        print_json(_as_json(candidates, outcome, dry_run=dry_run))
    else:
        print(plain(_summary(candidates, outcome, dry_run=dry_run)))
    if dry_run:
        offloader.check_health()
        offloader.remotes()
        if planned:
            offloader.check_room()
    if going(planned) != planned or outcome.afterwards:
        raise SystemExit(PARTIAL)


def _request(
    context: Context, older_than: str | None, sources: Sequence[str], project: str | None, *, has_ids: bool
) -> OffloadRequest:
    if older_than is None and not has_ids:
        raise UsageError("say which conversations to offload", "For example: --older-than 90d")
    # An unset variable in a script must not widen what is removed.
    if project is not None and not project.strip():
        raise UsageError("--project is empty", "Give a folder, or leave the option out.")
    return OffloadRequest(
        None if older_than is None else parse_time(older_than).timestamp(),
        named_sources(context, sources, ()),
        None if project is None else ProjectFilter(ProjectFilter.parse(project).folders),
    )


def _planned(
    context: Context, store: Store, request: OffloadRequest, ids: Sequence[str]
) -> tuple[list[Candidate], dict[Key, Activity]]:
    if (tip := store.tips().get(known_id(context) or "")) is None:
        raise HansardError("this machine has no snapshot yet", remedy=Remedy.BACK_UP_FIRST)
    # This waits for any other replay, since an index that is behind would take a conversation in use for an old one.
    with current_index(context, lambda _, rebuild: bool(replay_with_progress(context, rebuild=rebuild))) as (db, _):
        activity, named = activity_in(db), frozenset(_named(db, id, request) for id in ids)
    candidates = plan_offload(context, store, tip, request._replace(conversations=named), activity)
    for _, id in sorted(named - {one.key for one in candidates}):
        warn(f"--conversation {id} matches nothing that an agent here has within these filters")
    return candidates, activity


def _named(db: Connection, id: str, request: OffloadRequest) -> Key:
    one = one_conversation(db, id, Filter(request.sources))
    if one.relation == "subagent" and one.parent:
        raise UsageError(f"{one.id} is a subagent, which goes only with its conversation", f"Name {one.parent}.")
    return one.source, one.id


def _show_plan(candidates: Sequence[Candidate], limit: int) -> None:
    groups = grouped(going(candidates), lambda one: (one.source.id, one.project))
    groups.sort(key=lambda group: -_size_of(group))
    rows = [
        (Styled(own[0].source.id, "bold"), tilde(own[0].project or "-"), f"{len(own):,}", size(_size_of(own)))
        for own in limited(groups, limit)
    ]
    print_table(rows, ("source", "project", "conversations", "size"), right=(2, 3))
    print(end="\n" if rows else "")
    if left := grouped((one for one in candidates if one.why_left), lambda one: (one.source.id, why_left(one))):
        print("Left where they are:")
        for own in limited(sorted(left, key=lambda group: (-len(group), -_size_of(group))), limit):
            which = own[0].id if len(own) == 1 else counted(len(own), "conversation")
            print(plain(f"  {own[0].source.id}  {which}: {why_left(own[0])}"))
        print()


def _agree(context: Context, offloader: Offloader, planned: Sequence[Candidate], *, yes: bool) -> None:
    remotes = offloader.remotes()
    if not remotes:
        warn("with --local-only, the store on this machine may have the only copy")
    elif is_on_same_disk(context, remotes[0]):
        warn(_same_disk(remotes[0].name))
    if yes:
        return
    if not can_ask():
        raise HansardError("there is no terminal to ask on", f"{NOTHING_REMOVED} Add --yes to go ahead.")
    if not confirm(f"Remove {counted(len(planned), 'conversation')}, {size(_size_of(planned))}, from the agents?"):
        raise HansardError("stopped", NOTHING_REMOVED)


def _same_disk(remote: str) -> str:
    return f"the remote {remote} is on the same disk as the store, so one failure could take both copies"


def _warn_of_outcome(context: Context, outcome: OffloadOutcome, planned: Sequence[Candidate], limit: int) -> None:
    for remote, error in outcome.failures:
        warn(f"could not use the remote {remote.name}: {error.message}")
    if outcome.failures and outcome.remote and is_on_same_disk(context, outcome.remote):
        warn(_same_disk(outcome.remote.name))
    for one in limited((one for one in planned if one.why_left), limit):
        warn(f"left {one.id} of {one.source.id}: {why_left(one)}")
    if outcome.afterwards:
        warn(f"the backup or push after the removal failed: {outcome.afterwards.message}")
        note("Nothing is lost. Run `hansard backup` and `hansard push`.")


def _summary(candidates: Sequence[Candidate], outcome: OffloadOutcome, *, dry_run: bool) -> str:
    if not candidates:
        return "No conversation that the agents have matches, so there is nothing to offload."
    if not (gone := going(candidates)):
        return "Nothing can be offloaded."
    amount, freed = counted(len(gone), "conversation"), size(_size_of(gone))
    if dry_run:
        return f"Would offload {amount} and free {freed}, as of the last backup. Nothing was changed."
    proof = f"the store and {outcome.remote.name}" if outcome.remote else "the store"
    return f"Offloaded {amount} and freed {freed}, read back from {proof}. `hansard resume ID` brings one back."


def _as_json(candidates: Sequence[Candidate], outcome: OffloadOutcome, *, dry_run: bool) -> dict[str, object]:
    def described(one: Candidate) -> dict[str, object]:
        about = {"source": one.source.id, "id": one.id, "title": one.title, "project": one.project}
        return about | {"updated": instant(one.last_active), "bytes": one.size}

    left = (one for one in candidates if one.why_left)
    return {
        "dry_run": dry_run,
        "freed_bytes": _size_of(going(candidates)),
        "remote": outcome.remote.name if outcome.remote else None,
        "offloaded": [described(one) | {"files": [f.item.location for f in one.files]} for one in going(candidates)],
        "left": [described(one) | {"reason": one.why_left, "message": why_left(one)} for one in left],
    }


def _size_of(candidates: Sequence[Candidate]) -> int:
    return sum(one.size for one in candidates)
